"""Whether a mutant beats a known warrior, found out in as few duels as possible.

Nearly all mutants are worse, and there are always more. So the test is hasty on purpose: it drops a
mutant as soon as it falls a few points behind what the holder usually earns against the same
opponents. That loses some small gains, but finds more gains for each duel than a careful test. A
mutant wins only by playing the whole list and earning more, so haste never admits a worse one.
"""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from corewar.hill.duels import Duels, stages
from corewar.mars.arena import Numbers
from corewar.warrior import Warrior

_FIRST_STAGE = 8  # duels
_SLACK = 5  # points
_PAIRED = 32  # from this many duels on, the two are also compared duel by duel
_DEVIATIONS = 1.0  # by which the mutant may be behind in that comparison


class Verdict(NamedTuple):
    played: int
    winner: "Holder | None"  # the challenger, if it won


class Holder:
    """A warrior to beat, and its points in each of the duels."""

    def __init__(self, warrior: Warrior, duels: Duels, points: Numbers) -> None:
        self.warrior = warrior
        self.total = int(points.sum())
        self._duels = duels
        self.points = points
        self._ring = np.tile(points, 2)
        which = duels.which
        usual = np.bincount(which, points)[which] / np.bincount(which)[which]
        self._usual_so_far = np.concatenate([[0], np.cumsum(np.tile(usual, 2))])

    def challenge(self, warrior: Warrior, random: Random) -> Verdict:
        """It begins at a random place in the list, so that no few duels decide every challenge."""
        duels, offset = self._duels, random.randrange(len(self._duels))
        parts, total = [], 0
        for begin, end in stages(_FIRST_STAGE, len(duels)):
            low, high = offset + begin, offset + end
            parts.append(points := duels.play(warrior, low, high))
            total += sum(points.tolist())
            if self._usual_so_far[high] - self._usual_so_far[offset] - total > _SLACK:
                return Verdict(end, None)
            if _PAIRED <= end < len(duels):
                # A near twin ends most duels as the holder did, and the few others tell.
                gains = np.concatenate(parts) - self._ring[offset:high]
                if int(gains.sum()) <= -_DEVIATIONS * math.sqrt(gains @ gains):
                    return Verdict(end, None)
        if total <= self.total:
            return Verdict(len(duels), None)
        return Verdict(len(duels), Holder(warrior, duels, np.roll(np.concatenate(parts), offset)))
