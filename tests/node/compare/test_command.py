"""What the command says and refuses, short of running a node."""

import io
import json
import sys

import pytest
from matplotlib.figure import Figure
from rich.console import Console

from backends import BackendError
from common.errors import UserError
from node.cli.compare import compare
from node.compare.comparison import write_results
from node.compare.formats import flat_tables
from node.compare.plan import Kind, search_domain
from node.compare.summary import UnfinishedRun, summarise
from node.compare.terminal import render_results
from node.storage.experiment import Experiment
from tests.node.compare.support import A, B, find, plan_of, run_result

UNPRICED = "openai:unheard-of@http://127.0.0.1:1/v1"
PAID = f"{UNPRICED}?price=0,10&max_tokens=1000"


def test_a_dry_run_estimates_and_writes_nothing(tmp_path, capsys):
    options = {"rounds": 2, "calls": 10, "seeds": 3, "dry_run": True, "folder": tmp_path / "d"}
    compare([A, PAID], as_json=True, **options)
    plan = json.loads(capsys.readouterr().out)
    assert [each["calls"] for each in plan["conditions"]] == [20] * 6
    # The paid backend makes half of 18 runs' calls, at 600 tokens or at most 1,000.
    estimate = plan["estimate"]
    assert (estimate["runs"], estimate["calls"]) == (18, 360)
    assert (estimate["cost"], estimate["cost_at_limit"]) == pytest.approx((1.08, 1.8))

    compare([PAID, UNPRICED], **options)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["A", "180", "$1.08", "$1.80"] in lines
    assert ["all", "360", "unknown", "unknown"] in lines
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("backends", "options", "words"),
    [
        ([A], {}, "at least twice"),
        ([A, "none"], {}, "makes no calls"),
        ([A, "auto"], {}, "another model each run"),
        ([A, "genetic:lucky"], {}, "no genetic style"),
        ([A, "gpt"], {}, "Unknown backend"),
        ([A, B, A], {"calls": 2}, "Give at least 3"),
        ([A, B], {"conditions": "solo,mixed"}, "solo,homogeneous,diverse,isolated"),
        ([A, B], {"conditions": ""}, "not a list"),
        ([A, UNPRICED], {"max_cost": 5}, "price of openai:unheard-of is unknown"),
        ([A, B], {"against": True}, "no .red files"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, backends, options, words):
    if "against" in options:
        options = {"against": tmp_path}
    with pytest.raises((UserError, BackendError), match=words):
        compare(backends, folder=tmp_path / "d", **options)
    assert not [*tmp_path.iterdir()]


def test_an_acdc_experiment_is_refused():
    with pytest.raises(UserError, match=r"AC/DC experiment.*acdc-node evaluate"):
        search_domain(Experiment.of_preset("acdc-small"))


@pytest.mark.parametrize(("backend", "answer"), [(PAID, "n\n"), (PAID, ""), (UNPRICED, "\n")])
def test_at_a_terminal_paying_without_a_cap_needs_a_yes(tmp_path, monkeypatch, backend, answer):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Keyboard(answer))
    with pytest.raises(UserError, match="Nothing was run"):
        compare([A, backend], folder=tmp_path / "d")
    assert not [*tmp_path.iterdir()]


def test_a_dry_run_says_when_the_cap_falls_short(tmp_path, capsys):
    for cap, is_short in ((10_000, False), (1, True)):
        compare([A, PAID], max_cost=cap, dry_run=True, folder=tmp_path / "d")
        assert ("The cap leaves" in capsys.readouterr().out) == is_short


def test_in_a_script_paying_without_a_cap_is_warned_of(tmp_path, monkeypatch, caplog):
    started = []
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr("node.cli.compare.run", started.append)
    compare([A, B], folder=tmp_path / "d")
    compare([A, PAID], max_cost=1, folder=tmp_path / "d")
    assert "no --max-cost" not in caplog.text
    compare([A, PAID], folder=tmp_path / "d")
    assert "no --max-cost" in caplog.text and len(started) == 3


@pytest.fixture
def held_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held-out")
    (folder / "duck.red").write_text("JMP 0")
    return folder


def made_up(*backends, finished, against):
    plan = plan_of(*backends, seeds=12, rounds=2, against=against)
    node = {"received": 3, "novel": 1, "opponents": 21, "generality": (0.5, 0.25)}
    runs = plan.runs()
    results = [
        run_result(
            plan,
            run,
            run.seed * (20 if run.condition.gossips else 9),
            run.seed**2 + (run.condition.title == f"solo {A}"),
            nodes=[node] * len(run.members),
        )
        for run in runs[:finished]
    ]
    return summarise(plan, results, [UnfinishedRun(run, 1, 0.0) for run in runs[finished:]], 1.5)


def shown(results):
    console = Console(width=80, file=io.StringIO())
    console.print(render_results(results))
    return console.file.getvalue()


def test_the_table_keeps_each_row_on_a_line_of_80_columns(held_out):
    results = made_up(
        A, "transformers:[red]" + "long" * 15 + "?max_tokens=9", finished=70, against=held_out
    )
    text = shown(results)
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "diverse 12 21.0 130.00 ± 45.82 (72.11) 54.17 ± 30.59 (48.15)" in rows
    assert "diverse - homogeneous 11 +0.00±0.00 +0% +0.00±0.00 +0% -" in rows
    assert "diverse - solo 12 +71.50±25.20* +122% -0.50±0.00 -1% -1%" in rows
    assert "diverse - solo A 12 +71.50±25.20* +122% -1.00±0.00 -2% -1%" in rows
    assert "homogeneous B 0.33 ± 0.00 (0.00) 0.50 ± 0.00 (0.00) 0.25 ± 0.00 (0.00)" in rows
    for words in (
        "A: genetic:balanced (not an LLM)",
        "transformers:[red]long",
        "seed 12, homogeneous A: 1 of 248 calls",
        "The paper's figures, not this run's",
    ):
        assert words in text

    columns, rows = {name: table for name, *table in flat_tables(results)}["differences"]
    rows = [dict(zip(columns, row, strict=True)) for row in rows]
    wanted = {"kind": "diverse", "baseline": "solo", "backend": None}
    assert find(rows, figure="verified_qd_score", **wanted)["survives"] == pytest.approx(
        -0.00748, abs=1e-5
    )
    assert find(rows, figure="reported_qd_score", **wanted)["mean"] == 71.5


def test_with_nothing_finished_there_are_no_figures_and_no_stale_plots(tmp_path, held_out):
    results = made_up(finished=0, against=held_out)
    assert "and 60 more" in shown(results)
    assert "±" not in shown(results)
    (tmp_path / "generality.png").touch()
    write_results(results, tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".csv"}
    assert (tmp_path / "runs.csv").read_text().count("False") == 72


@pytest.mark.parametrize("sign", [1, -1])
def test_the_plot_shows_every_seeds_score_whatever_its_sign(tmp_path, monkeypatch, sign):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    plan = plan_of(seeds=2, kinds=(Kind.DIVERSE,))
    runs = [run_result(plan, run, sign * (10 + run.seed)) for run in plan.runs()]
    write_results(summarise(plan, runs, [], 0.0), tmp_path)
    low, high = figures[0].axes[0].get_xlim()
    assert low < sign * 11 < high and low < sign * 12 < high
    assert (low == 0) == (sign == 1)
