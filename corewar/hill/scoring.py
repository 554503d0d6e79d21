"""A hill's score: 3 points for a win and 1 for a tie, per 100 duels against fixed opponents.

Every candidate plays the same list of duels, which depends only on the opponents, the rules and a
seed. Peers therefore agree on a score to the last bit. Positions are not drawn from the candidate's
hash, because then every edit of a dead field would buy a new lottery ticket, and the champion would
be the luckiest of many equals. Instead each opponent is met at positions of its own, spread evenly
over the core, so that there are far too many to fit.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from corewar.hill.duels import Duels, stages
from corewar.mars import Opponents
from corewar.mars.arena import Numbers
from corewar.rules import Rules
from corewar.warrior import Warrior

_FIRST_STAGE = 16  # duels
# One duel's points have a standard deviation of at most 1.5. With this many of them as a margin,
# a stage drops fewer than one in a hundred of the candidates that would just reach the bar.
_MARGIN = 2.5 * 1.5
_REMEMBERED = 256  # results: several times the elites of a grid


class Hill:
    """Safe to share between threads. Methods raise ValueError for a warrior that does not fit.

    Every opponent is met equally often: as many times as fit in `duels`, but at least once, and at
    most once for each position and first mover, which makes the score exact.
    """

    def __init__(self, opponents: Sequence[Warrior], rules: Rules, duels: int, seed: int) -> None:
        if not opponents:
            raise ValueError("a hill needs at least one opponent")
        if duels < 1:
            raise ValueError(f"duels is {duels}; it must be at least 1")
        self.rules = rules
        self.duels = Duels.spread(Opponents(opponents, rules), duels, seed)
        self.rounds = len(self.duels) // len(opponents)
        self._records = lru_cache(_REMEMBERED)(lambda _: _Record())

    def score(self, warrior: Warrior) -> float:
        """From 0 to 300."""
        return 100 * int(self.points(warrior).sum()) / len(self.duels)

    def staged_score(self, warrior: Warrior, bar: float) -> float | None:
        """The `score`, or None as soon as the first duels show that it will not reach `bar`."""
        total = 0
        for begin, end in stages(_FIRST_STAGE, len(self.duels)):
            total += int(self._recall(warrior, end)[begin:].sum())
            if end < len(self.duels) and total + _MARGIN * math.sqrt(end) < bar * end / 100:
                return None
        return 100 * total / len(self.duels)

    def scores_by_opponent(self, warrior: Warrior) -> list[float]:
        totals = np.bincount(self.duels.which, self.points(warrior))
        return [100 * total / self.rounds for total in totals.tolist()]

    def points(self, warrior: Warrior) -> Numbers:
        """What each duel of the list gives the warrior."""
        return self._recall(warrior, len(self.duels))

    def remember(self, warrior: Warrior, points: Numbers) -> None:
        """Spare `points` the work, where `duels.play` has been through the whole list already."""
        self._records(warrior).points = points

    def _recall(self, warrior: Warrior, end: int) -> Numbers:
        record = self._records(warrior)
        known = record.points
        if len(known) < end:
            more = self.duels.play(warrior, len(known), end)
            known = record.points = np.concatenate([known, more])
        return known[:end]


class _Record:
    """The points of a warrior's first duels, as far as they have been played."""

    points: Numbers = np.zeros(0, np.int64)
