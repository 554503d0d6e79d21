"""A warrior under construction, whose operands name lines as a programmer's labels do.

Lines can then be put in or taken out without breaking the loops and pointers around them.
"""

from dataclasses import dataclass
from typing import NamedTuple

from corewar.warrior import Instruction, Mode, Modifier, Opcode, Warrior

_REACH = 4  # a number that points this near the code is taken to mean a place beside it


class Label(NamedTuple):
    """The cell `offset` after a line."""

    line: "Line"
    offset: int = 0


@dataclass(eq=False)
class Line:
    opcode: Opcode
    modifier: Modifier
    a_mode: Mode
    a: int | Label
    b_mode: Mode
    b: int | Label


@dataclass
class Draft:
    lines: list[Line]
    start: Line

    @staticmethod
    def of(warrior: Warrior, core_size: int) -> "Draft":
        """Every number that points at the code or just beside it becomes a label."""
        lines = [Line(*each) for each in warrior.code]
        reach = _REACH if core_size > 20 * len(lines) else 0

        def label(place: int, mode: Mode, number: int) -> int | Label:
            target = (place + number + reach) % core_size - reach
            if mode is Mode.IMMEDIATE or target >= len(lines) + reach:
                return number
            nearest = min(max(target, 0), len(lines) - 1)
            return Label(lines[nearest], target - nearest)

        for place, (line, old) in enumerate(zip(lines, warrior.code, strict=True)):
            line.a, line.b = label(place, old.a_mode, old.a), label(place, old.b_mode, old.b)
            if old.opcode is Opcode.SPL and old.a == 1:
                line.a = 1  # it means whichever line comes next
        return Draft(lines, lines[warrior.start])

    def insert(self, before: Line, *lines: Line) -> None:
        """A warrior that started at `before` starts at the new lines."""
        place = self.lines.index(before)
        self.lines[place:place] = lines
        if before is self.start:
            self.start = lines[0]

    def append(self, after: Line, *lines: Line) -> None:
        place = self.lines.index(after) + 1
        self.lines[place:place] = lines

    def remove(self, gone: Line) -> None:
        """Its labels pass to the next line. The only line stays."""
        if len(self.lines) == 1:
            return
        place = self.lines.index(gone)
        self.lines.remove(gone)
        heir = self.lines[min(place, len(self.lines) - 1)]
        for line in self.lines:
            if isinstance(line.a, Label) and line.a.line is gone:
                line.a = Label(heir, line.a.offset)
            if isinstance(line.b, Label) and line.b.line is gone:
                line.b = Label(heir, line.b.offset)
        if self.start is gone:
            self.start = heir

    def assemble(self, core_size: int) -> Warrior:
        places = {line: place for place, line in enumerate(self.lines)}

        def number(value: int | Label, place: int) -> int:
            if isinstance(value, Label):
                value = places[value.line] + value.offset - place
            return value % core_size

        code = tuple(
            Instruction(
                line.opcode,
                line.modifier,
                line.a_mode,
                number(line.a, place),
                line.b_mode,
                number(line.b, place),
            )
            for line, place in places.items()
        )
        return Warrior(code, places[self.start])
