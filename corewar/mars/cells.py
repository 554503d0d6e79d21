"""How an instruction lies in the core, and which handler executes it.

A handler is machine code for one `Variant`: a set of instructions that it executes alike. The more
a variant fixes, the faster its handler, but one handler for each of the 8,512 instructions would
take minutes to compile. So the instructions that warriors spend their time in are fixed wholly,
and the others leave part of their addressing to be decoded as they run.
"""

import itertools
from enum import IntEnum, IntFlag
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corewar.warrior import Instruction, Mode, Modifier, Opcode

CELL_BYTES = 8


class Part(IntEnum):
    """The byte offsets of a cell's four 16-bit parts."""

    A = 0
    B = 2
    FORM = 4  # from the lowest bit: the A and B `Addressing`, the modifier, the opcode
    HANDLER = 6  # follows from FORM, so equal instructions are equal cells


class Addressing(IntFlag):
    """A mode in four bits, laid out for a handler to decode without branches."""

    DECREMENT = 1
    THROUGH_B = Part.B  # masks to the offset of the field that holds the pointer
    INCREMENT = 4
    INDIRECT = 8


ADDRESSING_BITS = 4
FORMS_PER_OPCODE = len(Modifier) << 2 * ADDRESSING_BITS
ADDRESSING: dict[Mode, int] = {
    Mode.IMMEDIATE: 0,
    Mode.DIRECT: 1,
    Mode.A_INDIRECT: Addressing.INDIRECT,
    Mode.A_PREDECREMENT: Addressing.INDIRECT | Addressing.DECREMENT,
    Mode.A_POSTINCREMENT: Addressing.INDIRECT | Addressing.INCREMENT,
    Mode.B_INDIRECT: Addressing.INDIRECT | Addressing.THROUGH_B,
    Mode.B_PREDECREMENT: Addressing.INDIRECT | Addressing.THROUGH_B | Addressing.DECREMENT,
    Mode.B_POSTINCREMENT: Addressing.INDIRECT | Addressing.THROUGH_B | Addressing.INCREMENT,
}


class Family(IntEnum):
    """Several modes, among which a handler chooses as it runs."""

    INDIRECT = len(Mode)
    ANY = len(Mode) + 1


class Variant(NamedTuple):
    opcode: Opcode
    modifier: Modifier
    a_mode: Mode | Family
    b_mode: Mode | Family

    def widened(self) -> "Variant":
        """The variant that stands for this one in the smaller, measuring table."""
        if (self.opcode, self.modifier) in _COMMONEST:
            return self._replace(a_mode=_roughly(self.a_mode), b_mode=_roughly(self.b_mode))
        return self._replace(a_mode=Family.ANY, b_mode=Family.ANY)


_WITHOUT_VALUES = {Opcode.DAT, Opcode.NOP, Opcode.JMP, Opcode.SPL}
_WITHOUT_EFFECT = {Mode.IMMEDIATE, Mode.DIRECT, Mode.A_INDIRECT, Mode.B_INDIRECT}
_COMMONEST = {(Opcode.MOV, Modifier.I), *((opcode, Modifier.F) for opcode in _WITHOUT_VALUES)}
_RAREST = {Opcode.MUL, Opcode.DIV, Opcode.MOD, Opcode.SLT, Opcode.LDP, Opcode.STP}


def _acting_modifier(opcode: Opcode, modifier: Modifier) -> Modifier:
    """One modifier for all those that act alike with this opcode."""
    if opcode in _WITHOUT_VALUES:
        return Modifier.F
    if opcode in (Opcode.JMZ, Opcode.JMN, Opcode.DJN):  # only the B-target's fields matter
        one_field = {Modifier.A: Modifier.A, Modifier.BA: Modifier.A}
        one_field |= {Modifier.B: Modifier.B, Modifier.AB: Modifier.B}
        return one_field.get(modifier, Modifier.F)
    if opcode in (Opcode.LDP, Opcode.STP) and modifier in (Modifier.F, Modifier.X, Modifier.I):
        return Modifier.B
    if modifier is Modifier.I and opcode not in (Opcode.MOV, Opcode.SEQ, Opcode.SNE):
        return Modifier.F
    return modifier


def _variant(opcode: Opcode, modifier: Modifier, a_mode: Mode, b_mode: Mode) -> Variant:
    opcode = Opcode.SEQ if opcode is Opcode.CMP else opcode
    modifier = _acting_modifier(opcode, modifier)
    # An operand whose target is never used matters only if it decrements or increments.
    if opcode in (Opcode.DAT, Opcode.NOP) and a_mode in _WITHOUT_EFFECT:
        a_mode = Mode.IMMEDIATE
    if opcode in _WITHOUT_VALUES and b_mode in _WITHOUT_EFFECT:
        b_mode = Mode.IMMEDIATE
    if (opcode, modifier) in _COMMONEST:
        return Variant(opcode, modifier, a_mode, b_mode)
    if opcode in _RAREST:
        return Variant(opcode, modifier, Family.ANY, Family.ANY)
    if opcode is Opcode.DJN and a_mode in (Mode.IMMEDIATE, Mode.DIRECT):  # it closes most loops
        return Variant(opcode, modifier, a_mode, b_mode)
    return Variant(opcode, modifier, _roughly(a_mode), _roughly(b_mode))


def _roughly(mode: Mode | Family) -> Mode | Family:
    return mode if mode in (Mode.IMMEDIATE, Mode.DIRECT) else Family.INDIRECT


@cache
def handler_numbers() -> dict[Variant, int]:
    """Every variant, in the order of the handler tables."""
    variants = itertools.starmap(_variant, itertools.product(Opcode, Modifier, Mode, Mode))
    return {variant: number for number, variant in enumerate(dict.fromkeys(variants))}


@cache
def _without_numbers(opcode: int, modifier: int, a_mode: int, b_mode: int) -> int:
    variant = _variant(Opcode(opcode), Modifier(modifier), Mode(a_mode), Mode(b_mode))
    modes = ADDRESSING[Mode(b_mode)] << ADDRESSING_BITS | ADDRESSING[Mode(a_mode)]
    form = opcode * FORMS_PER_OPCODE + (modifier << 2 * ADDRESSING_BITS | modes)
    return int(form) << 8 * Part.FORM | handler_numbers()[variant] << 8 * Part.HANDLER


def cell_of(instruction: Instruction) -> int:
    """For a little-endian machine. Both numbers must fit 16 bits."""
    opcode, modifier, a_mode, a, b_mode, b = instruction
    return _without_numbers(opcode, modifier, a_mode, b_mode) | int(b) << 16 | int(a)


def encode(code: tuple[Instruction, ...]) -> NDArray[np.uint64]:
    return np.fromiter(map(cell_of, code), np.uint64, len(code))


EMPTY = (Instruction(Opcode.DAT, Modifier.F, Mode.DIRECT, 0, Mode.DIRECT, 0),)
