"""Dominated Novelty Search (arXiv 2502.00593) with AC/DC's difficulty weights (arXiv 2604.14969).

A candidate is worth keeping when it solves hard tasks that its nearest fitter rivals fail.

Each candidate has a result per task: solved, failed or None. An unknown result is neither of the
others: it counts towards no fitness, weight or distance.

AC/DC's released code lets the order of the candidates settle ties. Here their ids do, so that
every node ranks the same candidates alike.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Skills = Mapping[str, Sequence[bool | None]]
Weights = Literal["difficulty", "unit"]
Distance = Literal["directed", "relative", "hamming"]

LEADER_SCORE = 999.0  # distances end at 100
_DIGITS = 9  # scores that differ only by the order of a sum are ties


def fitness(skills: Sequence[bool | None]) -> float:
    """The share of the tasks with a known result that were solved."""
    known = [solved for solved in skills if solved is not None]
    return sum(known) / len(known) if known else 0.0


def dominated_novelty(
    skills: Skills,
    neighbours: int = 3,
    weights: Weights = "difficulty",
    distance: Distance = "directed",
) -> dict[str, float]:
    """Each candidate's mean distance to its nearest rivals, the others that are at least as fit.

    One leader, the fittest with the lowest id, has no rivals and gets `LEADER_SCORE`.
    """
    if not skills:
        return {}
    ids = sorted(skills)
    fitnesses = np.array([fitness(skills[name]) for name in ids])
    matrix = np.array([skills[name] for name in ids], dtype=np.float64)
    distances = _distances(matrix, weights, distance)
    leader = int(fitnesses.argmax())

    scores = {}
    for row, name in enumerate(ids):
        rivals = fitnesses >= fitnesses[row]
        rivals[row] = False
        nearest = np.sort(distances[row, rivals])[:neighbours]
        scores[name] = LEADER_SCORE if row == leader else round(float(nearest.mean()), _DIGITS)
    return scores


def survivors(scores: Mapping[str, float], size: int) -> list[str]:
    """The `size` highest scorers, best first; equal scores go to the lowest id."""
    return sorted(scores, key=lambda name: (-scores[name], name))[:size]


def _distances(
    matrix: NDArray[np.float64], weights: Weights, distance: Distance
) -> NDArray[np.float64]:
    """From each row to each row, as a percentage of the weight that could count."""
    solved = (matrix == 1).astype(np.float64)
    failed = (matrix == 0).astype(np.float64)
    attempts = (solved + failed).sum(axis=0)
    counted = failed.sum(axis=0) if weights == "difficulty" else attempts
    weight = counted / np.maximum(attempts, 1)

    apart = (solved * weight) @ failed.T
    if distance == "hamming":
        apart = apart + apart.T
    whole = failed @ weight if distance == "relative" else np.full(len(matrix), weight.sum())
    percent: NDArray[np.float64] = 100 * apart / np.where(whole > 0, whole, 1)
    return percent
