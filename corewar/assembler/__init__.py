"""An assembler for Redcode as pMARS 0.9.2 reads it. docs/redcode.md lists the differences."""

from collections.abc import Callable
from typing import NamedTuple

from corewar.assembler.errors import RedcodeError
from corewar.assembler.expression import Registers
from corewar.assembler.instructions import encode
from corewar.assembler.preprocessor import Preprocessor
from corewar.assembler.source import read_source
from corewar.assembler.symbols import Symbols
from corewar.rules import Rules
from corewar.warrior import Warrior

__all__ = ["ALONE", "Entry", "RedcodeError", "assemble"]

_PMARS_VERSION = 92


class Entry(NamedTuple):
    """What a source can see of the battle that it is assembled for."""

    warriors: int = 1
    rounds: int = 1
    seat: int = 0  # its place among the warriors


ALONE = Entry()


def assemble(
    source: str | bytes,
    rules: Rules,
    *,
    entry: Entry = ALONE,
    warn: Callable[[RedcodeError], None] = lambda _: None,
) -> Warrior:
    """Assemble untrusted source, or raise RedcodeError.

    `warn` is told of lines that are passed over, as in pMARS, though their author hardly meant it.
    """
    lines, name, author = read_source(source)
    symbols = Symbols(
        {
            "CORESIZE": rules.core_size,
            "MAXPROCESSES": rules.processes,
            "MAXCYCLES": rules.cycles,
            "MAXLENGTH": rules.length,
            "MINDISTANCE": rules.distance,
            "PSPACESIZE": rules.pspace_size,
            "VERSION": _PMARS_VERSION,
            "WARRIORS": entry.warriors,
            "ROUNDS": entry.rounds,
        }
    )
    # pMARS's trial of its score formula leaves these two set for the first file that it reads.
    registers: Registers = dict.fromkeys("sw", entry.warriors) if entry.seat == 0 else {}
    statements = Preprocessor(symbols, registers, rules.length, warn).run(lines)
    code, start, pin = encode(statements, symbols, registers, rules.core_size)
    return Warrior(code, start, name, author, pin)
