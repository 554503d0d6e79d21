"""Real node processes on real checkpoints. The models are tiny and random: they solve nothing."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from acdc.models.pinning import pin_seed
from acdc.records import Pedigree, Sheet
from acdc.settings import Settings, preset
from acdc.tasks import load_folder
from node.storage.experiment import Experiment
from node.storage.experiment_file import write_experiment
from node.storage.folder import DATABASE
from tests.node.report.conftest import look_at
from tests.support.checkpoints import make_family
from tests.support.llama import SMOL_360M, llama_server
from tests.support.nodes import acdc_node, aggregate
from tests.support.processes import is_gone
from tests.support.requirements import require_module, require_program
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

require_module("transformers")

BREEDER = ("--evaluator", "transformers", "--workers", 1, "--sandbox", "none")
_TINY = {
    "population": {"size": 3, "children": 1, "max_tokens": 2},
    "pool": {"initial": 6, "minimum": 6},
    "breeding": {"rank": 2},
    "grading": {"gibberish": "off"},
}


def found(folder, changes=(), **sizes):
    """The founder's arguments, for an experiment on seeds that only it has."""
    family = make_family(folder / "family", **sizes)
    values = preset("acdc-small", seed_models=[str(family.general), str(family.specialist)])
    values = values.model_dump()
    for table, fields in [*_TINY.items(), *dict(changes).items()]:
        values[table] |= fields
    write_experiment(Experiment.new("tiny", Settings.model_validate(values)), folder / "tiny.toml")
    copies = ("--seed-copy", family.general, "--seed-copy", family.specialist)
    return ("--experiment", folder / "tiny.toml"), copies


def query(node, statement, *values):
    with closing(sqlite3.connect(node.folder / DATABASE)) as database, database:
        return database.execute(statement, values).fetchall()


def children(node):
    rows = query(node, "SELECT pedigree FROM acdc_models WHERE origin = 'child' ORDER BY serial")
    return [Pedigree.decode(payload).model for (payload,) in rows]


def arrivals(node):
    """As logged: how each peer's model came, and the bytes that it took."""
    found = re.findall(r"The model \w+ of \w+ is (\w+), for (\d+) bytes", node.log.read_text())
    return [(way, int(size)) for way, size in found]


def kill_when(node, condition):
    """kill -9 at a moment that may last milliseconds, and check that no worker outlives it."""
    process = psutil.Process(node.process.pid)
    node.wait_until(condition, pause=0.002)
    process.suspend()
    workers = process.children(recursive=True)
    node.kill()
    wait_until(lambda: all(map(is_gone, workers)))


def size_of(folder, pattern):
    try:
        return sum(path.stat().st_size for path in folder.glob(pattern))
    except FileNotFoundError:
        return 0


def test_models_and_tasks_cross_nodes_and_a_false_claim_is_refuted(tmp_path, start_node):
    experiment, copies = found(tmp_path)
    ann = start_node("ann", *experiment, *copies, *BREEDER, "--rounds", 1)
    ann.finish()
    [guest] = children(ann)
    [(payload,)] = query(ann, "SELECT payload FROM acdc_outbox WHERE slot = 'scores/0'")
    sheet = Sheet.decode(payload)
    inflated = sheet.model_copy(update={"rows": sheet.rows | {guest.id: "111111"}})
    query(ann, "UPDATE acdc_outbox SET payload = ? WHERE slot = 'scores/0'", inflated.encode())

    ann = start_node("ann", *copies, *BREEDER, "--rounds", 1, "--stay")
    ann.wait_for_state("finished")

    # Bob has nothing but an address: no experiment, no seeds and no way to write a task.
    flags = ("--backend", "none", "--rounds", 1, "--stay")
    bob = start_node("bob", "--peer", ann.address, *BREEDER, *flags)
    bob.wait_for_state("finished")

    assert arrivals(bob) == [("rebuilt", guest.recipe.patch.size)]
    [child] = children(bob)
    assert guest.id in child.recipe.parents
    summary, both = aggregate(bob.folder), sorted([ann.id, bob.id])
    [model] = [model for model in summary["models"] if model["id"] == guest.id]
    assert (model["author"], model["scored_by"]) == (ann.id, both)
    assert [(task["author"], task["used_by"]) for task in summary["tasks"]] == [(ann.id, both)] * 6
    [claim] = summary["refuted"]
    assert (claim["author"], claim["by"], claim["model"]) == (ann.id, bob.id, guest.id)
    assert claim["found"] <= 1 and claim["claimed"] == 6
    section = look_at(bob.folder).section
    assert [(each.sender, each.receiver) for each in section.arrivals] == [(ann.id, bob.id)]
    assert len(section.data["breeders"]["shown"]) == 2 and section.data["answers"]

    for name, source in {"near": [bob.folder], "far": ["--peer", ann.address]}.items():
        acdc_node("export", *source, "--to", tmp_path / name)
        exported = {pin_seed(str(each)).id for each in (tmp_path / name / "models").iterdir()}
        assert exported == {model["id"] for model in summary["models"]}
        tasks = load_folder(tmp_path / name / "tasks")
        assert {task.id for task in tasks} == {task["id"] for task in summary["tasks"]}


def on_a_small_disk(folder):
    folder.mkdir(parents=True)
    prefix = [require_program("bwrap"), "--dev-bind", "/", "/", "--die-with-parent"]
    return [*prefix, "--size", 2**20, "--tmpfs", folder]


def test_work_resumes_after_a_full_disk_and_after_kill_9(tmp_path, start_node):
    """One story, as a breeder's start costs seconds of imports unless its seeds are scored."""
    experiment, copies = found(tmp_path, rows=400_000)  # 26 MB, so that there is a halfway
    arguments = (*copies, *BREEDER, "--rounds", 1, "--stay")
    small_disk = on_a_small_disk(tmp_path / "ann" / "weights")
    ann = start_node("ann", *experiment, *arguments, prefix=small_disk)
    ann.finish(status=2)
    assert "Free some space" in ann.log.read_text()

    ann = start_node("ann", *arguments)
    making = ann.folder / "weights" / "making"
    kill_when(ann, lambda: size_of(making, "**/*.safetensors*"))
    assert children(ann) == []

    ann = start_node("ann", *arguments)
    ann.wait_for_state("finished")
    [guest] = children(ann)
    assert list(making.iterdir()) == []
    assert ann.progress()["calls"] == 6

    # Without the patch the model cannot be rebuilt, so Bob must fetch its weights.
    (ann.folder / "weights" / "models" / guest.id / "patch.safetensors").unlink()
    arguments = (*copies, *BREEDER, "--backend", "none", "--rounds", 1)
    bob = start_node("bob", "--peer", ann.address, *arguments)
    incoming = bob.folder / "weights" / "incoming"
    kill_when(bob, lambda: size_of(incoming, "*/weights/*.part") >= 3 * 2**20)
    whole, arrived = guest.files[0].size, size_of(incoming, "*/weights/*.part")
    assert 0 < arrived < whole

    bob = start_node("bob", *arguments)
    bob.finish()
    [(way, moved)] = arrivals(bob)
    assert way == "downloaded" and 0 < moved <= whole - 3 * 2**20
    assert guest.id in children(bob)[0].recipe.parents
    ann.stop()


def test_a_disk_cap_that_is_too_low_is_refused_before_any_download(tmp_path, start_node):
    acdc_node("init", "--preset", "acdc-small", tmp_path / "small.toml")
    cache = tmp_path / "hub"
    arguments = ("--experiment", tmp_path / "small.toml", *BREEDER, "--max-disk", "1GB")
    ann = start_node("ann", *arguments, env=os.environ | {"HF_HUB_CACHE": str(cache)})
    ann.finish(status=2)
    assert "7 models, which take 1.9 GB" in ann.log.read_text()
    assert not cache.exists()


@pytest.fixture
def without_torch(tmp_path):
    """An environment in which the `local` extra's packages are absent."""
    site = tmp_path / "site"
    site.mkdir()
    absent = dict.fromkeys(("torch", "transformers", "safetensors", "huggingface_hub"))
    (site / "sitecustomize.py").write_text(f"import sys\nsys.modules.update({absent})\n")
    env = os.environ | {"PYTHONPATH": str(site)}
    assert subprocess.run([sys.executable, "-c", "import torch"], env=env).returncode
    return env


def test_a_real_llm_without_torch_gets_tasks_into_a_breeders_pool(
    tmp_path, start_node, without_torch
):
    experiment, copies = found(tmp_path, {"pool": {"minimum": 2, "initial": 2, "batch": 1}})
    with llama_server(SMOL_360M, slots=1) as server:
        # Sam breeds nothing, yet as the founder it must serve the seeds.
        backend = ("--backend", server.spec(concurrency=1), "--sandbox", "none")
        sam = start_node(
            "sam", *experiment, *copies, *backend, "--max-calls", 30, env=without_torch
        )
        ann = start_node("ann", "--peer", sam.address, *BREEDER, "--backend", "none", "--rounds", 1)
        ann_id, sam_id = ann.id, sam.id
        ann.finish(patience=550)
        sam.stop()

    page = tmp_path / "report.html"
    result = acdc_node("aggregate", ann.folder, "--json", "--html", page, env=without_torch)
    summary = json.loads(result.stdout)
    assert all(task["id"] in page.read_text(encoding="utf-8") for task in summary["tasks"])
    used = [task for task in summary["tasks"] if task["used_by"] == [ann_id]]
    assert len(used) >= 2 and {task["author"] for task in used} == {sam_id}
    assert all(task["pass_rate"] is not None for task in used)
    backends = {node["id"]: node["backend"] for node in summary["nodes"]}
    assert backends == {ann_id: "merge", sam_id: "openai:SmolLM2-360M-Instruct"}
