"""How varied tasks are: as one number, as a map, and as a few groups by what they measure."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from acdc.scientist.similarity import wording_of
from acdc.tasks import Task

Matrix = NDArray[np.float32]

_PERPLEXITY = 30
_STEPS, _EARLY_STEPS = 300, 100
_BISECTIONS = 20
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
OTHER = "other"
_FILLERS = frozenset(
    {"abilities", "ability", "about", "apply", "basic", "capability", "from", "given", "into"}
    | {"model", "simple", "skill", "skills", "task", "tasks", "that", "their", "using", "with"}
)


def diversity(tasks: Sequence[Task]) -> float:
    return vendi_score(wording_of(tasks))


def vendi_score(vectors: Matrix) -> float:
    """The effective number of distinct unit rows, under cosine similarity (arXiv 2210.02410)."""
    count, dimensions = vectors.shape
    if not count:
        return 0.0
    # Both products have the same eigenvalues, zeros aside.
    gram = vectors @ vectors.T if count <= dimensions else vectors.T @ vectors
    shares = np.linalg.eigvalsh(gram.astype(np.float64) / count)
    shares = shares[shares > 1e-7]
    return float(np.exp(-(shares * np.log(shares)).sum()))


def map_of(vectors: Matrix) -> Matrix:
    """Exact t-SNE of unit rows, into the square from -1 to 1. The same rows give the same map.

    It follows van der Maaten and Hinton (JMLR 9, 2008), and starts from the principal components,
    so a few new rows leave the picture much as it was. Time grows with the square of the rows.
    """
    count = len(vectors)
    if count < 2:
        return np.zeros((count, 2), np.float32)
    cosines = vectors @ vectors.T
    affinities = _affinities(1 - cosines)
    points = 1e-4 * _first_guess(cosines)
    velocity, rate = np.zeros_like(points), max(count / 12, 2)
    for step in range(_STEPS):
        exaggeration, momentum = (4, 0.5) if step < _EARLY_STEPS else (1, 0.8)
        squares = (points**2).sum(axis=1)
        nearness = 1 / np.maximum(1 + squares + squares[:, None] - 2 * points @ points.T, 1)
        np.fill_diagonal(nearness, 0)
        pull = (exaggeration * affinities - nearness / nearness.sum()) * nearness
        gradient = 4 * (pull.sum(axis=1, keepdims=True) * points - pull @ points)
        velocity = momentum * velocity - rate * gradient
        points += velocity
    return _fitted(_unstacked(_fitted(points)))


def _fitted(points: Matrix) -> Matrix:
    centred = points - (points.max(axis=0) + points.min(axis=0)) / 2
    fitted: Matrix = centred / max(np.abs(centred).max(), 1e-12)
    return fitted


def _unstacked(points: Matrix) -> Matrix:
    """Tasks that differ only in their numbers fall on one spot, so they are fanned out."""
    spacing = min(0.026, 0.45 / len(points) ** 0.5)
    spots = np.zeros(len(points), int)
    moved = points.copy()
    for index, point in enumerate(points):
        spot = int((np.linalg.norm(points - point, axis=1) < spacing).argmax())
        turn = spots[spot]
        spots[spot] += 1
        direction = np.array([np.cos(turn * _GOLDEN_ANGLE), np.sin(turn * _GOLDEN_ANGLE)])
        moved[index] = points[spot] + spacing * (turn + 0.5) ** 0.5 * direction
    return moved


def _affinities(distances: Matrix) -> Matrix:
    """Each row's neighbours get the width at which their entropy matches the perplexity."""
    count = len(distances)
    entropy = np.log(min(_PERPLEXITY, max(count / 4, 1.5)))
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(axis=1, keepdims=True)
    np.fill_diagonal(distances, 0)
    low, high = np.zeros((count, 1), np.float32), np.full((count, 1), 60, np.float32)
    for _ in range(_BISECTIONS):
        sharpness = (low + high) / 2
        weights = np.exp(-sharpness * distances)
        np.fill_diagonal(weights, 0)
        total = weights.sum(axis=1, keepdims=True)
        mean = (weights * distances).sum(axis=1, keepdims=True) / total
        is_wide = np.log(total) + sharpness * mean > entropy
        low, high = np.where(is_wide, sharpness, low), np.where(is_wide, high, sharpness)
    shares = weights / total
    # The floor keeps products clear of subnormal numbers, which are slow.
    joint: Matrix = np.maximum((shares + shares.T) / (2 * count), 1e-12)
    return joint


def _first_guess(cosines: Matrix) -> Matrix:
    centred = cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean()
    components = np.linalg.eigh(centred)[1][:, -2:] * len(cosines) ** 0.5
    components *= np.where((components**3).sum(axis=0) < 0, -1, 1)  # their signs are arbitrary
    noise = np.random.default_rng(0).normal(0, 0.1, components.shape)
    guess: Matrix = (components + noise).astype(np.float32)
    return guess


def group_by_capability(capabilities: Mapping[str, str], limit: int) -> dict[str, list[str]]:
    """Up to `limit` named groups, the largest first, and then `OTHER` if any task is left.

    A group shares a whole capability or, as an LLM seldom repeats itself, one word of it. A word
    must gather more than twice as many tasks to be preferred.
    """
    phrases, words = defaultdict(set), defaultdict(set)
    for task, capability in capabilities.items():
        phrase = " ".join(capability.casefold().split())
        phrases[phrase].add(task)
        for word in set(re.findall(r"[^\W\d_]{4,}", phrase)) - _FILLERS:
            words[word].add(task)
    candidates = [
        (weight, name, tasks)
        for weight, found in ((2, phrases), (1, words))
        for name, tasks in sorted(found.items())
        if name not in ("", OTHER)
    ]
    groups: dict[str, list[str]] = {}
    left = set(capabilities)
    while candidates and len(groups) < limit:
        _, name, tasks = max(candidates, key=lambda each: each[0] * len(each[2] & left))
        groups[name] = sorted(tasks & left)
        left -= tasks
        candidates = [each for each in candidates if each[1] != name and each[2] & left]
    groups = dict(sorted(groups.items(), key=lambda group: -len(group[1])))
    return groups | ({OTHER: sorted(left)} if left else {})
