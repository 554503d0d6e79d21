"""Where a warrior lies on a hill's grid: what it does in its first moments, alone in the core.

The measures are the processes that it starts and the cells that it writes without running them,
each per 100 cycles. They tell the strategies apart: a scanner does little of either until it finds
something, a bomber only writes, a core clear starts a few processes and writes a lot, and a
replicator starts many and runs most of what it writes. Lines that never run count for nothing, and
filler that does run only lowers both. They cost less than one duel, so a candidate's cell, and the
score that it must beat there, are known before it fights.
"""

from typing import NamedTuple

import numpy as np

from corewar.mars.arena import Arena, Outcomes, Roster, Schedule
from corewar.rules import Rules
from corewar.warrior import Warrior

AXES = ("processes started per 100 cycles", "cells bombed per 100 cycles")

_ALONE = Schedule(np.zeros((1, 1), np.int64), np.zeros((1, 1), np.int64), np.zeros(1, np.int64))


class Opening(NamedTuple):
    measures: tuple[float, float]
    survived: bool


class Observer:
    """An empty core that one thread uses again and again."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        # Long enough for a launch to be over, and too short for a scanner to come upon itself.
        self._cycles = min(max(rules.core_size // 16, 40), rules.cycles)
        self._arena = Arena(rules, [None], evaluating=True)
        self._outcomes = Outcomes.blank(1, 1)

    def watch(self, warrior: Warrior) -> Opening:
        """Raises ValueError for a warrior that does not fit the rules."""
        arena, outcomes, cycles = self._arena, self._outcomes, self._cycles
        arena.run(Roster.of([warrior], self._rules), _ALONE, outcomes, cycles)
        spawned = int(outcomes.counts[0, 0])
        arena.queued[warrior.start] = 1  # it is run, though no instruction queued it
        bombed = int(np.count_nonzero(arena.touched > arena.queued))
        survived = int(outcomes.lifetimes[0, 0]) == cycles
        return Opening((100 * spawned / cycles, 100 * bombed / cycles), survived)


def measure(warrior: Warrior, rules: Rules) -> tuple[float, float]:
    """In the order of `AXES`. Raises ValueError for a warrior that does not fit the rules."""
    return Observer(rules).watch(warrior).measures
