"""Whether a mutant beats a known warrior, found out in as few duels as possible.

Nearly all mutants are worse, and there are always more. So the test is hasty on purpose: it drops a
mutant as soon as it falls a few points behind what the holder usually earns against the same
opponents. That loses some small gains, but finds more gains for each duel than a careful test. A
mutant wins only by playing the whole list and earning more, so haste never admits a worse one.
"""

from typing import NamedTuple

import numpy as np

from corewar.hill.duels import Duels, stages
from corewar.mars.arena import Numbers
from corewar.warrior import Warrior

_FIRST_STAGE = 8  # duels
_SLACK = 5  # points
_ALIKE = 32  # a mutant that ends this many duels just as the holder did is taken to be no different


class Verdict(NamedTuple):
    played: int
    points: Numbers | None  # in each duel of the list, if the challenger won


class Holder:
    """A warrior to beat, and its points in each of the duels."""

    def __init__(self, warrior: Warrior, duels: Duels, points: Numbers) -> None:
        self.warrior = warrior
        self.total = int(points.sum())
        self._duels = duels
        self._points = np.tile(points, 2)
        which = duels.which
        usual = np.bincount(which, points)[which] / np.bincount(which)[which]
        self._usual_so_far = np.concatenate([[0], np.cumsum(np.tile(usual, 2))])

    def challenge(self, warrior: Warrior, offset: int) -> Verdict:
        """The duels begin at `offset`. If that varies, no few of them decide every challenge."""
        parts, total, alike = [], 0, True
        for begin, end in stages(_FIRST_STAGE, len(self._duels)):
            low, high = offset + begin, offset + end
            parts.append(points := self._duels.play(warrior, low, high))
            total += sum(points.tolist())
            alike = alike and points.tobytes() == self._points[low:high].tobytes()
            behind = self._usual_so_far[high] - self._usual_so_far[offset] - total
            if behind > _SLACK or (alike and end >= _ALIKE):
                return Verdict(end, None)
        won = total > self.total
        return Verdict(len(self._duels), np.roll(np.concatenate(parts), offset) if won else None)
