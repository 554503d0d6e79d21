"""The packed form, in which warriors come from peers."""

import struct

import pytest

from corewar.rules import Rules
from corewar.warrior import Warrior, check_packed

RULES = Rules()
HIGHEST = (18, 6, 7, 7999, 7, 7999)


def packed(*instructions, start=0):
    return struct.pack(">H", start) + b"".join(struct.pack(">BBBHBH", *i) for i in instructions)


def test_the_highest_value_of_every_field_is_legal():
    data = packed(*[HIGHEST] * RULES.length, start=RULES.length - 1)
    assert Warrior.from_bytes(data, RULES).to_bytes() == data


@pytest.mark.parametrize("field", range(6))
def test_one_more_in_any_field_is_refused(field):
    beyond = [value + (place == field) for place, value in enumerate(HIGHEST)]
    with pytest.raises(ValueError, match=r"unknown|outside the core"):
        check_packed(packed(HIGHEST, beyond, HIGHEST), RULES)


@pytest.mark.parametrize(
    "data",
    [b"", packed(), packed(HIGHEST)[:-1], packed(*[HIGHEST] * 101), packed(HIGHEST, start=1)],
    ids=["nothing", "no code", "cut short", "too long", "start past the end"],
)
def test_a_wrong_length_or_start_is_refused(data):
    with pytest.raises(ValueError, match="instructions"):
        check_packed(data, RULES)
