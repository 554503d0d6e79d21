from random import Random

import numpy as np
import pytest

from acdc.diversity import diversity, group_by_capability, map_of, vendi_score
from acdc.scientist.similarity import wording_vectors
from acdc.scientist.templates import TEMPLATES
from tests.acdc.simulation import sum_task

AXES = np.eye(4, dtype=np.float32)


@pytest.mark.parametrize(
    ("rows", "score"),
    [
        (AXES[[]], 0),
        (AXES[[0, 0, 0]], 1),
        (AXES, 4),
        (AXES[[0, 1, 2] * 5], 3),  # more rows than dimensions
        # Eigenvalues 1/2, 1/4 and 1/4 have an entropy of 1.5 bits.
        (AXES[[0, 0, 1, 2]], 2**1.5),
        # A cosine of 0.6 gives eigenvalues 0.8 and 0.2.
        (np.array([[1, 0], [0.6, 0.8]], np.float32), 0.8**-0.8 * 0.2**-0.2),
    ],
)
def test_vendi_scores_worked_by_hand(rows, score):
    assert vendi_score(rows) == pytest.approx(score)


def test_new_numbers_add_no_diversity_and_new_words_do():
    sums = [sum_task(n) for n in range(5)]
    assert diversity(sums) == pytest.approx(1, abs=1e-4)
    assert diversity([sums[0], sum_task(0, instruction="Name a river.")]) == pytest.approx(2)


def test_the_map_puts_a_task_beside_one_of_its_kind_and_hides_none():
    kinds = list(TEMPLATES)[:8] * 15
    texts = [TEMPLATES[kind].make(Random(n), 1)[0] for n, kind in enumerate(kinds)]
    points = map_of(wording_vectors(texts))
    distances = np.linalg.norm(points - points[:, None], axis=2) + 9 * np.eye(len(points))
    assert np.mean(np.array(kinds)[distances.argmin(axis=1)] == kinds) > 0.95
    assert distances.min() > 0.002
    assert np.array_equal(points, map_of(wording_vectors(texts)))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 40])
def test_a_map_of_equal_tasks_stays_in_its_square(count):
    points = map_of(wording_vectors([""] * count))
    assert points.shape == (count, 2) and (np.abs(points) <= 1).all()


def test_capabilities_are_grouped_whole_or_else_by_a_word():
    texts = ["Word problems", "word  problems", "logic problems", "", "other"]
    texts += ["spatial reasoning", "Causal reasoning skills", "ability in legal reasoning"]
    capabilities = {str(n): text for n, text in enumerate(texts)}
    assert group_by_capability(capabilities, limit=2) == {
        "reasoning": ["5", "6", "7"],
        "word problems": ["0", "1"],
        "other": ["2", "3", "4"],
    }
    assert group_by_capability({}, limit=2) == {}
