"""The safetensors format, a piece at a time.

The safetensors library writes only what is all in memory, and needs torch for bfloat16. Here a
file's header and size follow from its layout alone, so both are known before it is made or
fetched, and every machine writes the same bytes.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from operators.tensors.errors import CheckpointError

FLOATS = {"BF16": 2, "F16": 2, "F32": 4}
_WIDTHS = FLOATS | {"BOOL": 1, "U8": 1, "I8": 1, "I16": 2, "I32": 4, "I64": 8}
_MAX_HEADER_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class TensorSpec:
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.elements * _WIDTHS[self.dtype]

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def columns(self) -> int:
        return math.prod(self.shape[1:])


@dataclass(frozen=True)
class StoredTensor:
    spec: TensorSpec
    path: Path
    offset: int

    def read(self, start: int, stop: int) -> bytearray:
        """Rows `start` to `stop`. Read, not mapped, so that memory does not fill with the file."""
        row_bytes = self.spec.size // self.spec.rows
        return self._read(start * row_bytes, (stop - start) * row_bytes)

    def chunks(self) -> Iterator[bytearray]:
        for start in range(0, self.spec.size, _CHUNK_BYTES):
            yield self._read(start, min(_CHUNK_BYTES, self.spec.size - start))

    def _read(self, start: int, size: int) -> bytearray:
        data = bytearray(size)
        with self.path.open("rb") as file:
            file.seek(self.offset + start)
            if file.readinto(data) != size:
                raise CheckpointError(f"{self.path} is cut short")
        return data


class _Entry(BaseModel):
    dtype: str = Field(max_length=16)
    shape: tuple[NonNegativeInt, ...] = Field(max_length=8)
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


_ENTRIES = TypeAdapter(dict[str, _Entry])


def read_tensors(path: Path) -> dict[str, StoredTensor]:
    """Where each tensor lies in a file, which its tensors must fill exactly."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= _MAX_HEADER_BYTES else b""
    try:
        fields = TypeAdapter(dict[str, object]).validate_json(header)
        fields.pop("__metadata__", None)
        entries = _ENTRIES.validate_python(fields)
    except ValueError:
        raise CheckpointError(f"{path} is not a safetensors file") from None
    tensors, end = {}, 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        if entry.dtype not in _WIDTHS:
            raise CheckpointError(
                f"{path} holds {entry.dtype!r} weights; use a bfloat16, float16 or float32 model"
            )
        spec = TensorSpec(name, entry.dtype, entry.shape)
        if entry.data_offsets != (end, end + spec.size):
            raise CheckpointError(f"{path} is damaged: {name[:100]!r} is out of place")
        tensors[name] = StoredTensor(spec, path, 8 + length + end)
        end += spec.size
    if 8 + length + end != path.stat().st_size:
        raise CheckpointError(f"{path} is damaged: its size is not that of its tensors")
    return tensors


def encode_header(layout: Sequence[TensorSpec]) -> bytes:
    """What precedes the tensors' bytes in a file that holds them in this order."""
    fields: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for spec in layout:
        offsets = (end, end + spec.size)
        fields[spec.name] = {"dtype": spec.dtype, "shape": spec.shape, "data_offsets": offsets}
        end += spec.size
    text = json.dumps(fields, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def file_size(layout: Sequence[TensorSpec]) -> int:
    return len(encode_header(layout)) + sum(spec.size for spec in layout)


def has_layout(path: Path, layout: Sequence[TensorSpec]) -> bool:
    """Whether a file is, its tensors' values aside, byte for byte what we would write."""
    header = encode_header(layout)
    with path.open("rb") as file:
        return file.read(len(header)) == header and path.stat().st_size == file_size(layout)
