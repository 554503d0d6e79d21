"""The two figures of a quality-diversity search."""

import math
from collections.abc import Iterable, Sized
from typing import Any

from qd.archive import Elite


def qd_score(elites: Iterable[Elite[Any]]) -> float:
    """The sum of the fitnesses, rounded once, so that their order changes no bit."""
    return math.fsum(elite.fitness for elite in elites)


def coverage(elites: Sized, cells: int) -> float:
    return len(elites) / cells if cells else 0.0
