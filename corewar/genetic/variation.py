"""Random code, and random edits of a warrior, under one style."""

from collections.abc import Sequence
from random import Random

from corewar.genetic.styles import Edit, Style
from corewar.rules import Rules
from corewar.warrior import Instruction, Mode, Opcode, Warrior
from operators import sequence

# An urn of the offsets by which an instruction names itself or a neighbour.
_NEAR = (*[-1] * 14, *[0] * 11, *[1] * 11, *[-2] * 4, *[2] * 2, -3, 3, -4, 4)
_JUMPS = frozenset({Opcode.JMP, Opcode.SPL})
_BRANCHES = frozenset({Opcode.JMZ, Opcode.JMN, Opcode.DJN})
_NUDGES = (-3, -2, -1, -1, 1, 1, 2, 3)
# Evolved warriors are seldom helped by more lines, and each one slows the search.
ROOM = 16


class Variation:
    def __init__(self, style: Style, rules: Rules, random: Random, room: int = ROOM) -> None:
        self._most_lines = room
        self._style = style
        self._size = rules.core_size
        self._longest = rules.length
        self._random = random
        self._origins: dict[Warrior, tuple[Warrior, ...]] = {}

    def instruction(self) -> Instruction:
        choice, style = self._random.choice, self._style
        opcode = choice(style.opcodes)
        return Instruction(
            opcode,
            choice(style.modifiers),
            self._mode(opcode, first=True),
            self._number(),
            self._mode(opcode, first=False),
            self._number(),
        )

    def create(self) -> Warrior:
        length = min(self._random.randint(*self._style.lengths), self._longest)
        return Warrior(tuple(self.instruction() for _ in range(length)))

    def mutate(self, parent: Warrior, donors: Sequence[Warrior]) -> Warrior:
        """Make one edit, or with falling odds several."""
        origin = list(self._origins.setdefault(parent, (parent,)))
        child = self._edit(parent, donors, origin)
        while child == parent or self._random.random() < 0.35:
            child = self._edit(child, donors, origin)
        self._origins.setdefault(child, tuple(origin))
        return child

    def origin(self, warrior: Warrior) -> tuple[Warrior, ...]:
        """What a chain of `mutate` calls began with, then the donors that it took code from."""
        return self._origins.get(warrior, (warrior,))

    def tune(self, parent: Warrior) -> Warrior:
        """Change one constant. Equal constants often work together, so they may move as one."""
        random = self._random
        numbers = [number for each in parent.code for number in (each.a, each.b)]
        far = [index for index, number in enumerate(numbers) if self._is_far(number, parent)]
        chosen = random.choice(far if far and random.random() < 0.85 else range(len(numbers)))
        old = numbers[chosen]
        if random.random() < 0.5:
            new = (old + random.choice(_NUDGES)) % self._size
        else:
            new = random.randrange(self._size)
        together = chosen in far and random.random() < 0.5
        for index in [index for index in far if numbers[index] == old] if together else [chosen]:
            numbers[index] = new
        fields = zip(parent.code, numbers[::2], numbers[1::2], strict=True)
        return Warrior(tuple(each._replace(a=a, b=b) for each, a, b in fields), parent.start)

    def _edit(self, warrior: Warrior, donors: Sequence[Warrior], origin: list[Warrior]) -> Warrior:
        """Adds to `origin` the donor, if one gives code."""
        random, code = self._random, warrior.code
        places = range(len(code))
        match edit := random.choice(self._style.edits):
            case Edit.START:
                return Warrior(code, random.choice(places))
            case Edit.TUNE:
                return self.tune(warrior)
            case Edit.INSERT:
                order = sequence.insert(random, places, len(code))
                return self._arrange(warrior, order, (self.instruction(),))
            case Edit.DELETE:
                return self._arrange(warrior, sequence.delete(random, places))
            case Edit.DUPLICATE:
                return self._duplicate(warrior)
            case Edit.SWAP:
                return self._arrange(warrior, sequence.swap(random, places))
            case Edit.CROSSOVER:
                donor = random.choice(donors or [warrior])
                gift = donor.code
                order = sequence.crossover(random, places, range(len(code), len(code + gift)))
                takes_code = max(order[: self._room(warrior)]) >= len(code)
                if donors and takes_code and donor not in origin:
                    origin.append(donor)
                return self._arrange(warrior, order, gift)
            case _:
                place = random.choice(places)
                changed = self._change(code[place], edit)
                return Warrior((*code[:place], changed, *code[place + 1 :]), warrior.start)

    def _change(self, old: Instruction, edit: Edit) -> Instruction:
        random, style = self._random, self._style
        opcode, modifier, a_mode, a, b_mode, b = old
        if edit is Edit.REPLACE:
            return self.instruction()
        if edit is Edit.OPCODE:
            return Instruction(random.choice(style.opcodes), modifier, a_mode, a, b_mode, b)
        if edit is Edit.MODIFIER:
            return Instruction(opcode, random.choice(style.modifiers), a_mode, a, b_mode, b)
        first = random.random() < 0.5
        mode, number = (a_mode, a) if first else (b_mode, b)
        if edit is not Edit.NUMBER:
            mode = self._mode(opcode, first=first)
        if edit is not Edit.MODE:
            number = self._number()
        if first:
            return Instruction(opcode, modifier, mode, number, b_mode, b)
        return Instruction(opcode, modifier, a_mode, a, mode, number)

    def _duplicate(self, warrior: Warrior) -> Warrior:
        """An exact twin mostly repeats work, so a copy usually gets constants of its own."""
        code = warrior.code
        order = sequence.duplicate(self._random, range(len(code)))
        if self._random.random() < 0.3:
            return self._arrange(warrior, order)
        first = next(place for place, old in enumerate(order) if place != old)
        twins = slice(first, first + len(order) - len(code))
        gift = tuple(self._diverge(code[old], warrior) for old in order[twins])
        order[twins] = range(len(code), len(order))
        return self._arrange(warrior, order, gift)

    def _diverge(self, old: Instruction, warrior: Warrior) -> Instruction:
        a, b = (
            self._random.randrange(self._size) if self._is_far(number, warrior) else number
            for number in (old.a, old.b)
        )
        return Instruction(old.opcode, old.modifier, old.a_mode, a, old.b_mode, b)

    def _arrange(
        self, warrior: Warrior, order: list[int], gift: tuple[Instruction, ...] = ()
    ) -> Warrior:
        # Keeping offsets saves a loop; keeping numbers lets it take in or shed a line.
        relink = self._random.random() < 0.25
        return arrange(warrior, order[: self._room(warrior)], gift, self._size, relink=relink)

    def _room(self, warrior: Warrior) -> int:
        return min(max(self._most_lines, len(warrior.code)), self._longest)

    def _mode(self, opcode: Opcode, *, first: bool) -> Mode:
        jumps = opcode in _JUMPS or (first and opcode in _BRANCHES)
        return self._random.choice(self._style.jump_modes if jumps else self._style.modes)

    def _number(self) -> int:
        if self._random.random() < self._style.near:
            return self._random.choice(_NEAR) % self._size
        return self._random.randrange(self._size)

    def _is_far(self, number: int, warrior: Warrior) -> bool:
        return len(warrior.code) < number < self._size - len(warrior.code)


def arrange(
    warrior: Warrior,
    order: Sequence[int],
    gift: tuple[Instruction, ...],
    core_size: int,
    *,
    relink: bool,
) -> Warrior:
    """The instructions at `order`, which indexes the warrior's code followed by `gift`.

    With `relink`, a number that named one of the warrior's own instructions names it still, or the
    nearest of its copies.
    """
    source, own = warrior.code + gift, len(warrior.code)
    homes: dict[int, list[int]] = {}
    for place, old in enumerate(order):
        homes.setdefault(old, []).append(place)

    def follow(number: int, old: int, place: int) -> int:
        target = (old + number) % core_size
        if target >= own or target not in homes:
            return number
        if place + target - old in homes[target]:
            return number
        return (min(homes[target], key=lambda home: abs(home - place)) - place) % core_size

    code = [source[old] for old in order]
    for place, old in enumerate(order if relink else ()):
        if old < own:
            opcode, modifier, a_mode, a, b_mode, b = code[place]
            a, b = follow(a, old, place), follow(b, old, place)
            code[place] = Instruction(opcode, modifier, a_mode, a, b_mode, b)
    # A warrior that starts at its top keeps doing so, or nothing could be put before its start.
    start = homes[warrior.start][0] if warrior.start and warrior.start in homes else 0
    return Warrior(tuple(code), start)
