from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acdc.skills import Coverage


def table_of(**rows):
    return {
        model: {str(task): mark == "1" for task, mark in enumerate(row) if mark != "?"}
        for model, row in rows.items()
    }


def test_a_worked_example():
    coverage = Coverage(table_of(A="111100", B="111000", C="100011", D="011010", E="000001"))
    assert coverage.greedy(3, "ABCDE") == [4 / 6, 1, 1]
    assert coverage.greedy(9, "BE") == [3 / 6, 4 / 6]
    assert coverage.fittest(3) == [4 / 6, 4 / 6, 1]
    assert coverage.at_random(1) == [pytest.approx(14 / 30)]


def test_what_is_unknown_is_left_out_rather_than_failed():
    coverage = Coverage(table_of(A="1001", B="011?", barely="1???", never="????"))
    assert (coverage.models, coverage.tasks) == (["B", "A"], ["0", "1", "2"])
    assert coverage.fittest(2) == [2 / 3, 1]


@pytest.mark.parametrize("table", [{}, table_of(A="1?", B="?1")])
def test_there_is_no_curve_without_a_common_task(table):
    coverage = Coverage(table)
    assert coverage.greedy(3, table) == coverage.fittest(3) == coverage.at_random(3) == []


@given(st.dictionaries(st.sampled_from("ABCDE"), st.text("01", min_size=6, max_size=6)))
def test_the_random_curve_is_the_mean_over_all_teams(rows):
    coverage = Coverage(table_of(**rows))
    means = [
        fmean(coverage.in_order(team)[-1] for team in combinations(rows, size))
        for size in range(1, len(rows) + 1)
    ]
    assert coverage.at_random(9) == pytest.approx(means)
