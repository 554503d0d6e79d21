"""The map from measures to cells."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Grid:
    """Each axis has inner edges only, so no measure falls outside. An edge opens its bin."""

    edges: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        for axis in self.edges:
            if not all(map(math.isfinite, axis)) or any(a >= b for a, b in pairwise(axis)):
                raise ValueError(f"edges must be finite and rising, unlike {list(axis)}")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) + 1 for axis in self.edges)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def cell(self, measures: Sequence[float]) -> int:
        """Cells are numbered from 0, the last axis changing fastest."""
        cell = 0
        for axis, measure in zip(self.edges, measures, strict=True):
            cell = cell * (len(axis) + 1) + bisect_right(axis, measure)
        return cell

    def neighbours(self, cell: int) -> list[int]:
        """The cells one step away along one axis."""
        here = self.coordinates(cell)
        return [
            self.number((*here[:axis], index, *here[axis + 1 :]))
            for axis, bins in enumerate(self.shape)
            for index in (here[axis] - 1, here[axis] + 1)
            if 0 <= index < bins
        ]

    def ranges(self, cell: int) -> list[tuple[float, float]]:
        """On each axis, the least measure of the cell and the least that lies past it."""
        bounds = ((-math.inf, *axis, math.inf) for axis in self.edges)
        places = zip(bounds, self.coordinates(cell), strict=True)
        return [(each[index], each[index + 1]) for each, index in places]

    def number(self, coordinates: Sequence[int]) -> int:
        """The cell at these coordinates."""
        return sum(index * math.prod(self.shape[n + 1 :]) for n, index in enumerate(coordinates))

    def coordinates(self, cell: int) -> tuple[int, ...]:
        coordinates = []
        for bins in reversed(self.shape):
            cell, index = divmod(cell, bins)
            coordinates.append(index)
        return tuple(reversed(coordinates))
