"""Worked examples. The results are made up, so that each figure can be checked by hand."""

import math
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from node.compare.formats import results_json
from node.compare.paper import observed_departures, planned_departures
from node.compare.plan import Kind
from node.compare.statistics import Difference, Sample, describe, paired, surviving_share
from node.compare.summary import summarise
from tests.node.compare.support import A, B, find, plan_of, run_result
from tests.support.nodes import small_experiment

# By seed: (reported, verified).
SCORES = {
    f"solo {A}": [(8, 9), (10, 10), (12, 11)],
    f"solo {B}": [(10, 9), (10, 10), (10, 11)],
    f"homogeneous {A}": [(14, 10), (15, 10), (16, 10)],
    f"homogeneous {B}": [(16, 10), (15, 12), (14, 14)],
    "diverse": [(18, 11), (20, 12), (22, 13)],
    "isolated": [(19, 12), (18, 12), (23, 15)],
}


def summary_without(*unfinished):
    plan = plan_of(seeds=3, rounds=2, calls=5)
    runs = [run for run in plan.runs() if run.title not in unfinished]
    results = [run_result(plan, run, *SCORES[run.condition.title][run.seed - 1]) for run in runs]
    return results_json(summarise(plan, results, [], 0.0))


def sample(values):
    return asdict(describe(values))


def test_mean_spread_and_interval_of_five_seeds():
    # The squared deviations sum to 40, and a table gives t = 2.776 for 4 degrees of freedom.
    margin = 2.776 * math.sqrt(10 / 5)
    assert sample([2, 4, 6, 8, 10]) == pytest.approx(
        {"n": 5, "mean": 6, "sd": math.sqrt(10), "low": 6 - margin, "high": 6 + margin}, abs=1e-3
    )


def test_one_seed_has_no_interval_and_none_has_no_mean():
    assert describe([None, 3.0]) == Sample(1, 3, None, None, None)
    assert describe([]) == Sample(0, None, None, None, None)
    assert paired({1: 2}, {2: 3}) == Difference(0, None, None, None, None, None)
    assert paired({1: 2}, {1: 0}).relative_gain is None


def test_a_rise_in_negative_scores_is_a_gain_and_can_survive():
    base = {1: -10, 2: -10}
    reported, verified = paired({1: -5.25, 2: -4.75}, base), paired({1: -9, 2: -9}, base)
    assert (reported.relative_gain, verified.relative_gain) == (0.5, 0.1)
    assert surviving_share(reported, verified) == 0.2
    assert paired({1: -15}, base).relative_gain == -0.5


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=2, max_size=9))
def test_paired_intervals_are_those_of_scipys_paired_test(pairs):
    ours = paired(*(dict(enumerate(side)) for side in zip(*pairs, strict=True)))
    if ours.sd == 0:
        assert ours.low == ours.high == pairs[0][0] - pairs[0][1]
    else:
        theirs = stats.ttest_rel(*zip(*pairs, strict=True)).confidence_interval(0.95)
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-9)


def test_conditions_and_their_mean_over_backends():
    summary = summary_without()
    assert [each["calls"] for each in summary["conditions"]] == [10] * 6
    solo = find(summary["conditions"], kind="solo", backend=A)
    assert solo["reported"]["qd_score"] == sample([8, 10, 12])
    assert solo["verified"]["coverage"] == sample([0.09, 0.10, 0.11])
    # Three seeds, not six runs: two backends at one seed are no independent draws.
    assert find(summary["kinds"], kind="solo")["reported"]["qd_score"] == sample([9, 10, 11])


def test_a_fifth_of_a_reported_gain_survives():
    difference = find(
        summary_without()["differences"], kind="diverse", baseline="solo", backend=None
    )
    assert difference["reported"]["qd_score"] == {**sample([9, 10, 11]), "relative_gain": 1.0}
    assert difference["verified"]["qd_score"] == {**sample([2, 2, 2]), "relative_gain": 0.2}
    assert difference["survives"] == pytest.approx({"qd_score": 0.2, "coverage": 0.2})


def test_each_backend_is_also_compared_with_itself():
    differences = summary_without()["differences"]
    own = find(differences, kind="homogeneous", baseline="solo", backend=B)
    assert own["reported"]["qd_score"] == {**sample([6, 5, 4]), "relative_gain": 0.5}
    mixed = find(differences, kind="diverse", baseline="homogeneous", backend=A)
    assert mixed["verified"]["qd_score"] == {**sample([1, 2, 3]), "relative_gain": 0.2}


def test_nothing_survives_of_a_gain_that_is_not_clear_and_a_reversal_is_negative():
    control = find(summary_without()["differences"], baseline="isolated")
    assert control["survives"] == {"qd_score": None, "coverage": None}
    base = {1: 10, 2: 10}
    assert surviving_share(paired({1: 30, 2: 11}, base), paired({1: 11, 2: 11}, base)) is None
    loss = paired({1: 9, 2: 9}, base)
    assert surviving_share(paired({1: 14.75, 2: 15.25}, base), loss) == -0.2
    assert surviving_share(paired({1: 15, 2: 15}, base), loss) is None  # no spread to judge by
    assert surviving_share(paired({1: 4.75, 2: 5.25}, base), loss) is None  # no gain


def test_an_unfinished_run_takes_its_seed_out_of_every_figure_that_needs_it():
    summary = summary_without(f"seed 3, solo {B}")
    assert find(summary["conditions"], kind="solo", backend=A)["finished_seeds"] == [1, 2, 3]
    assert find(summary["conditions"], kind="solo", backend=B)["finished_seeds"] == [1, 2]
    assert find(summary["kinds"], kind="solo")["reported"]["qd_score"] == sample([9, 10])
    difference = find(summary["differences"], kind="diverse", baseline="solo", backend=None)
    assert difference["reported"]["qd_score"] == {**sample([9, 10]), "relative_gain": 1.0}


def test_novelty_and_generality_of_a_backend():
    plan = plan_of(A, B, A, seeds=2, rounds=3, kinds=(Kind.DIVERSE,))
    by_seed = [
        [(1, 1, (0.1, 0.75, 0.5)), (4, 1, (0, 0, 0.25)), (3, 0, (0.25, 0.25, 0.25))],
        [(2, 2, (1, 0.5, 0.5)), (0, 0, (0.5, 0.5, 0.5)), (2, 1, (0.5, 0.5, 0))],
    ]
    keys = "received", "novel", "generality"
    results = [
        run_result(plan, run, nodes=[dict(zip(keys, node, strict=True)) for node in nodes])
        for run, nodes in zip(plan.runs(), by_seed, strict=True)
    ]
    twice, once = summarise(plan, results, [], 0.0).conditions[0].models
    assert twice.figures["niche_novelty"] == describe(
        [1 / 4, 3 / 4]
    )  # of all arrivals at its two nodes
    assert once.figures["niche_novelty"] == describe([1 / 4])  # undefined where nothing arrived
    assert twice.figures["peak_generality"] == describe([0.5, 0.75])
    assert twice.figures["final_generality"] == describe([0.375, 0.25])
    assert once.figures["final_score"] == describe([25, 50])
    assert [each.mean for each in once.generality_by_round] == [0.25, 0.25, 0.375]


def test_departures_follow_the_plan(tmp_path):
    models = "openai:gpt-5.4-mini", "anthropic:claude-sonnet-4-6", "openai:gpt-5.2"
    papers = " ".join(planned_departures(plan_of(*models, "anthropic:claude-haiku-4-5")))
    assert "248 calls a round" in papers
    experiment = small_experiment(tmp_path / "e.toml", repair=True)
    plan = plan_of(A, A, models[2], experiment_file=experiment, kinds=(Kind.DIVERSE,))
    ours = " ".join(planned_departures(plan))
    for words, detail in {
        "Not LLMs": f": {A}.",
        "not here": ": GPT-5.4-mini, Claude Sonnet 4.6, Claude Haiku 4.5.",
        "A network has": " 3 nodes",
        "runs 2 of the diverse": " nodes",
        "not run": ": solo, homogeneous.",
        "dei preset in": ": battles, edges, repair, rules.",
    }.items():
        assert words + detail in ours
        assert words not in papers


def test_departures_follow_what_happened():
    plan = plan_of(seeds=1, rounds=2, calls=10, kinds=(Kind.DIVERSE,))
    (run,) = plan.runs()
    assert not [*observed_departures(plan, [run_result(plan, run, nodes=[{"received": 1}] * 2)])]
    nodes = [{"received": 1, "failed": 9}, {"lost": 3}]
    found = " ".join(observed_departures(plan, [run_result(plan, run, nodes=nodes, resumed=True)]))
    for words in (f"9 of the 10 calls of {A}", "1 of the 2 nodes", "resumed", "nothing: 3"):
        assert words in found
