"""Names, and their replacement by text.

Replacement is textual and happens twice, as in pMARS. The first pass replaces what is defined so
far and leaves the other names; the second replaces those. So an EQU is not bracketed, and one that
is used above its definition can hold neither CURLINE nor a FOR counter.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from corewar.assembler.errors import RedcodeError, quote
from corewar.assembler.limits import MAX_EXPANSION, MAX_NESTING, MAX_STATEMENT
from corewar.assembler.source import Line
from corewar.warrior import Opcode

PSEUDO_OPCODES = frozenset({"ORG", "END", "PIN"})
OPCODES = frozenset(Opcode.__members__) | PSEUDO_OPCODES
KEYWORDS = OPCODES | {"EQU", "FOR", "ROF"}
NAME = r"[A-Za-z_]\w*"
JOINED_NAME = rf"({NAME})((?:&[A-Za-z]\w*)*)"

# Blanks vanish unless they follow a name, so `1 000` is 1000.
_JOINED_NAME_OR_BLANKS = re.compile(rf"{JOINED_NAME}( ?)| +", re.ASCII)
_NAME = re.compile(NAME, re.ASCII)
_COST_OF_A_STEP = 8  # in characters, so that empty text is not free


class Symbols:
    def __init__(self, predefined: Mapping[str, int]) -> None:
        self.labels: dict[str, int] = {}
        self.counters: dict[str, int] = {}
        self.macros = {name: [Line(0, str(value))] for name, value in predefined.items()}
        self._open: list[str | None] = []
        self._spent = 0

    def charge(self, text: str) -> None:
        """Count `text` against the bound on all the work that one source can cause."""
        self._spent += len(text) + _COST_OF_A_STEP
        if self._spent > MAX_EXPANSION:
            raise RedcodeError(
                f"FOR and EQU expand to more than the limit of {MAX_EXPANSION:,} characters"
            )

    @contextmanager
    def inside(self, macro: str | None) -> Iterator[None]:
        """Enter an EQU or, with None, a FOR block."""
        if macro is not None and macro in self._open:
            raise RedcodeError(f"the EQU {quote(macro)} refers to itself")
        if len(self._open) >= MAX_NESTING:
            raise RedcodeError(f"EQU and FOR nest deeper than the limit of {MAX_NESTING}")
        self._open.append(macro)
        try:
            yield
        finally:
            self._open.pop()

    def join(self, name: str, suffixes: str) -> str:
        """`a&i` is `a03` in the third repetition of the block that `i` counts."""
        for counter in suffixes.split("&")[1:]:
            if counter not in self.counters:
                raise RedcodeError(f"'&' joins a name to a FOR counter; {quote(counter)} is none")
            name += f"{self.counters[counter]:02}"
        return name

    def replace_known(self, text: str, address: int, origin: int) -> str:
        """The first pass. Labels become distances from `origin`, and CURLINE becomes `address`."""

        def replacement(match: re.Match[str]) -> str:
            name, suffixes, blank = match.groups()
            if name is None:
                return ""
            if name == "CURLINE":
                return f"{address}{suffixes}{blank}"
            if name.upper() in KEYWORDS:
                raise RedcodeError(f"{quote(name)} is a reserved word and cannot be in an operand")
            if suffixes:
                name = self.join(name, suffixes)
            if name in self.counters:
                return f"{self.counters[name]:02}{blank}"
            if name in self.labels:
                return f"{self.labels[name] - origin}{blank}"
            if name not in self.macros:
                return f"{name}{blank}"
            if len(self.macros[name]) > 1:
                raise RedcodeError(f"the EQU {quote(name)} has several lines, so it is no operand")
            with self.inside(name):
                return self.replace_known(self.macros[name][0].text, address, origin) + blank

        self.charge(text)
        return bounded(_JOINED_NAME_OR_BLANKS.sub(replacement, text))

    def replace_rest(self, text: str, origin: int) -> str:
        """The second pass. A single letter that is still undefined is a register."""

        def replacement(match: re.Match[str]) -> str:
            name = match[0]
            if name in self.labels:
                return f" {self.labels[name] - origin} "
            if name in self.macros:
                with self.inside(name):
                    return f" {self.replace_rest(self.macros[name][0].text, origin)} "
            if len(name) == 1:
                return name
            if text.startswith("(", match.end()):
                raise RedcodeError(f"syntax error in {quote(text)}: Redcode has no functions")
            raise RedcodeError(f"{quote(name)} is not a label or an EQU{self._hint(name)}")

        self.charge(text)
        return bounded(_NAME.sub(replacement, text))

    def _hint(self, name: str) -> str:
        for known in (*self.labels, *self.macros):
            if known.lower() == name.lower():
                return f"; case matters, and there is {quote(known)}"
        return ""


def bounded(statement: str) -> str:
    if len(statement) > MAX_STATEMENT:
        raise RedcodeError(f"the statement is longer than the limit of {MAX_STATEMENT} characters")
    return statement
