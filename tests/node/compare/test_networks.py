"""Comparisons of real node processes."""

import csv
import json
import os
import shutil
import subprocess
from collections import Counter

import anyio
import pytest

from common.errors import UserError
from corewar.files import read_set
from corewar.generality import generality
from gossip import read_records
from node.aggregate.summary import summarise
from node.aggregate.view import view_folders
from node.compare.budget import estimate
from node.compare.comparison import run_comparison
from node.compare.formats import results_json
from node.compare.plan import Kind
from node.domains.corewar import domain as corewar
from node.storage.folder import read_folder
from qd.search.journal import Journal
from tests.node.compare.support import A, B, find, plan_of
from tests.support.nodes import COMMAND, acdc_node, small_experiment
from tests.support.requirements import require_module
from tests.support.scripted import HANG, Say, scripted_server
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

OPPONENTS = {"duck": "JMP 0", "dud": "DAT 0", "pair": "SPL 0\nMOV 0, 1", "notes": "no warrior"}


def resume(plan):
    return results_json(anyio.run(run_comparison, plan, backend="trio"))


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_condition_runs_at_equal_calls_and_resumes_without_working_twice(
    tmp_path, monkeypatch
):
    require_module("wandb")
    folder, against = tmp_path / "comparison", tmp_path / "held out"
    against.mkdir()
    for name, source in OPPONENTS.items():
        (against / f"{name}.red").write_text(source)
    # With a ring of one, only the last champion stays published.
    experiment = small_experiment(tmp_path / "e.toml", champion_ring=1)
    printed = acdc_node(
        *("compare", "--backend", A, "--backend", B, "--experiment", experiment, "--rounds", 4),
        *("--calls", 5, "--seeds", 1, "--against", against, "--dir", folder, "--json", "--wandb"),
        env={**os.environ, "WANDB_MODE": "offline", "WANDB_DATA_DIR": str(tmp_path / "staging")},
        timeout=550,
    )
    results, plan = json.loads(printed.stdout), plan_of(folder=folder)

    assert [(each["kind"], each["calls"]) for each in results["conditions"]] == [
        (kind, 20) for kind in ("solo", "solo", "homogeneous", "homogeneous", "diverse", "isolated")
    ]
    assert (results["unfinished"], results["held_out"]["warriors"]) == ([], 3)
    problem = plan.domain.problem
    for run, row in zip(plan.runs(), results["runs"], strict=True):
        check_run(run, row, problem, read_set(against, problem.rules).warriors)
    check_files(folder, results)

    # A lone genetic node repeats exactly, and nothing else is run or fought again.
    shutil.rmtree(folder / "seed-1" / "solo-1")
    logs = {path: path.read_bytes() for path in folder.glob("seed-*/*/*/log")}
    monkeypatch.delattr(corewar, "generality")
    assert resume(plan) == results
    assert logs == {path: path.read_bytes() for path in logs}


def check_run(run, row, problem, held):
    async def merged():
        async with view_folders([member.folder for member in run.members]) as view:
            return summarise(view).to_json()

    summary = anyio.run(merged, backend="trio")
    for merge in ("reported", "verified"):
        assert row[merge] == {key: summary[merge][key] for key in ("qd_score", "coverage")}
    assert row["verified"]["qd_score"] > 0
    for member, node in zip(run.members, row["nodes"], strict=True):
        published = find(summary["nodes"], id=node["id"])
        assert (published["backend"], published["calls"]) == (node["backend"], 4 * member.calls)
        assert published["niche_novelty"] == node["niche_novelty"]
        with read_folder(member.folder) as (_, database):
            authors = {record.author for record in read_records(database)}
            champions = [each.candidate for each in Journal(database, problem).champions().values()]
        everyone = {each["id"] for each in row["nodes"]}
        assert authors == ({node["id"]} if run.condition.kind == "isolated" else everyone)
        warriors = [problem.warrior(each) for each in champions]
        scores = [generality(each, held, problem.rules).generality for each in warriors]
        assert (len(scores), node["generality_by_round"]) == (4, scores)
        assert (node["peak_generality"], node["final_generality"]) == (max(scores), scores[-1])


def check_files(folder, results):
    files = folder / "results"
    assert json.loads((files / "results.json").read_text()) == results
    row = find(read_csv(files / "conditions.csv"), kind="diverse", figure="verified_qd_score")
    diverse = find(results["runs"], kind="diverse")
    assert (float(row["mean"]), row["sd"]) == (diverse["verified"]["qd_score"], "")
    assert sum(int(row["calls"]) for row in read_csv(files / "nodes.csv")) == 6 * 20
    for name in ("conditions", "differences", "models", "generality"):
        assert (files / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "not LLMs" in (files / f"{name}.svg").read_text(encoding="utf-8")
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    assert b"isolated/verified_qd_score" in log.read_bytes()
    assert len([*log.parent.glob("files/media/table/*.json")]) == 5


def test_one_cap_holds_over_a_kill_and_restarts_and_no_call_is_paid_twice(tmp_path):
    """A token costs $0.001, so a call $0.01 at worst. `wordy` takes that, and `terse` a tenth."""
    sent = Counter()

    def script(request):
        model = request.body["model"]
        sent[model] += 1
        if (model, sent[model]) in (("wordy", 2), ("terse", 1)):
            return HANG
        if model == "terse":
            return Say("I would rather not.", output_tokens=1)
        return Say(f"JMP 0, {request.number}", output_tokens=10)

    folder = tmp_path / "comparison"
    (tmp_path / "duck.red").write_text("JMP 0")
    with scripted_server(script) as server:
        options = {"price": "0,1000", "max_tokens": 10, "concurrency": 1}
        specs = [server.spec(model=model, **options) for model in ("wordy", "terse")]
        arguments = [
            *("compare", "--backend", specs[0], "--backend", specs[1], "--dir", folder),
            *("--experiment", small_experiment(tmp_path / "e.toml"), "--conditions", "diverse"),
            *("--rounds", 2, "--calls", 4, "--seeds", 2, "--max-cost", 1),
        ]
        with (tmp_path / "log").open("w") as log:
            process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)], stdin=subprocess.DEVNULL, stderr=log
            )
        try:
            wait_until(lambda: sent.total() == 3 or process.poll() is not None)
        finally:
            process.kill()
            process.wait()
        assert "should cost about $0.16" in (tmp_path / "log").read_text()

        # The two calls of unknown end stay charged, which leaves no room for another.
        plan = plan_of(*specs, folder=folder, max_cost=0.039)
        stopped = resume(plan)
        assert (stopped["cost"], sent.total()) == (pytest.approx(0.03), 3)
        assert [(each["seed"], each["calls"]) for each in stopped["unfinished"]] == [(1, 3), (2, 0)]
        assert (stopped["runs"], stopped["conditions"][0]["reported"]["qd_score"]["n"]) == ([], 0)
        assert estimate(plan).total.calls == 13

        # This is enough for one run only if `wordy` gets what `terse` leaves over.
        results = resume(plan_of(*specs, folder=folder, max_cost=0.062, against=tmp_path))

    assert sent == {"wordy": 4, "terse": 4}
    assert results["cost"] == pytest.approx(4 * 0.01 + 0.01 + 3 * 0.001)
    (run,) = results["runs"]
    assert (run["calls"], run["resumed"], results["conditions"][0]["finished_seeds"]) == (
        8,
        True,
        [1],
    )
    assert [(node["lost"], node["failed"]) for node in run["nodes"]] == [(1, 0), (1, 3)]
    # One champion ties with the duck, and a round without a champion counts as 0.
    assert [node["generality_by_round"][0] for node in run["nodes"]] == [1, 0]
    assert [each["seed"] for each in results["unfinished"]] == [2]
    assert server.url not in json.dumps(results)


def test_a_backend_that_cannot_start_names_its_run_and_the_remedy(tmp_path):
    spec = "openai:model@http://127.0.0.1:1/v1?key_env=A_KEY_THAT_IS_NOT_SET"
    experiment = small_experiment(tmp_path / "e.toml")
    plan = plan_of(spec, folder=tmp_path / "d", experiment_file=experiment, kinds=(Kind.SOLO,))
    with pytest.RaisesGroup(
        pytest.RaisesExc(UserError, match="seed 1, solo openai:model: .*IS_NOT_SET is not set"),
        allow_unwrapped=True,
    ):
        resume(plan)
