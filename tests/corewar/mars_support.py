"""Warriors for the simulator's tests, read from listings so that the assembler plays no part."""

import json
import re
from functools import cache

from corewar.rules import Rules
from corewar.warrior import MODE_SYMBOLS, Instruction, Mode, Modifier, Opcode, Warrior
from tests.support.requirements import corewar_corpus

RULES = {
    "standard": Rules(),
    "tiny": Rules(core_size=800, cycles=8000, processes=800, length=20, distance=20),
    "nano": Rules(core_size=80, cycles=800, processes=80, length=5, distance=5),
}
_LINE = re.compile(r"(\w+)\.(\w+) (.)(-?\d+), (.)(-?\d+)")


def listed(*lines, start=0, pin=None, core_size=8000):
    code = []
    for line in lines:
        opcode, modifier, a_mode, a, b_mode, b = _LINE.fullmatch(line).groups()
        a_operand = Mode(MODE_SYMBOLS.index(a_mode)), int(a) % core_size
        b_operand = Mode(MODE_SYMBOLS.index(b_mode)), int(b) % core_size
        code.append(Instruction(Opcode[opcode], Modifier[modifier], *a_operand, *b_operand))
    return Warrior(tuple(code), start, pin=pin)


def recorded(name):
    lines = (corewar_corpus() / "expected" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@cache
def _listings():
    return {case["file"]: case for case in recorded("assembly")}


@cache
def corpus_warrior(file):
    case = _listings()[file]
    return listed(*case["code"], start=case["start"])
