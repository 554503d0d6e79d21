"""The archive, the merge and their two figures, against pyribs on the same entries."""

from random import Random

import pytest

from acdc import skills
from qd import Archive, Elite, Grid, Insertion, coverage, merge, qd_score
from tests.support.requirements import require_module

require_module("ribs")

from ribs.archives import GridArchive  # noqa: E402

pytestmark = pytest.mark.slow

# pyribs has only even bins: these are its 6 on [0, 6) and 4 on [0, 2).
GRID = Grid(((1, 2, 3, 4, 5), (0.5, 1, 1.5)))
STATUS = {Insertion.NO_BETTER: 0, Insertion.IMPROVED: 1, Insertion.NEW_CELL: 2}


def reference():
    return GridArchive(solution_dim=1, dims=GRID.shape, ranges=[(0, 6), (0, 2)])


def entries(seed, count):
    """Some measures lie on an edge or outside the ranges, and some fitnesses tie or are 0."""
    random = Random(seed)

    def measure(high):
        return random.choice([random.uniform(-1, high + 1), random.randint(0, 2 * high) / 2])

    return [
        (number, random.choice([random.uniform(0, 9), 0.0, 1.0]), (measure(6), measure(2)))
        for number in range(count)
    ]


def elite(number, fitness, measures):
    return Elite(GRID.cell(measures), fitness, f"{number:04}", measures)


def assert_same(elites, theirs):
    data = theirs.data()
    held = zip(data["index"], data["solution"][:, 0], data["objective"], strict=True)
    assert [(each.cell, int(each.id), each.fitness) for each in elites] == sorted(held)
    assert qd_score(elites) == pytest.approx(theirs.stats.qd_score, rel=1e-12)
    assert coverage(elites, GRID.size) == theirs.stats.coverage


def test_a_worked_example():
    given = [(0, 1.5, (0.2, 0.1)), (1, 2.25, (0.9, 0.4)), (2, 0.5, (3, 1)), (3, 0.0, (99, -1))]
    ours, theirs = Archive(), reference()
    for number, fitness, measures in given:
        ours.add(elite(number, fitness, measures))
        theirs.add_single([number], fitness, measures)
    assert (qd_score(ours), coverage(ours, GRID.size)) == (2.75, 3 / 24)
    assert_same(list(ours), theirs)


@pytest.mark.parametrize(("seed", "count"), [(0, 0), (1, 1), (2, 10), (3, 40), (4, 400)])
def test_every_insertion_and_the_figures_agree(seed, count):
    ours, theirs = Archive(), reference()
    for number, fitness, measures in entries(seed, count):
        status = theirs.add_single([number], fitness, measures)["status"]
        assert STATUS[ours.add(elite(number, fitness, measures))] == status
    assert_same(list(ours), theirs)


@pytest.mark.parametrize(("seed", "count"), [(5, 12), (6, 60), (7, 400)])
def test_merging_four_nodes_gives_the_archive_of_all_their_entries(seed, count):
    nodes, theirs, random = [Archive() for _ in range(4)], reference(), Random(seed)
    for number, fitness, measures in entries(seed, count):
        random.choice(nodes).add(elite(number, fitness, measures))
        theirs.add_single([number], fitness, measures)
    assert_same(list(merge(each for node in nodes for each in node).values()), theirs)


@pytest.mark.parametrize("seed", range(4))
def test_acdc_s_figures_are_those_of_an_archive_with_a_cell_for_each_task(seed):
    random, tasks = Random(seed), 30
    table = {
        f"model {number}": {
            str(task): random.random() < 0.2 for task in random.sample(range(tasks), 20)
        }
        for number in range(6)
    }
    theirs = GridArchive(solution_dim=1, dims=[tasks], ranges=[(0, tasks)])
    for results in table.values():
        for task in filter(results.get, results):
            theirs.add_single([0], sum(results.values()) / len(results), [int(task) + 0.5])
    assert 0 < theirs.stats.coverage < 1
    expected = float(theirs.stats.qd_score), float(theirs.stats.coverage)
    assert skills.standing(table, tasks) == pytest.approx(expected, rel=1e-12)
