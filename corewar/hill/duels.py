"""A list of duels that any candidate can play, whole or in stages."""

import hashlib
from collections.abc import Iterator

import numpy as np

from corewar.mars import Opponents
from corewar.mars.arena import Numbers
from corewar.warrior import Warrior


class Duels:
    """The list is a ring: a stretch of it may run past its end, once."""

    def __init__(self, opponents: Opponents, table: Numbers) -> None:
        """The table's rows are each duel's opponent, position and first mover."""
        self._opponents = opponents
        self.which: Numbers = table[0]
        self._ring = np.tile(table, 2)

    @staticmethod
    def spread(opponents: Opponents, duels: int, seed: int) -> "Duels":
        """As many rounds against all the opponents as fit in `duels`, and at least one.

        An opponent's starts (a position and a first mover) are one from each of as many equal
        strata as there are rounds, so none comes twice. Changing this changes every score, and so
        needs a new engine version.
        """
        rules, count = opponents.rules, len(opponents)
        starts = 2 * (rules.core_size - 2 * rules.distance + 1)
        rounds = min(max(duels // count, 1), starts)
        # NumPy's own generators may change between its releases.
        noise = hashlib.shake_128(f"hill/{seed}".encode()).digest(3 * 4 * rounds * count)
        jitter, strata, turns = np.frombuffer(noise, "<u4").astype(np.int64).reshape(3, rounds, -1)
        stratum = np.argsort(strata, axis=0, kind="stable")
        lowest, beyond = stratum * starts // rounds, (stratum + 1) * starts // rounds
        which = np.argsort(turns, axis=1, kind="stable")
        start = np.take_along_axis(lowest + jitter % (beyond - lowest), which, axis=1).ravel()
        return Duels(opponents, np.stack([which.ravel(), rules.distance + start // 2, start % 2]))

    def __len__(self) -> int:
        return len(self.which)

    def part(self, begin: int, end: int) -> "Duels":
        return Duels(self._opponents, self._ring[:, begin:end])

    def play(self, warrior: Warrior, begin: int, end: int) -> Numbers:
        """The warrior's points in each duel of a stretch."""
        ring, stretch = self._ring, slice(begin, end)
        return self._opponents.duel(warrior, ring[0, stretch], ring[1, stretch], ring[2, stretch])


def stages(first: int, duels: int) -> Iterator[tuple[int, int]]:
    """The beginning and end of each stage. Each doubles the duels played."""
    begin, end = 0, first
    while begin < duels:
        yield begin, min(end, duels)
        begin, end = end, 2 * end
