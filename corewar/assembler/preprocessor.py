"""The first pass: define labels and EQUs, unroll FOR blocks and check assertions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from corewar.assembler.errors import RedcodeError, quote
from corewar.assembler.expression import ExpressionError, Registers, evaluate
from corewar.assembler.limits import MAX_LABELS, MAX_REPEATS
from corewar.assembler.source import ASSERT, Line
from corewar.assembler.symbols import (
    JOINED_NAME,
    KEYWORDS,
    NAME,
    OPCODES,
    PSEUDO_OPCODES,
    Symbols,
    bounded,
)

_WORD = re.compile(rf" *{JOINED_NAME}", re.ASCII)
_PLAIN_WORD = re.compile(rf" *({NAME})", re.ASCII)
_EQU = re.compile(r" *equ\b", re.ASCII | re.IGNORECASE)


@dataclass
class Statement:
    line: int
    opcode: str  # in capitals; may be ORG, END or PIN
    rest: str  # modifier and operands, in which names defined further down still stand


@dataclass
class _Cursor:
    """A place in the file, or in the body of an EQU."""

    lines: list[Line]
    position: int = 0

    def peek(self) -> Line | None:
        return self.lines[self.position] if self.position < len(self.lines) else None


class _Outcome(Enum):
    """What a piece of text turned out to be."""

    LABELS = auto()  # or nothing: an opcode may still follow
    STATEMENT = auto()
    ROF = auto()
    OTHER = auto()


@dataclass
class Preprocessor:
    symbols: Symbols
    registers: Registers
    max_length: int
    warn: Callable[[RedcodeError], None]

    def __post_init__(self) -> None:
        self._statements: list[Statement] = []
        self._waiting: list[str] = []  # labels that have not yet met what they name
        self._address = 0
        self._line = Line(0, "")
        self._skipped_blocks = 0  # the depth inside a FOR that repeats no times
        self._ended = False

    def run(self, lines: list[Line]) -> list[Statement]:
        try:
            if self._block(_Cursor(lines)):
                raise RedcodeError("this ROF closes no FOR")
        except RedcodeError as error:
            raise RedcodeError(error.cause, self._line.number) from None
        return self._statements

    def _block(self, cursor: _Cursor) -> bool:
        """Read lines up to a ROF, and say whether there was one."""
        while not self._ended and (line := cursor.peek()):
            cursor.position += 1
            self._line = line
            if self._read(line.text, cursor) is _Outcome.ROF:
                return True
        return False

    def _read(self, text: str, cursor: _Cursor) -> _Outcome:
        self.symbols.charge(text)
        if self._skipped_blocks:
            self._skip(text)
            return _Outcome.OTHER
        if bounded(text).startswith(ASSERT):
            self._assert(text.removeprefix(ASSERT))
            return _Outcome.OTHER
        while word := _WORD.match(text):
            if (keyword := word[1].upper()) in KEYWORDS:
                return self._keyword(keyword, text[word.end(1) :], cursor)
            if word[1] == "CURLINE":
                raise RedcodeError("CURLINE is a reserved word and cannot be a label")
            name, text = self.symbols.join(word[1], word[2]), text[word.end() :]
            if name in self.symbols.macros:
                outcome = self._expand(name, text)
                if outcome is not _Outcome.LABELS:
                    return outcome
            elif name in self.symbols.labels or name in self.symbols.counters:
                self._warning(f"{quote(name)} is already defined, so this whole line is ignored")
                return _Outcome.LABELS
            elif len(self._waiting) == MAX_LABELS:
                raise RedcodeError(f"no opcode among {MAX_LABELS + 1} words; comments begin with ;")
            else:
                self._waiting.append(name)
                text = text.removeprefix(":")
        if text.strip(" "):
            raise RedcodeError(self._no_opcode(text))
        return _Outcome.LABELS

    def _no_opcode(self, text: str) -> str:
        if self._waiting and self._waiting[-1] in self._line.text:
            return f"expected an opcode, but found {quote(self._waiting[-1] + text)}"
        return f"expected a label or an opcode, but found {quote(text)}"

    def _keyword(self, keyword: str, rest: str, cursor: _Cursor) -> _Outcome:
        if keyword in OPCODES:
            self._statement(keyword, rest)
            return _Outcome.STATEMENT
        if keyword == "ROF":
            return _Outcome.ROF
        if keyword == "EQU":
            self._define(rest, cursor)
        else:
            self._repeat(rest, cursor)
        return _Outcome.OTHER

    def _statement(self, opcode: str, rest: str) -> None:
        # What touches the opcode waits for the second pass, so a counter `i` leaves MOV.I alone.
        attached, blank, operands = rest.partition(" ")
        origin = 0 if opcode in PSEUDO_OPCODES else self._address
        if (word := _PLAIN_WORD.match(rest.removeprefix(":"))) and word[1].upper() in KEYWORDS:
            raise RedcodeError(
                f"{quote(word[1])} cannot follow {opcode}: both are reserved words, "
                "and neither can be a label"
            )
        operands = self.symbols.replace_known(operands, self._address, origin)
        self._statements.append(Statement(self._line.number, opcode, attached + blank + operands))
        self._place_labels()
        if opcode == "END":
            self._ended = True
        elif opcode not in PSEUDO_OPCODES:
            self._address += 1
            if self._address > self.max_length:
                raise RedcodeError(f"more than the {self.max_length} instructions allowed")

    def _place_labels(self) -> None:
        self.symbols.labels.update(dict.fromkeys(self._waiting, self._address))
        self._waiting.clear()

    def _define(self, text: str, cursor: _Cursor) -> None:
        if not self._waiting:
            self._warning("this EQU has no name, and is ignored")
            return
        body = [Line(self._line.number, text)]
        while line := cursor.peek():
            if equ := _EQU.match(line.text):
                body.append(Line(line.number, line.text[equ.end() :]))
            elif line.text.startswith(ASSERT):
                self.warn(RedcodeError("an ;assert just after an EQU is ignored", line.number))
            else:
                break
            self.symbols.charge(line.text)
            cursor.position += 1
        self.symbols.macros.update(dict.fromkeys(self._waiting, body))
        self._waiting.clear()

    def _expand(self, name: str, rest: str) -> _Outcome:
        """Read an EQU that stands where a label could. `rest` follows its last line."""
        cursor = _Cursor(self.symbols.macros[name])
        first = cursor.lines[0].text.lstrip(" ")
        if first and not _WORD.match(first):
            raise RedcodeError(f"{quote(name)} is already an EQU, and cannot be defined again")
        outcome = _Outcome.LABELS
        with self.symbols.inside(name):
            while not self._ended and (line := cursor.peek()):
                cursor.position += 1
                outcome = self._read(line.text, cursor)
        if outcome is _Outcome.LABELS or self._skipped_blocks:
            return outcome
        # pMARS has counted the instruction by now, so labels above it come out one too low.
        operands = self._replace(rest)
        if outcome is _Outcome.STATEMENT:
            self._statements[-1].rest += " " * rest.startswith(" ") + operands
        return outcome

    def _repeat(self, count_text: str, cursor: _Cursor) -> None:
        counter = self._waiting.pop() if self._waiting else None
        self._place_labels()
        count = evaluate(self._replace(count_text), self.registers)
        if count > MAX_REPEATS:
            raise RedcodeError(f"FOR {count} is more than the limit of {MAX_REPEATS:,} repetitions")
        if count <= 0:
            self._skipped_blocks = 1
            return
        opening, first = self._line, cursor.position
        with self.symbols.inside(None):
            for repetition in range(1, count + 1):
                if counter:
                    self.symbols.counters[counter] = repetition
                cursor.position = first
                if not self._block(cursor):
                    if not self._ended:
                        self.warn(RedcodeError("this FOR has no ROF", opening.number))
                    self._ended = True
                    break
        if counter:
            self.symbols.counters.pop(counter, None)

    def _skip(self, text: str) -> None:
        """Anything may stand in a skipped block. Only a FOR or ROF after bare words counts."""
        position = 0
        while (word := _PLAIN_WORD.match(text, position)) and word[1] != "CURLINE":
            if (keyword := word[1].upper()) in KEYWORDS:
                self._skipped_blocks += (keyword == "FOR") - (keyword == "ROF")
                return
            position = word.end()

    def _assert(self, condition: str) -> None:
        try:
            holds = evaluate(self._replace(condition), self.registers)
        except ExpressionError as error:
            self._warning(f"this ;assert is ignored ({error.cause})")
            return
        if not holds:
            raise RedcodeError(f"the warrior asserts {quote(condition)}, which is false here")

    def _replace(self, text: str) -> str:
        return self.symbols.replace_known(text, self._address, self._address)

    def _warning(self, cause: str) -> None:
        self.warn(RedcodeError(cause, self._line.number))
