from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from acdc import skills
from acdc.evaluation.teams import History, spread
from acdc.records import Pedigree
from acdc.reported import Reported
from acdc.tasks import Provenance
from tests.acdc.simulation import sum_task

ROWS = {"seed": "00001", "a": "11000", "b": "00110", "c": "10111", "d": "01000"}
BORN = {"a": 1, "b": 1, "c": 4, "d": 6}


def history_of(written, task_force, first=()):
    tasks = {
        str(n): sum_task(n, provenance=Provenance(generation=g)) for n, g in enumerate(written)
    }
    offers = {m: {"n": Pedigree.model_construct(author="n", generation=g)} for m, g in BORN.items()}
    reported = Reported(tasks, dict.fromkeys(tasks, "n"), offers, {}, {})
    table = {m: dict(zip(tasks, map("1".__eq__, ROWS[m]), strict=True)) for m in (*first, *BORN)}
    return History(table, reported, partial(skills.task_force, size=2, first=first), task_force)


def rows(stages):
    return [(each.generation, each.models, each.tasks, each.members) for each in stages]


def test_each_stage_sees_only_the_models_and_tasks_up_to_it():
    history = history_of([0, None, 2, 2, 2], ["c", "a"])
    assert rows(history.stages(9)) == [
        (1, 2, 2, ["a", "b"]),
        (2, 2, 5, ["a", "b"]),
        (4, 3, 5, ["c", "a"]),
        (6, 4, 5, ["c", "a"]),
    ]
    assert [each.generation for each in history.stages(2)] == [1, 6]
    assert rows(history.stages(2, without=["b"]))[0] == (1, 1, 2, ["a"])


def test_a_later_task_cannot_help_to_choose():
    assert history_of([5, 5, 0, 0, 5], ["c", "a"]).stages(2)[0].members == ["b", "a"]


def test_stages_begin_with_the_oldest_task_and_keep_the_preselected_seed():
    history = history_of([3, 3, 3, 7, 7], ["seed", "c"], first=["seed"])
    assert rows(history.stages(2)) == [(3, 3, 3, ["seed", "a"]), (7, 5, 5, ["seed", "c"])]


@given(st.integers(0, 99), st.integers(2, 32))
def test_a_spread_has_both_ends_and_as_many_as_it_may(length, count):
    items = list(range(length))
    taken = spread(items, count)
    assert len(taken) == min(length, count) and taken == sorted(set(taken))
    assert (taken[:1], taken[-1:]) == (items[:1], items[-1:])
