from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd import Archive, Elite, Grid, Insertion, coverage, merge, qd_score

elites = st.builds(
    Elite,
    cell=st.integers(0, 4),
    fitness=st.sampled_from([0.0, 0.1, 0.2, 0.3, 1e9]),
    id=st.sampled_from("abc"),
    solution=st.none(),
    author=st.sampled_from("xy"),
)


def test_an_edge_opens_its_bin_and_nothing_falls_outside():
    grid = Grid(((1, 10), (0.5,)))
    assert (grid.shape, grid.size) == ((3, 2), 6)
    measures = [(-5, 0), (0.99, 0.5), (1, 0), (10, 0.49), (1e99, 7)]
    assert [grid.cell(each) for each in measures] == [0, 1, 2, 4, 5]
    assert [grid.coordinates(cell) for cell in (0, 1, 2, 5)] == [(0, 0), (0, 1), (1, 0), (2, 1)]


@pytest.mark.parametrize("axis", [(2, 1), (1, 1), (1, float("inf")), (float("nan"),)])
def test_edges_must_rise(axis):
    with pytest.raises(ValueError, match="rising"):
        Grid((axis,))


def test_a_candidate_takes_an_empty_cell_or_must_be_fitter():
    archive = Archive()
    outcomes = [
        archive.add(Elite(cell, fitness, name, None))
        for cell, fitness, name in [(3, 1.0, "m"), (3, 1.0, "a"), (3, 1.5, "z"), (0, 0.0, "b")]
    ]
    assert outcomes == [
        Insertion.NEW_CELL,
        Insertion.NO_BETTER,
        Insertion.IMPROVED,
        Insertion.NEW_CELL,
    ]
    assert [elite.id for elite in archive] == ["b", "z"]
    assert archive.best().id == "z"
    assert (qd_score(archive), coverage(archive, 8)) == (1.5, 0.25)
    assert {archive.sample(Random(seed)).id for seed in range(20)} == {"b", "z"}


def test_a_merge_breaks_ties_by_the_lowest_id():
    assert merge([Elite(0, 1.0, "b", None), Elite(0, 1.0, "a", None)])[0].id == "a"


@given(st.lists(elites), st.randoms(use_true_random=False))
def test_order_repetition_and_grouping_never_change_a_merge(entries, random):
    expected = merge(entries)
    shuffled = random.sample(entries * 2, 2 * len(entries))
    cut = random.randint(0, len(shuffled))
    in_parts = merge([*merge(shuffled[:cut]).values(), *merge(shuffled[cut:]).values()])
    assert list(in_parts.items()) == list(expected.items())
    assert qd_score(reversed(in_parts.values())) == qd_score(expected.values())
    for entry in entries:
        assert expected[entry.cell].fitness >= entry.fitness
