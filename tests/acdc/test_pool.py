import sqlite3

from hypothesis import given
from hypothesis import strategies as st

from acdc.coevolution.pool import Pool
from acdc.settings import PoolSettings
from tests.acdc.simulation import sum_task

A, B, C = map(sum_task, range(3))


def pool_of(*tasks, size=4):
    settings = PoolSettings(size=size, initial=1, minimum=1, archive=size)
    pool = Pool(sqlite3.connect(":memory:"), settings)
    for task in tasks:
        assert pool.admit(task, "author")
    return pool


def active(pool):
    return list(pool.active().values())


def test_harder_and_easier_children_displace_their_parent_and_novel_ones_do_not():
    children = [sum_task(10, "harder", A), sum_task(11, "easier", B), sum_task(12, "novel", C)]
    pool = pool_of(A, B, C, *children)
    assert active(pool) == [C, *children]
    assert list(pool.archive().values()) == [A, B, C, *children]


def test_an_impossible_child_gives_its_place_back():
    child = sum_task(10, "harder", A)
    pool = pool_of(A, B, child)
    assert pool.drop_impossible({B.id: 0.25, child.id: 0}) == 1
    assert active(pool) == [A, B]
    assert not pool.admit(child, "another author")


def test_only_the_task_that_displaced_a_parent_restores_it():
    harder, novel = sum_task(10, "harder", A), sum_task(11, "novel", A)
    pool = pool_of(A, harder, novel)
    pool.drop_impossible({harder.id: 0.5, novel.id: 0})
    assert active(pool) == [harder]


def test_unknown_is_not_impossible_and_the_pool_is_never_emptied():
    pool = pool_of(A, B, C)
    assert pool.drop_impossible({A.id: 0, B.id: 0}) == 0
    assert pool.drop_impossible({A.id: 0, B.id: 1}) == 1
    assert active(pool) == [B, C]


def test_the_oldest_are_evicted_but_stay_in_the_archive():
    pool = pool_of(A, B, C, size=2)
    assert active(pool) == [B, C]
    assert A.id in pool.archive()


def test_invalid_tasks_do_not_push_real_ones_out_of_the_archive():
    pool = pool_of(A, B, C, size=2)
    for number in range(10, 20):
        pool.reject(sum_task(number), "flooder")
    pool.forget_oldest()
    assert list(pool.archive().values()) == [A, B, C]
    assert sum_task(19).id in pool and sum_task(10).id not in pool


numbers = st.integers(0, 9)
admissions = st.tuples(numbers, st.sampled_from(["harder", "novel"]), numbers)


@given(st.lists(admissions | st.sets(numbers), min_size=1, max_size=30))
def test_any_lineage_leaves_a_pool_within_its_bounds(steps):
    """Peers name parents freely: themselves, their own children, or tasks never seen."""
    pool = pool_of(sum_task(0), size=3)
    for step in steps:
        if isinstance(step, set):
            pool.drop_impossible({sum_task(n).id: float(n not in step) for n in range(10)})
        else:
            pool.admit(sum_task(step[0], step[1], sum_task(step[2])), "author")
        pool.forget_oldest()
        assert 1 <= len(pool.active()) <= 3
        assert len(pool.archive()) <= 6
