import subprocess
import sys

import anyio
import psutil
import pytest

from acdc.models import pin_family
from tests.support.checkpoints import make_family
from tests.support.processes import is_gone, running
from tests.support.requirements import ROOT, require_program
from tests.support.waiting import until, wait_until

pytestmark = pytest.mark.slow

BREEDER = [sys.executable, "-m", "tests.acdc.models.breeder"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Large enough to be caught in the middle of a merge."""
    return make_family(tmp_path_factory.mktemp("large"), hidden=256, layers=8)


@pytest.mark.anyio
async def test_kill_9_in_a_merge_leaves_no_worker_and_the_next_start_carries_on(
    nodes, large, tmp_path
):
    folder = tmp_path / "killed"

    def kill_in_a_merge():
        with running([*BREEDER, large.base.parent, folder], cwd=ROOT) as node:
            process = psutil.Process(node.pid)
            wait_until(lambda: any(folder.glob("making/*/patch.safetensors")), pause=0.002)
            process.suspend()  # or the merge may be over before the worker is found
            (worker,) = process.children()
        wait_until(lambda: is_gone(worker))

    await anyio.to_thread.run_sync(kill_in_a_merge)
    assert nodes.files("killed", "making")
    assert not nodes.files("killed", "models")

    copies = [large.general, large.specialist]
    family = pin_family([str(copy) for copy in copies])
    resumed = await nodes.start("killed", [], family)
    assert resumed.ids == set(family.ids)
    assert not nodes.files("killed", "making")
    fresh = await nodes.start("fresh", copies, family)
    assert await resumed.breed(*family.ids, seed=1) == await fresh.breed(*family.ids, seed=1)


@pytest.mark.anyio
async def test_cancelling_a_merge_leaves_nothing(nodes, large):
    copies = [large.general, large.specialist]
    family = pin_family([str(copy) for copy in copies])
    store = await nodes.start("store", copies, family)
    used = store.disk_used

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(store.breed, *family.ids, 1)
        await until(lambda: nodes.files("store", "making"))
        tasks.cancel_scope.cancel()

    assert not nodes.files("store", "making")
    assert (store.ids, store.disk_used) == (set(family.ids), used)


@pytest.mark.parametrize(
    ("mode", "message"),
    [("checked", "The disk is too full for another model"), ("blind", "The disk filled up")],
)
def test_a_full_disk_is_explained_and_leaves_nothing(large, tmp_path, mode, message):
    small_disk = ["--dev-bind", "/", "/", "--size", str(2**20), "--tmpfs", tmp_path]
    command = [require_program("bwrap"), *small_disk, *BREEDER, large.base.parent, tmp_path, mode]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    error, left = result.stdout.splitlines()
    assert error.startswith(message)
    assert "Free some space" in error
    assert (left, result.stderr) == ("[]", "")
