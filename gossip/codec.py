"""Canonical msgpack out, bounded msgpack in."""

import math
from collections.abc import Mapping

import msgpack

MAX_DEPTH = 16
MAX_BYTES = 4 << 20
MAX_VALUES = 1 << 19

_PLAIN = frozenset({type(None), bool, int, str, bytes})


def pack(value: object) -> bytes:
    """Equal values give equal bytes: keys are sorted, and numbers take their usual one form."""
    packed: bytes = msgpack.packb(_canonical(value, MAX_DEPTH))
    return packed


def _canonical(value: object, depth: int) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    if not isinstance(value, list | tuple | Mapping):
        return value
    if depth == 0:
        raise ValueError(f"nested deeper than {MAX_DEPTH}")
    if isinstance(value, Mapping):
        return {key: _canonical(value[key], depth - 1) for key in sorted(value)}
    return [item if type(item) in _PLAIN else _canonical(item, depth - 1) for item in value]


def unpack(data: bytes) -> object:
    """Decode untrusted bytes into None, bool, int, finite float, str, bytes, list and dict."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"a message of {len(data)} bytes is over the limit of {MAX_BYTES}")
    try:
        # Decoding allocates each array at the length it claims. Skipping allocates nothing, and
        # proves that the elements are there.
        dry_run = msgpack.Unpacker(max_buffer_size=len(data) + 1)
        dry_run.feed(data)
        dry_run.skip()
        value: object = msgpack.unpackb(
            data, strict_map_key=False, max_array_len=MAX_VALUES, max_map_len=MAX_VALUES
        )
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError("not valid msgpack") from error
    _check(value)
    return value


def _check(value: object) -> None:
    level, count = [value], 0
    for depth in range(MAX_DEPTH + 1):
        below: list[object] = []
        for item in level:
            if type(item) in _PLAIN:
                continue
            if type(item) is float:
                if not math.isfinite(item):
                    raise ValueError(f"{item} is not a finite number")
            elif depth == MAX_DEPTH:
                raise ValueError(f"nested deeper than {MAX_DEPTH}")
            elif type(item) is list:
                below += item
            elif type(item) is dict and all(type(key) in (str, int) for key in item):
                below += item.values()
            else:
                raise ValueError("holds an extension type, or a key that is no text or integer")
        if not below:
            return
        level, count = below, count + len(below)
        if count > MAX_VALUES:
            raise ValueError(f"holds more than {MAX_VALUES} values")
