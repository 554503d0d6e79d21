"""New code and mutants for the hills, out of single edits and building steps.

New code is a random line or a few, with steps built around it. A plan says which steps may be
taken and in what order, so it leans towards one of the textbook families: core clears, bombers,
scanners or replicators. It fixes no constant, and any step can later be added to any warrior.
"""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from corewar.genetic.building import Builder
from corewar.genetic.draft import Draft
from corewar.genetic.styles import STYLES
from corewar.genetic.variation import Variation
from corewar.rules import Rules
from corewar.warrior import Warrior

Step = Callable[[Builder, Draft], None]
Plan = tuple[tuple[Step, float], ...]  # steps in order, each with the odds that it is taken

_B = Builder
_FREE: Plan = ((_B.loop, 0.7), (_B.pump, 0.5))
_WRITING: Plan = ((_B.arm, 0.8), (_B.sweep, 0.9), (_B.unroll, 0.6), (_B.insert, 0.3))
_SWEEPING: Plan = (*_WRITING, (_B.insert, 0.2), (_B.loop, 1), (_B.pump, 0.8))
_STRIDING: Plan = ((_B.arm, 0.7), (_B.stride, 1), (_B.insert, 0.4), (_B.loop, 1), (_B.pump, 0.7))
_SEARCHING: Plan = (*_WRITING, (_B.loop, 1), (_B.pump, 0.9), (_B.search, 1))
_SPREADING: Plan = (
    (_B.insert, 0.5),
    (_B.insert, 0.3),
    (_B.arm, 0.4),
    (_B.replicate, 1),
    (_B.move_on, 0.6),
    (_B.replicate, 0.6),
    (_B.multiply, 1),
)
_PLANS = (_FREE, _SWEEPING, _STRIDING, _SEARCHING, _SPREADING)
# For each style, the weight of each of `_PLANS`.
_TASTES: Mapping[str, tuple[int, ...]] = {
    "balanced": (2, 2, 1, 3, 3),
    "replicator": (2, 1, 0, 0, 7),
    "bomber": (3, 4, 3, 1, 0),
    "scanner": (1, 1, 1, 7, 0),
}

_SMALL_STEPS: tuple[Step, ...] = (*[_B.aim] * 4, *[_B.insert, _B.delete, _B.shift] * 2, _B.unroll)
_LARGE_STEPS: tuple[Step, ...] = (
    *[_B.arm, _B.insert, _B.boot] * 2,
    *(_B.sweep, _B.loop, _B.pump, _B.stride, _B.search, _B.unroll, _B.delete),
    *(_B.replicate, _B.move_on, _B.multiply),
)
_ROOM_TO_BUILD = 3  # lines
_TRIES = 20  # to make something that is new and fits


class Mutant(NamedTuple):
    warrior: Warrior
    donors: tuple[Warrior, ...] = ()


class Inventor:
    """All that it makes fits the rules. Only the `mates` that a method is given lend code."""

    def __init__(self, style_name: str, rules: Rules, random: Random) -> None:
        self._rules = rules
        self._random = random
        self._taste = _TASTES[style_name]
        self._variation = Variation(STYLES[style_name], rules, random)
        self._builder = Builder(rules, random, self._variation.instruction)

    def plan(self) -> Plan:
        if self._builder.cramped and self._random.random() < 0.5:
            return _FREE  # few steps fit, and a few random lines are often good already
        return self._random.choices(_PLANS, self._taste)[0]

    def create(self, plan: Plan) -> Warrior:
        """Random code, with the plan's steps built around it."""
        for _ in range(_TRIES):
            draft = self._builder.blank()
            if plan is _FREE:
                for _ in range(self._random.randint(2, 4)):
                    self._builder.insert(draft)
            for step, odds in plan:
                if self._random.random() < odds:
                    step(self._builder, draft)
            if len(draft.lines) <= self._rules.length:
                return draft.assemble(self._rules.core_size)
        return self._variation.create()

    def mutate(self, parent: Warrior, mates: Sequence[Warrior]) -> Mutant:
        """A small change, or with falling odds several."""
        draw = self._random.random()
        if draw < 0.35:
            child = self._variation.tune(parent)
        elif draw < 0.7:
            child = self._variation.mutate(parent, mates)
            return Mutant(child, tuple(e for e in self._variation.origin(child)[1:] if e in mates))
        else:
            child = self._build(parent, _SMALL_STEPS if draw < 0.93 else _LARGE_STEPS)
        while self._random.random() < 0.2:
            child = self._variation.tune(child)
        return Mutant(child)

    def rebuilder(self, parent: Warrior, mates: Sequence[Warrior]) -> Callable[[], Mutant]:
        """A maker of variants of one large change, which seldom pays until it has been tuned.

        If kinds of change competed at once, the one that changes least would always win.
        """
        random, size = self._random, self._rules.core_size
        room = self._rules.length - len(parent.code)
        partners = [each for each in mates if len(each.code) < room]
        if partners and random.random() < 0.25:
            mate = random.choice(partners)

            def join() -> Mutant:
                draft = Draft.of(parent, size)
                self._builder.join(draft, Draft.of(mate, size))
                fits = len(draft.lines) <= self._rules.length
                return Mutant(draft.assemble(size), (mate,)) if fits else Mutant(parent)

            return join
        if room >= _ROOM_TO_BUILD and random.random() < 0.7:
            step = random.choice(_LARGE_STEPS)
            return lambda: Mutant(self._build(parent, (step,)))
        places = range(len(parent.code))
        dropped = random.sample(places, min(random.randint(1, 2), len(places)))
        return lambda: Mutant(self._redraw(parent, dropped))

    def _redraw(self, parent: Warrior, dropped: Sequence[int]) -> Warrior:
        """New lines in place of some, and new values for a few constants."""
        draft = Draft.of(parent, self._rules.core_size)
        for line in [draft.lines[place] for place in dropped]:
            draft.remove(line)
        for _ in range(min(len(dropped) + 1, self._rules.length - len(draft.lines))):
            self._builder.insert(draft)
        child = draft.assemble(self._rules.core_size)
        for _ in range(3):
            child = self._variation.tune(child)
        return child

    def _build(self, parent: Warrior, steps: Sequence[Step]) -> Warrior:
        """The parent with one of the steps taken. A line or two may go to make room for it."""
        builder, rules = self._builder, self._rules
        for _ in range(_TRIES):
            draft = Draft.of(parent, rules.core_size)
            self._random.choice(steps)(builder, draft)
            resized = len(draft.lines) != len(parent.code)
            if resized and builder.runs_in_step(draft) and self._random.random() < 0.5:
                builder.multiply(draft)
            if len(draft.lines) <= rules.length + 2:
                while len(draft.lines) > rules.length:
                    builder.delete(draft)
                if (child := draft.assemble(rules.core_size)) != parent:
                    return child
        return self._variation.tune(parent)
