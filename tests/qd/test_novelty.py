import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd.novelty import LEADER_SCORE, dominated_novelty, fitness, survivors


def skills(**rows):
    return {
        name: [{"1": True, "0": False, "?": None}[c] for c in row] for name, row in rows.items()
    }


EXAMPLE = skills(A="111100", B="111000", C="100011", D="011010", E="000001")

matrices = st.integers(0, 8).flatmap(
    lambda tasks: st.dictionaries(
        st.text("abcdef", min_size=1, max_size=2),
        st.lists(st.sampled_from([True, False, None]), min_size=tasks, max_size=tasks),
        min_size=1,
        max_size=7,
    )
)
options = st.fixed_dictionaries(
    {
        "neighbours": st.integers(1, 4),
        "weights": st.sampled_from(["difficulty", "unit"]),
        "distance": st.sampled_from(["directed", "relative", "hamming"]),
    }
)


def test_worked_example():
    scores = dominated_novelty(EXAMPLE, neighbours=2)
    assert scores == {"A": 999, "B": 6.25, "C": 34.375, "D": 18.75, "E": 9.375}


def test_a_weak_specialist_outlasts_a_redundant_generalist():
    assert survivors(dominated_novelty(EXAMPLE, neighbours=2), 4) == ["A", "C", "D", "E"]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        # Only the second task is one that B solves and A fails. It weighs 0.5 of 2.0.
        ({}, 100 * 0.5 / 2),
        ({"weights": "unit"}, 100 * 1 / 5),
        ({"distance": "relative"}, 100 * 0.5 / 0.5),
        ({"distance": "hamming"}, 100.0),
    ],
)
def test_weights_and_distances(choice, expected):
    assert dominated_novelty(skills(A="10111", B="11000"), **choice)["B"] == expected


def test_joint_leaders_yield_to_the_lowest_id():
    assert dominated_novelty(skills(b="10", a="01")) == {"a": LEADER_SCORE, "b": 50}


def test_unknown_is_not_failed():
    assert fitness([True, None, False]) == 0.5
    assert fitness([None]) == 0
    assert dominated_novelty(skills(A="11?", B="001"))["B"] == 0
    assert dominated_novelty(skills(A="110", B="001"))["B"] > 0


def test_nothing_to_tell_apart():
    assert dominated_novelty({}) == {}
    assert dominated_novelty(skills(A="", B="")) == {"A": LEADER_SCORE, "B": 0}
    assert dominated_novelty(skills(A="11", B="11")) == {"A": LEADER_SCORE, "B": 0}


@given(matrices, options, st.randoms())
def test_order_of_candidates_and_tasks_changes_nothing(matrix, choice, random):
    names, columns = list(matrix), list(range(len(next(iter(matrix.values())))))
    random.shuffle(names)
    random.shuffle(columns)
    shuffled = {name: [matrix[name][column] for column in columns] for name in names}
    assert dominated_novelty(shuffled, **choice) == dominated_novelty(matrix, **choice)


@given(matrices, options)
def test_a_task_that_nobody_tried_changes_nothing(matrix, choice):
    wider = {name: [*row, None] for name, row in matrix.items()}
    assert dominated_novelty(wider, **choice) == dominated_novelty(matrix, **choice)


@given(matrices, options)
def test_the_fittest_always_survives(matrix, choice):
    scores = dominated_novelty(matrix, **choice)
    [leader] = survivors(scores, 1)
    assert fitness(matrix[leader]) == max(map(fitness, matrix.values()))
    assert all(0 <= score <= 100 for name, score in scores.items() if name != leader)
