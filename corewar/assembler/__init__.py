"""An assembler for Redcode as pMARS 0.9.2 reads it. docs/redcode.md lists the differences."""

from collections.abc import Callable

from corewar.assembler.errors import RedcodeError
from corewar.assembler.expression import Registers
from corewar.assembler.instructions import encode
from corewar.assembler.preprocessor import Preprocessor
from corewar.assembler.source import read_source
from corewar.assembler.symbols import Symbols
from corewar.rules import Rules
from corewar.warrior import Warrior

__all__ = ["RedcodeError", "assemble"]

_PMARS_VERSION = 92


def assemble(
    source: str | bytes,
    rules: Rules,
    *,
    warriors: int = 2,
    rounds: int = 1,
    warn: Callable[[RedcodeError], None] = lambda _: None,
) -> Warrior:
    """Assemble untrusted source, or raise RedcodeError.

    `warriors` and `rounds` are what the source sees as WARRIORS and ROUNDS. `warn` is told of lines
    that are passed over, as pMARS passes over them, though their author hardly meant that.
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
            "WARRIORS": warriors,
            "ROUNDS": rounds,
        }
    )
    registers: Registers = {}
    statements = Preprocessor(symbols, registers, rules.length, warn).run(lines)
    code, start, pin = encode(statements, symbols, registers, rules.core_size)
    return Warrior(code, start, name, author, pin)
