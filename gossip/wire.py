"""The shapes that messages must have, checked once as they come in."""

from collections.abc import Iterable, Iterator
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from gossip.codec import unpack
from gossip.errors import ProtocolError
from gossip.identity import KEY_BYTES, SIGNATURE_BYTES, id_of, key_of
from gossip.record import MAX_PAYLOAD, MAX_SLOT_NAME, MAX_VERSION, Record

T = TypeVar("T")

MAX_MESSAGE = MAX_PAYLOAD + (64 << 10)
MAX_RECORDS = 128  # in one message

Key = Annotated[bytes, Field(strict=True, min_length=KEY_BYTES, max_length=KEY_BYTES)]
SlotName = Annotated[str, Field(strict=True, max_length=MAX_SLOT_NAME)]
Version = Annotated[int, Field(strict=True, ge=1, le=MAX_VERSION)]
WireRecord = tuple[
    Key,
    SlotName,
    Version,
    Annotated[bytes, Field(strict=True)],
    Annotated[bytes, Field(strict=True, min_length=SIGNATURE_BYTES, max_length=SIGNATURE_BYTES)],
]
_RECORDS: TypeAdapter[list[WireRecord]] = TypeAdapter(
    Annotated[list[WireRecord], Field(max_length=MAX_RECORDS)]
)


def decode(data: bytes) -> object:
    try:
        return unpack(data)
    except ValueError as error:
        raise ProtocolError(str(error)) from error


def expect(shape: TypeAdapter[T], value: object) -> T:
    try:
        return shape.validate_python(value)
    except ValidationError as error:
        raise ProtocolError("a message has the wrong shape") from error


def to_wire(record: Record) -> WireRecord:
    return key_of(record.author), record.slot, record.version, record.payload, record.signature


def from_wire(experiment: str, records: object) -> list[Record]:
    return [
        Record(experiment, id_of(key), slot, version, payload, signature)
        for key, slot, version, payload, signature in expect(_RECORDS, records)
    ]


def wire_size(record: Record) -> int:
    """An upper bound."""
    return len(record.payload) + MAX_SLOT_NAME + KEY_BYTES + SIGNATURE_BYTES + 24


def batches(records: Iterable[Record], max_bytes: int) -> Iterator[list[WireRecord]]:
    """Messages of at most `max_bytes`, but for a larger record, which goes alone."""
    batch: list[WireRecord] = []
    size = 0
    for record in records:
        if batch and (len(batch) == MAX_RECORDS or size + wire_size(record) > max_bytes):
            yield batch
            batch, size = [], 0
        batch.append(to_wire(record))
        size += wire_size(record)
    if batch:
        yield batch
