import math
import struct
import tracemalloc

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip import pack, unpack

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8)
    | st.binary(max_size=40),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=12,
)


@given(VALUES)
def test_values_come_back_as_they_went(value):
    assert unpack(pack(value)) == value


def test_the_order_of_keys_and_the_kind_of_sequence_change_nothing():
    assert pack({"b": (1, {"d": 1, "c": 2}), "a": 0}) == pack({"a": 0, "b": [1, {"c": 2, "d": 1}]})


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xc1",
        b"\x01\x01",
        b"\x91" * 17 + b"\x01",
        b"\x91" * 100_000,
        b"\xa1\xff",
        b"\x81\x90\x01",
        b"\x81\xc4\x00\x01",
        msgpack.packb([{"score": math.nan}]),
        msgpack.packb(math.inf, use_single_float=True),
        msgpack.packb(msgpack.ExtType(1, b"x")),
        msgpack.packb(msgpack.Timestamp(0)),
        msgpack.packb([[0] * 300_000] * 2),
        msgpack.packb(bytes(5 << 20)),
    ],
    ids=lambda data: data[:6].hex(),
)
def test_what_is_not_plain_and_bounded_is_refused(data):
    with pytest.raises(ValueError, match=r"."):
        unpack(data)


def test_what_could_not_be_unpacked_is_not_packed():
    deepest = unpack(b"\x91" * 16 + b"\x01")
    assert unpack(pack(deepest)) == deepest
    for value in ([deepest], {"score": math.nan}):
        with pytest.raises(ValueError, match=r"deeper|finite"):
            pack(value)


def test_a_claimed_length_allocates_nothing():
    data = (b"\xdd" + struct.pack(">I", 100_000)) * 500 + bytes(100_000)
    tracemalloc.start()
    with pytest.raises(ValueError, match="msgpack"):
        unpack(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(data)
