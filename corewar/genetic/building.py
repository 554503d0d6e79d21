"""Building steps: edits that add a few lines which only work together.

Single edits cannot find a loop with its pointer, or a copy with the jump that starts it, because
half of either is worse than none. Each step here adds one such construct to any code, with its
places, modes and constants drawn at random. Steps know what Redcode's instructions do, but none
holds a warrior: which steps are combined, and around what, is left to the search.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from corewar.genetic.draft import Draft, Label, Line
from corewar.rules import Rules
from corewar.warrior import MODE_SYMBOLS, Instruction, Mode, Modifier, Opcode

_THROUGH_A = (Mode.A_INDIRECT, Mode.A_PREDECREMENT, Mode.A_POSTINCREMENT)
_BESIDE = 4  # cells before the code that may serve as pointers
_MODES = {symbol: Mode(number) for number, symbol in enumerate(MODE_SYMBOLS)}

Operand = tuple[str, int | Label]  # a mode's symbol and a value
T = TypeVar("T")


class Builder:
    """Each step changes a draft in place, and may make it longer than the rules allow."""

    def __init__(self, rules: Rules, random: Random, draw: Callable[[], Instruction]) -> None:
        self._size = rules.core_size
        self.cramped = rules.length < 8  # no room for lines that only hold data
        self._random = random
        self._draw = draw

    def runs_in_step(self, draft: Draft) -> bool:
        """Whether the number of processes must suit the number of lines."""
        return bool(self._multipliers(draft))

    def blank(self) -> Draft:
        """One line that writes somewhere."""
        line = self._write()
        return Draft([line], line)

    def insert(self, draft: Draft) -> None:
        """Add a random instruction, or a write."""
        line = Line(*self._draw()) if self._chance(0.5) else self._write()
        if self._chance(0.3):
            line.a = Label(self._random.choice(draft.lines))
        self._place(draft, line)

    def aim(self, draft: Draft) -> None:
        """Point an operand at one of the lines, however far off."""
        line, mode = self._pick(draft.lines), _MODES[self._pick("$$@*<>{}")]
        if self._chance(0.5):
            line.a_mode, line.a = self._pick((mode, line.a_mode)), self._near(draft)
        else:
            line.b_mode, line.b = self._pick((mode, line.b_mode)), self._near(draft)

    def shift(self, draft: Draft) -> None:
        """Move both numbers of a line together, which keeps the gap between two pointers."""
        line = self._pick(draft.lines)
        by = self._far() if self._chance(0.6) else self._random.randint(-12, 12)
        line.a, line.b = (
            each if isinstance(each, Label) else each + by for each in (line.a, line.b)
        )

    def delete(self, draft: Draft) -> None:
        draft.remove(self._random.choice(draft.lines))

    def unroll(self, draft: Draft) -> None:
        """Do a line twice."""
        line = self._random.choice(self._moves(draft) or draft.lines)
        draft.append(line, replace(line))

    def arm(self, draft: Draft) -> None:
        """Give a move a line of data to throw."""
        move = self._random.choice(self._moves(draft) or draft.lines)
        bomb = self._data(draft)
        if self.cramped:
            bomb = self._pick(draft.lines)
        elif self._chance(0.7):
            draft.lines.append(bomb)
        else:
            draft.lines.insert(0, bomb)
        move.a_mode, move.a = _MODES[self._pick("$$$**@")], Label(bomb)

    def sweep(self, draft: Draft) -> None:
        """Make a move write through a pointer that advances."""
        move = self._random.choice(self._moves(draft) or draft.lines)
        if self.cramped or self._chance(0.2):
            pointer = self._near(draft)
        else:
            holder = _line(Opcode.DAT, ("#", self._far()), ("#", self._far()))
            draft.lines[:0] = [holder, *(self._data(draft) for _ in range(self._pick((0, 0, 1))))]
            pointer = Label(holder)
        move.b_mode, move.b = _MODES[self._pick(">>>>}<{")], pointer

    def loop(self, draft: Draft) -> None:
        """Jump back from the end of the code."""
        code = self._code(draft)
        top = code[0] if self._chance(0.7) else self._random.choice(code)
        opcode = self._pick((Opcode.DJN, Opcode.DJN, Opcode.DJN, Opcode.JMP))
        modifier = self._pick((Modifier.F, Modifier.F, Modifier.F, Modifier.A, Modifier.B))
        draft.append(code[-1], _line(opcode, ("$", Label(top)), self._aside(draft), modifier))

    def pump(self, draft: Draft) -> None:
        """Feed the code with new processes for ever, so that one hit does not end it."""
        a = self._far() if self._chance(0.6) else 0
        b = self._aside(draft) if self._chance(0.5) else ("#", self._small(draft))
        draft.insert(self._code(draft)[0], _line(Opcode.SPL, ("#", a), b))

    def stride(self, draft: Draft) -> None:
        """Make a move's target jump by a constant each time."""
        move = self._random.choice(self._moves(draft) or draft.lines)
        pointer = move.b if move.b_mode > Mode.DIRECT and isinstance(move.b, Label) else Label(move)
        if self._chance(0.5):
            move.b_mode, move.b = Mode.B_INDIRECT, pointer
            if pointer.line is move:
                move.b_mode, move.b = Mode.DIRECT, self._far()
        if self._chance(0.5):
            add = _line(Opcode.ADD, ("$", self._near(draft)), ("$", pointer), Modifier.F)
        else:
            field = Modifier.A if move.b_mode in _THROUGH_A else Modifier.AB
            add = _line(Opcode.ADD, ("#", self._far()), ("$", pointer), field)
        draft.append(move, add)

    def search(self, draft: Draft) -> None:
        """Hold the code back until a pointer that it writes through has found something."""
        aimed = [
            (move.b, move.b_mode)
            for move in self._moves(draft)
            if isinstance(move.b, Label) and move.b_mode > Mode.DIRECT
        ]
        pointer, mode = self._pick(aimed or [(self._near(draft), Mode.B_INDIRECT)])
        step = self._far() if self._chance(0.5) else self._pick((1, -1)) * self._spacing()
        if self.cramped or self._chance(0.25):
            field, look = (Modifier.A, "*") if mode in _THROUGH_A else (Modifier.AB, "@")
            add = _line(Opcode.ADD, ("#", step), ("$", pointer), field)
            test = _line(Opcode.JMZ, ("$", Label(add)), (look, pointer), Modifier.F)
            draft.insert(draft.start, add, test)
            return
        # Comparing two cells looks at both at once.
        steps = _line(Opcode.DAT, ("#", step), ("#", step))
        draft.lines.append(steps)
        if not pointer.offset:
            pointer.line.b = first = self._far()
            pointer.line.a = first + self._pick((step // 2, self._spacing() // 2, self._spacing()))
        add = _line(Opcode.ADD, ("$", Label(steps)), ("$", pointer), Modifier.F)
        test = _line(Opcode.SNE, (self._pick("**}"), pointer), (self._pick("@@>"), pointer))
        again = _line(Opcode.DJN, ("$", Label(add)), ("<", self._far()), Modifier.F)
        if self._chance(0.4):
            again.b_mode, again.modifier = Mode.IMMEDIATE, Modifier.B
        draft.insert(draft.start, add, test, again)

    def replicate(self, draft: Draft) -> None:
        """Start a copy of the code from here on. Each process in step carries one line of it."""
        top = self._body(draft)[0] if self._chance(0.7) else self._pick(self._body(draft))
        split = _line(Opcode.SPL, ("@", 0), (self._pick("$$<>{}"), self._far()))
        split.a = Label(split)
        draft.insert(top, split, _line(Opcode.MOV, ("}", Label(split)), (">", Label(split))))

    def move_on(self, draft: Draft) -> None:
        """End by copying backwards what an earlier copy passed over, and jumping to it."""
        passed = [move.a for move in self._moves(draft) if move.a_mode is Mode.A_POSTINCREMENT]
        source = passed[-1] if passed else self._near(draft)
        opcode = self._pick((Opcode.JMP, Opcode.JMZ, Opcode.DJN, Opcode.DJN, Opcode.SPL))
        modifier = self._pick((Modifier.F, Modifier.A))
        jump = _line(opcode, ("$", self._far()), (self._pick("$<>{}*"), self._far()), modifier)
        copy = _line(Opcode.MOV, ("{", source), ("{", Label(jump)))
        draft.append(self._code(draft)[-1], copy, jump)

    def multiply(self, draft: Draft) -> None:
        """Run the code in several processes in step: about one for each of its lines."""
        for line in self._multipliers(draft):
            draft.remove(line)
        code = self._body(draft)
        copiers = [place for place, line in enumerate(code) if line.a_mode is Mode.B_INDIRECT]
        length = len(code) - min(copiers, default=0)
        count = max(length + self._pick((0, 0, 0, 0, 1, 1, 2, -1)), 2)
        # A split doubles the processes. A move that turns itself into one spares the first.
        lines = [
            _line(Opcode.SPL, ("$", 1), (self._pick("$<{>}"), self._far()))
            if bit == "1"
            else _line(Opcode.MOV, ("$", -1), ("#", 0))
            for bit in f"{count - 1:b}"
        ]
        draft.insert(draft.start, *lines)

    def boot(self, draft: Draft) -> None:
        """Copy the code away and start it there, in place of the original or beside it."""
        if self._multipliers(draft):
            body = self._body(draft)[-self._processes(draft) :]
            self._launch(draft, body, body[0], Opcode.SPL)
        else:
            self._launch(draft, list(draft.lines), draft.start, Opcode.JMP)

    def join(self, draft: Draft, other: Draft) -> None:
        """Launch another warrior's code as a second body."""
        for line in self._multipliers(other) if self._multipliers(draft) else ():
            other.remove(line)
        draft.lines += other.lines
        if len(other.lines) <= self._processes(draft) * 2 or self._chance(0.5):
            self._launch(draft, other.lines, other.start, Opcode.SPL)
        else:
            draft.insert(draft.start, _line(Opcode.SPL, ("$", Label(other.start)), ("$", 0)))

    def _launch(self, draft: Draft, body: list[Line], entry: Line, opcode: Opcode) -> None:
        processes, skip = self._processes(draft), body.index(entry)
        if skip and processes > 1:  # each would add the entry's offset, so a jump leads there
            lead = _line(Opcode.JMP, ("$", Label(entry)), ("$", 0))
            draft.lines.insert(draft.lines.index(body[0]), lead)
            body, skip = [lead, *body], 0
        moves = -(-len(body) // processes)
        # The jump holds both pointers, and the copy leaves its A-field at the top of the body.
        jump = _line(opcode, ("$", self._far()), ("$", Label(body[0], moves * processes)))
        lines = [_line(Opcode.MOV, ("<", Label(jump)), ("{", Label(jump))) for _ in range(moves)]
        if skip:
            lines.append(_line(Opcode.ADD, ("#", skip), ("$", Label(jump)), Modifier.A))
        if opcode is Opcode.JMP:  # the body may have data before its start, and must stay whole
            draft.start = draft.lines[0]
        draft.insert(draft.start if processes == 1 else self._body(draft)[0], *lines, jump)

    def _multipliers(self, draft: Draft) -> list[Line]:
        """The lines at the start that make processes run in step."""
        found: list[Line] = []
        code = draft.lines[draft.lines.index(draft.start) :]
        for line in code[:-1]:
            splits = line.opcode is Opcode.SPL and line.a == 1
            copies = line.opcode is Opcode.MOV and line.b_mode is Mode.IMMEDIATE and bool(found)
            if line.a_mode is not Mode.DIRECT or not (splits or copies):
                break
            found.append(line)
        return found

    def _processes(self, draft: Draft) -> int:
        count = 1
        for line in self._multipliers(draft):
            count = 2 * count - (line.opcode is Opcode.MOV)
        return count

    def _body(self, draft: Draft) -> list[Line]:
        """The lines from the start on, less the multipliers."""
        return draft.lines[draft.lines.index(draft.start) + len(self._multipliers(draft)) :]

    def _code(self, draft: Draft) -> list[Line]:
        return [line for line in self._body(draft) if line.opcode is not Opcode.DAT] or draft.lines

    def _moves(self, draft: Draft) -> list[Line]:
        return [line for line in self._body(draft) if line.opcode is Opcode.MOV]

    def _place(self, draft: Draft, line: Line) -> None:
        neighbour = self._random.choice(self._code(draft))
        if self._chance(0.7):
            draft.append(neighbour, line)
        else:
            draft.insert(neighbour, line)

    def _write(self) -> Line:
        def number(near: float) -> int:
            return self._random.randint(-3, 3) if self._chance(near) else self._far()

        return _line(
            Opcode.MOV, (self._pick("##$$<>{}"), number(0.5)), (self._pick("<>{}"), number(0.4))
        )

    def _data(self, draft: Draft) -> Line:
        a = self._pick((1, 1, self._far(), self._small(draft)))
        b = self._pick((self._far(), self._small(draft), self._small(draft)))
        return _line(Opcode.DAT, (self._pick("#<>{}"), a), (self._pick("#<>{}"), b))

    def _aside(self, draft: Draft) -> Operand:
        """An operand that is there for its increment or decrement."""
        return self._pick("<>{}"), self._near(draft) if self._chance(0.6) else self._far()

    def _near(self, draft: Draft) -> Label:
        if self._chance(0.25):
            return Label(draft.lines[0], -self._random.randint(1, _BESIDE))
        return Label(self._random.choice(draft.lines))

    def _small(self, draft: Draft) -> int:
        """A distance that leads just past the code, also once it has grown."""
        return len(draft.lines) + self._random.randint(1, 12)

    def _spacing(self) -> int:
        """About the length of a warrior."""
        return self._random.randint(4, 24)

    def _far(self) -> int:
        return self._random.randrange(self._size)

    def _chance(self, odds: float) -> bool:
        return self._random.random() < odds

    def _pick(self, urn: Sequence[T]) -> T:
        return self._random.choice(urn)


def _line(opcode: Opcode, a: Operand, b: Operand, modifier: Modifier = Modifier.I) -> Line:
    return Line(opcode, modifier, _MODES[a[0]], a[1], _MODES[b[0]], b[1])
