"""The second pass: turn statements into instructions, with ICWS'94's defaults."""

import re
from typing import NamedTuple

from corewar.assembler.errors import RedcodeError, quote
from corewar.assembler.expression import Registers, evaluate
from corewar.assembler.preprocessor import Statement
from corewar.assembler.symbols import PSEUDO_OPCODES, Symbols
from corewar.warrior import MODE_SYMBOLS, Instruction, Mode, Modifier, Opcode

_MODIFIER = re.compile(r" *\. *([A-Za-z_]\w*)?", re.ASCII)
_MODES = {symbol: Mode(index) for index, symbol in enumerate(MODE_SYMBOLS)}
_ONE_OPERAND_IS_A = (Opcode.JMP, Opcode.SPL, Opcode.NOP)
_ARITHMETIC = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD)
_WHOLE_INSTRUCTION = (Opcode.MOV, Opcode.CMP, Opcode.SEQ, Opcode.SNE)
_ONE_NUMBER = (Opcode.SLT, Opcode.LDP, Opcode.STP)


class Program(NamedTuple):
    code: tuple[Instruction, ...]
    start: int
    pin: int | None


def encode(
    statements: list[Statement], symbols: Symbols, registers: Registers, core_size: int
) -> Program:
    code: list[Instruction] = []
    start, start_line, pin = 0, None, None
    for statement in statements:
        try:
            if statement.opcode not in PSEUDO_OPCODES:
                code.append(_instruction(statement, len(code), symbols, registers, core_size))
                continue
            value = evaluate(symbols.replace_rest(statement.rest, 0).strip(" ") or "0", registers)
        except RedcodeError as error:
            raise RedcodeError(error.cause, statement.line) from None
        if statement.opcode == "PIN":
            pin = value
        elif statement.opcode == "ORG" or not start:
            start, start_line = value % core_size, statement.line
    if not code:
        raise RedcodeError("there are no instructions")
    if start >= len(code):
        raise RedcodeError(
            f"the start, {start}, lies outside the instructions (0 to {len(code) - 1})", start_line
        )
    return Program(tuple(code), start, pin)


def _instruction(
    statement: Statement, address: int, symbols: Symbols, registers: Registers, core_size: int
) -> Instruction:
    opcode = Opcode[statement.opcode]
    modifier, text = _split_modifier(statement.rest)
    text = symbols.replace_rest(text, address)
    if modifier is None:  # an EQU may have brought one
        modifier, text = _split_modifier(text)
    (a_mode, a_text), (b_mode, b_text) = _operands(opcode, text)
    if modifier is None:
        modifier = _default_modifier(opcode, a_mode, b_mode)
    a = evaluate(a_text, registers) % core_size
    b = evaluate(b_text, registers) % core_size
    return Instruction(opcode, modifier, a_mode, a, b_mode, b)


def _split_modifier(text: str) -> tuple[Modifier | None, str]:
    if not (match := _MODIFIER.match(text)):
        return None, text
    name = (match[1] or "").upper()
    if name not in Modifier.__members__:
        raise RedcodeError(f"{quote(match[0])} is no modifier; use .A .B .AB .BA .F .X or .I")
    return Modifier[name], text[match.end() :]


def _operands(opcode: Opcode, text: str) -> tuple[tuple[Mode, str], tuple[Mode, str]]:
    fields = [field.strip(" ") for field in text.split(",")]
    if len(fields) > 2:
        raise RedcodeError(f"{opcode.name} has {len(fields)} operands, but takes at most two")
    if "" in fields or fields[-1] in _MODES:
        raise RedcodeError(f"{opcode.name} lacks an operand; write 0 for one that is unused")
    operands = [
        (_MODES[field[0]], field[1:] or "0") if field[0] in _MODES else (Mode.DIRECT, field)
        for field in fields
    ]
    if len(operands) == 2:
        return operands[0], operands[1]
    if opcode is Opcode.DAT:
        return (Mode.IMMEDIATE, "0"), operands[0]
    if opcode in _ONE_OPERAND_IS_A:
        return operands[0], (Mode.DIRECT, "0")
    raise RedcodeError(f"{opcode.name} takes two operands, with a comma between them")


def _default_modifier(opcode: Opcode, a_mode: Mode, b_mode: Mode) -> Modifier:
    if opcode in (Opcode.DAT, Opcode.NOP):  # the draft has NOP.B, but pMARS gives NOP.F
        return Modifier.F
    if opcode not in _ARITHMETIC + _WHOLE_INSTRUCTION + _ONE_NUMBER:
        return Modifier.B
    if a_mode is Mode.IMMEDIATE:
        return Modifier.AB
    if b_mode is Mode.IMMEDIATE or opcode in _ONE_NUMBER:
        return Modifier.B
    return Modifier.F if opcode in _ARITHMETIC else Modifier.I
