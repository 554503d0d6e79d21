"""Assembled Redcode. The enums' numbers are part of the wire format and of every warrior's id."""

import hashlib
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

from corewar.rules import Rules


class Opcode(IntEnum):
    DAT = 0
    MOV = 1
    ADD = 2
    SUB = 3
    MUL = 4
    DIV = 5
    MOD = 6
    JMP = 7
    JMZ = 8
    JMN = 9
    DJN = 10
    SPL = 11
    SLT = 12
    CMP = 13  # acts as SEQ, but differs from it in an .I comparison
    SEQ = 14
    SNE = 15
    NOP = 16
    LDP = 17
    STP = 18


class Modifier(IntEnum):
    A = 0
    B = 1
    AB = 2
    BA = 3
    F = 4
    X = 5
    I = 6  # noqa: E741


class Mode(IntEnum):
    IMMEDIATE = 0
    DIRECT = 1
    B_INDIRECT = 2
    B_PREDECREMENT = 3
    B_POSTINCREMENT = 4
    A_INDIRECT = 5
    A_PREDECREMENT = 6
    A_POSTINCREMENT = 7


MODE_SYMBOLS = "#$@<>*{}"  # indexed by Mode


class Instruction(NamedTuple):
    """Both numbers lie in [0, core_size)."""

    opcode: Opcode
    modifier: Modifier
    a_mode: Mode
    a: int
    b_mode: Mode
    b: int

    def __str__(self) -> str:
        return (
            f"{self.opcode.name}.{self.modifier.name} "
            f"{MODE_SYMBOLS[self.a_mode]}{self.a}, {MODE_SYMBOLS[self.b_mode]}{self.b}"
        )


_START = struct.Struct(">H")
_INSTRUCTION = struct.Struct(">BBBHBH")


@dataclass(frozen=True)
class Warrior:
    """Two warriors are equal when their code and start are."""

    code: tuple[Instruction, ...]
    start: int = 0
    name: str = field(default="", compare=False)
    author: str = field(default="", compare=False)
    pin: int | None = field(default=None, compare=False)  # equal PINs share P-space in a duel

    @cached_property
    def id(self) -> str:
        """The SHA-256 of `to_bytes()`, in hex."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def listing(self) -> list[str]:
        return [str(instruction) for instruction in self.code]

    def to_redcode(self, rules: Rules) -> str:
        """Source that assembles to this warrior, with the numbers nearest to zero."""

        def signed(number: int) -> int:
            return number - rules.core_size if number > rules.core_size // 2 else number

        lines = [str(each._replace(a=signed(each.a), b=signed(each.b))) for each in self.code]
        return "\n".join([f"ORG {self.start}", *lines, "END", ""])

    def to_bytes(self) -> bytes:
        return _START.pack(self.start) + b"".join(_INSTRUCTION.pack(*each) for each in self.code)

    @classmethod
    def from_bytes(cls, packed: bytes, rules: Rules) -> Self:
        """Read untrusted bytes. Raises ValueError unless they are a legal warrior."""
        check_packed(packed, rules)
        fields = _INSTRUCTION.iter_unpack(packed[_START.size :])
        code = tuple(
            Instruction(Opcode(opcode), Modifier(modifier), Mode(a_mode), a, Mode(b_mode), b)
            for opcode, modifier, a_mode, a, b_mode, b in fields
        )
        return cls(code, *_START.unpack_from(packed))


def check_packed(packed: bytes, rules: Rules) -> None:
    """Raises as `Warrior.from_bytes` does. It builds nothing, as every record goes through it."""
    length, rest = divmod(len(packed) - _START.size, _INSTRUCTION.size)
    if rest or not 1 <= length <= rules.length:
        raise ValueError(f"{len(packed)} bytes are not 1 to {rules.length} instructions")
    (start,) = _START.unpack_from(packed)
    if start >= length:
        raise ValueError(f"the start, {start}, lies outside the {length} instructions")
    columns = zip(*_INSTRUCTION.iter_unpack(packed[_START.size :]), strict=True)
    opcode, modifier, a_mode, a, b_mode, b = map(max, columns)
    if opcode >= len(Opcode) or modifier >= len(Modifier) or max(a_mode, b_mode) >= len(Mode):
        raise ValueError("an opcode, modifier or mode is unknown")
    if max(a, b) >= rules.core_size:
        raise ValueError(f"a number lies outside the core of {rules.core_size}")
