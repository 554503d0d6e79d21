"""The two figures of a quality-diversity search."""

import math
from collections.abc import Iterable, Sized

from qd.archive import Elite, Solution


def qd_score(elites: Iterable[Elite[Solution]]) -> float:
    """The sum of the fitnesses, rounded once, so that their order changes no bit."""
    return math.fsum(elite.fitness for elite in elites)


def coverage(elites: Sized, cells: int) -> float:
    return len(elites) / cells if cells else 0.0
