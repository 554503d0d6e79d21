"""MAP-Elites (arXiv 1504.04909), the cell-wise merge of many archives, and their two figures."""

import math
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from enum import StrEnum
from random import Random
from typing import Any, Generic, TypeVar

Solution = TypeVar("Solution")


@dataclass(frozen=True)
class Elite(Generic[Solution]):
    cell: int
    fitness: float
    id: str
    solution: Solution
    author: str = ""

    @property
    def rank(self) -> tuple[float, str, str]:
        """Sorts the fittest first, and equals the same way on every node."""
        return -self.fitness, self.id, self.author


class Insertion(StrEnum):
    NEW_CELL = "new cell"
    IMPROVED = "improved"
    NO_BETTER = "no better"


class Archive(Generic[Solution]):
    """One elite a cell. Starting elites that collide are merged."""

    def __init__(self, elites: Iterable[Elite[Solution]] = ()) -> None:
        self._elites = merge(elites)

    def __len__(self) -> int:
        return len(self._elites)

    def __iter__(self) -> Iterator[Elite[Solution]]:
        return (self._elites[cell] for cell in sorted(self._elites))

    def __contains__(self, cell: int) -> bool:
        return cell in self._elites

    def get(self, cell: int) -> Elite[Solution] | None:
        return self._elites.get(cell)

    def judge(self, candidate: Elite[Any]) -> Insertion:
        """What `add` would do. The incumbent keeps its cell on a tie."""
        incumbent = self._elites.get(candidate.cell)
        if incumbent is None:
            return Insertion.NEW_CELL
        return Insertion.IMPROVED if candidate.fitness > incumbent.fitness else Insertion.NO_BETTER

    def add(self, candidate: Elite[Solution]) -> Insertion:
        insertion = self.judge(candidate)
        if insertion is not Insertion.NO_BETTER:
            self._elites[candidate.cell] = candidate
        return insertion

    def sample(self, random: Random) -> Elite[Solution]:
        return random.choice(list(self))

    def best(self) -> Elite[Solution]:
        return min(self, key=lambda elite: elite.rank)


def merge(elites: Iterable[Elite[Solution]]) -> dict[int, Elite[Solution]]:
    """The fittest in each cell, whatever the order or repetition of `elites`."""
    merged: dict[int, Elite[Solution]] = {}
    for elite in elites:
        if elite.cell not in merged or elite.rank < merged[elite.cell].rank:
            merged[elite.cell] = elite
    return dict(sorted(merged.items()))


@dataclass(frozen=True)
class Figures:
    qd_score: float
    coverage: float


def qd_score(elites: Iterable[Elite[Any]]) -> float:
    """The sum of the fitnesses, rounded once, so that their order changes no bit."""
    return math.fsum(elite.fitness for elite in elites)


def coverage(elites: Sized, cells: int) -> float:
    return len(elites) / cells if cells else 0.0
