"""A beam search for warriors that do well alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from corewar.genetic.solo import Census, Solo
from corewar.rules import Rules
from corewar.warrior import Warrior

_WIDTH = 12
# Among a generation's parents. The best first step often leads nowhere, so the start stays in play.
_STARTS_KEPT = 4
_CHECKPOINTS = (1, 4, 12)  # in sixteenths of as many cycles as the core has cells
_TOLL = 3  # the percentage of its merit that each instruction costs a warrior
_GENERATION = 200
# Making and counting one warrior in Python takes about as long as this many simulated cycles.
_TRIAL_WORK = 4000
_INSTRUCTION_WORK = 100
_LAG = 3  # how many times below the beam's last a warrior may be, and still go on
_FLOOR = 5  # added to each count, so that going from 0 to 1 is not everything


@dataclass(frozen=True)
class Merit:
    """A product of counts, each raised to the power given here."""

    copies: int  # counted at the first checkpoint
    census: Census  # counted at every checkpoint


class _Entry(NamedTuple):
    merits: tuple[float, ...]  # the product so far, at each checkpoint
    warrior: Warrior


def climb(
    starts: list[Warrior],
    vary: Callable[[Warrior], Warrior],
    merit: Merit,
    rules: Rules,
    random: Random,
    work: int,
) -> list[Warrior]:
    """The best few of `starts` and their descendants, best first. None of them dies early."""
    beam = _Beam(merit, rules)
    for warrior in starts:
        beam.offer(warrior)
    while beam.work < work:
        parents = [*beam.best(), *random.choices(starts, k=_STARTS_KEPT)]
        for _ in range(_GENERATION):
            if beam.work < work:
                beam.offer(vary(random.choice(parents)))
    return beam.best()


class _Beam:
    def __init__(self, merit: Merit, rules: Rules) -> None:
        self._merit = merit
        self._solo = Solo(rules)
        horizon = min(rules.core_size, rules.cycles)
        self._checkpoints = sorted({max(1, horizon * part // 16) for part in _CHECKPOINTS})
        self._entries: list[_Entry] = []
        self._shortest: dict[Census, int] = {}
        self.work = 0

    def best(self) -> list[Warrior]:
        return [entry.warrior for entry in self._entries]

    def offer(self, warrior: Warrior) -> None:
        """Most warriors are dropped at the first checkpoint: dead, nothing new, or far behind."""
        length = len(warrior.code)
        # Whole numbers until the one division, so that every machine ranks alike.
        product, scale = (100 - _TOLL) ** length, 100**length
        merits: list[float] = []
        self.work += _TRIAL_WORK + _INSTRUCTION_WORK * length
        for stage, cycles in enumerate(self._checkpoints):
            lifetime = self._solo.run(warrior, cycles)
            self.work += lifetime
            if lifetime < cycles:
                return
            census = self._solo.census()
            if stage == 0 and not self._is_news(census, length):
                return
            if stage == 0 and self._merit.copies:
                product *= (_FLOOR + self._solo.copies()) ** self._merit.copies
            powers = zip(census, self._merit.census, strict=True)
            product *= math.prod((_FLOOR + count) ** power for count, power in powers)
            merits.append(product / scale)
            if len(self._entries) == _WIDTH and _LAG * merits[-1] < self._entries[-1].merits[stage]:
                return
        entries = [*self._entries, _Entry(tuple(merits), warrior)]
        self._entries = sorted(entries, key=lambda entry: -entry.merits[-1])[:_WIDTH]

    def _is_news(self, census: Census, length: int) -> bool:
        """Whether no warrior this short has had these counts. It keeps twins out of the beam."""
        if self._shortest.get(census, length + 1) <= length:
            return False
        self._shortest[census] = length
        return True
