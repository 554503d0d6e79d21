"""Random code, and random edits of a warrior, under one style."""

from collections.abc import Sequence
from random import Random

from corewar.genetic.styles import Edit, Style
from corewar.rules import Rules
from corewar.warrior import Instruction, Warrior
from operators import sequence

# An urn of the offsets by which an instruction names itself or a neighbour.
NEAR = (*[0] * 6, *[-1] * 6, *[1] * 4, *[-2] * 3, *[2] * 2, -3, 3, -4, 4)


class Variation:
    def __init__(self, style: Style, rules: Rules, random: Random) -> None:
        self._style = style
        self._size = rules.core_size
        self._longest = rules.length
        self._random = random

    def create(self) -> Warrior:
        length = min(self._random.randint(*self._style.lengths), self._longest)
        return Warrior(tuple(self._instruction() for _ in range(length)))

    def mutate(self, parent: Warrior, donors: Sequence[Warrior]) -> Warrior:
        """Make one edit, or with falling odds several."""
        child = self._edit(parent, donors)
        while child == parent or self._random.random() < 0.35:
            child = self._edit(child, donors)
        return child

    def _edit(self, warrior: Warrior, donors: Sequence[Warrior]) -> Warrior:
        random, code = self._random, warrior.code
        places = range(len(code))
        match edit := random.choice(self._style.edits):
            case Edit.START:
                return Warrior(code, random.choice(places))
            case Edit.INSERT:
                order = sequence.insert(random, places, len(code))
                return self._arrange(warrior, order, (self._instruction(),))
            case Edit.DELETE:
                return self._arrange(warrior, sequence.delete(random, places))
            case Edit.DUPLICATE:
                return self._arrange(warrior, sequence.duplicate(random, places))
            case Edit.SWAP:
                return self._arrange(warrior, sequence.swap(random, places))
            case Edit.CROSSOVER:
                gift = random.choice(donors or [warrior]).code
                order = sequence.crossover(random, places, range(len(code), len(code + gift)))
                return self._arrange(warrior, order, gift)
            case _:
                place = random.choice(places)
                changed = self._change(code[place], edit)
                return Warrior((*code[:place], changed, *code[place + 1 :]), warrior.start)

    def _change(self, old: Instruction, edit: Edit) -> Instruction:
        random, style = self._random, self._style
        opcode, modifier, a_mode, a, b_mode, b = old
        if edit is Edit.REPLACE:
            return self._instruction()
        if edit is Edit.OPCODE:
            return Instruction(random.choice(style.opcodes), modifier, a_mode, a, b_mode, b)
        if edit is Edit.MODIFIER:
            return Instruction(opcode, random.choice(style.modifiers), a_mode, a, b_mode, b)
        first = random.random() < 0.5
        mode, number = (a_mode, a) if first else (b_mode, b)
        if edit is not Edit.NUMBER:
            mode = random.choice(style.modes)
        if edit is not Edit.MODE:
            number = self._number()
        if first:
            return Instruction(opcode, modifier, mode, number, b_mode, b)
        return Instruction(opcode, modifier, a_mode, a, mode, number)

    def _arrange(
        self, warrior: Warrior, order: list[int], gift: tuple[Instruction, ...] = ()
    ) -> Warrior:
        """Build the warrior whose instructions are those at `order` in its code and then `gift`."""
        order = order[: self._longest]
        source = warrior.code + gift
        start = order.index(warrior.start) if warrior.start and warrior.start in order else 0
        return Warrior(tuple(source[old] for old in order), start)

    def _instruction(self) -> Instruction:
        choice, style = self._random.choice, self._style
        return Instruction(
            choice(style.opcodes),
            choice(style.modifiers),
            choice(style.modes),
            self._number(),
            choice(style.modes),
            self._number(),
        )

    def _number(self) -> int:
        if self._random.random() < self._style.near:
            return self._random.choice(NEAR) % self._size
        return self._random.randrange(self._size)
