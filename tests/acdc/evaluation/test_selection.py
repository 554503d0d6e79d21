import pytest
from hypothesis import given
from hypothesis import strategies as st

from acdc import skills
from acdc.evaluation.weights import assemble_task_force
from acdc.models import UnavailableError

ROWS = {"A": "111100", "B": "111000", "C": "100011", "D": "011010", "E": "000001"}


def table_of(rows):
    return {
        model: {str(task): mark == "1" for task, mark in enumerate(row) if mark != "?"}
        for model, row in rows.items()
    }


def covered(table, models):
    return {task for model in models for task in skills.solved_tasks(table[model])}


def test_greedy_coverage_of_the_worked_example():
    table = table_of(ROWS)
    assert skills.task_force(table, 3) == ["A", "C", "B"]
    assert len(covered(table, "ACB")) == 6
    assert skills.task_force(table, 2, first=["D"]) == ["D", "A"]
    assert len(covered(table, "DA")) == 5


def test_top_fitness_takes_no_notice_of_overlap():
    assert skills.task_force(table_of(ROWS), 2, "fitness") == ["A", "B"]


def test_a_random_task_force_depends_on_its_seed_alone():
    table, flipped = table_of(ROWS), table_of({m: row[::-1] for m, row in reversed(ROWS.items())})
    draws = [skills.task_force(table, 2, "random", seed=seed) for seed in range(40)]
    assert draws == [skills.task_force(flipped, 2, "random", seed=seed) for seed in range(40)]
    assert {draw[0] for draw in draws} == set(ROWS)


def test_unknown_is_not_failed():
    table = table_of({"A": "1100", "B": "11??"})
    assert skills.task_force(table, 1, "fitness") == ["B"]


@given(
    st.dictionaries(st.sampled_from("ABCDEFG"), st.text("01?", min_size=5, max_size=5), min_size=1),
    st.integers(1, 8),
    st.sampled_from(["coverage", "fitness", "random"]),
)
def test_losing_a_member_keeps_those_before_it(rows, size, method):
    table = table_of(rows)
    chosen = skills.task_force(table, size, method)
    assert len(set(chosen)) == len(chosen) == min(size, len(table))
    for place, lost in enumerate(chosen):
        rest = {model: row for model, row in table.items() if model != lost}
        assert skills.task_force(rest, size, method)[:place] == chosen[:place]


@pytest.mark.anyio
async def test_a_member_that_cannot_be_had_gives_way_to_the_next_best():
    asked = []

    async def get(model):
        asked.append(model)
        if model == "C":
            raise UnavailableError("gone")

    members = await assemble_task_force(
        table_of(ROWS), lambda table: skills.task_force(table, 3), get
    )
    assert (members, asked) == (["A", "D", "E"], ["A", "C", "D", "E"])
