"""Choosing and finding a local model, and the process that holds it."""

import importlib.util
import platform
import sys

import anyio
import pytest

from backends import BackendError, Spec
from backends.local import auto
from backends.opening import check_backend
from tests.backends.calls import call_once, opened, prompt
from tests.support.checkpoints import make_checkpoint
from tests.support.llama import SMOL_135M
from tests.support.processes import descendants, is_gone, running_python
from tests.support.requirements import require_module
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

GB = 10**9
WORKER = "backends.local.worker"


@pytest.fixture
def weights():
    require_module("huggingface_hub")
    from backends.local import weights

    return weights


@pytest.mark.parametrize(
    ("kind", "free", "cpu_threads", "best"),
    [
        ("mlx", 24, None, "Qwen2.5-14B-Instruct-4bit"),
        ("mlx", 5, None, "Qwen3-4B-Instruct-2507-4bit"),
        ("transformers", 24, None, "Qwen2.5-7B-Instruct"),
        ("transformers", 8, None, "Qwen2.5-1.5B-Instruct"),
        ("transformers", 128, 32, "Qwen2.5-1.5B-Instruct"),
        ("transformers", 128, 1, "SmolLM2-360M-Instruct"),
        ("transformers", 2, 8, "SmolLM2-135M-Instruct"),
    ],
)
def test_auto_picks_the_best_model_that_fits(kind, free, cpu_threads, best):
    assert auto.fitting_models(kind, free * GB, cpu_threads)[0].endswith(f"/{best}")


def test_auto_says_when_nothing_fits():
    with pytest.raises(BackendError, match="genetic"):
        auto.fitting_models("transformers", GB // 2, 4)


def test_auto_prefers_mlx_only_on_apple_silicon(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(sys, "platform", "darwin")
    for machine, kind in {"arm64": "mlx", "x86_64": "transformers"}.items():
        monkeypatch.setattr(platform, "machine", lambda machine=machine: machine)
        assert auto.pick_engine("auto") == kind


async def test_a_missing_extra_is_named(ledger, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(BackendError, match=r"pip install '\.\[local\]'"):
        await call_once("transformers:m", ledger)


@pytest.mark.slow
async def test_auto_resolves_on_this_machine_within_the_nodes_cap(tmp_path, monkeypatch):
    require_module("torch")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    found = await check_backend(Spec("auto", device="cpu", max_memory=3 * GB // 2))
    assert found.startswith((f"transformers:{SMOL_135M}", f"mlx:{SMOL_135M}"))
    assert "needs a download" in found
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.slow
def test_memory_is_checked_before_any_download(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(weights.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(
        BackendError, match=r"needs about 0\.8 GB of memory, and 0\.1 GB .*--max-memory"
    ):
        weights.find_weights(SMOL_135M, GB // 10)
    assert weights.find_weights(SMOL_135M, 8 * GB).missing > 250e6
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.slow
async def test_the_nodes_disk_cap_is_checked_before_any_download(tmp_path, monkeypatch):
    require_module("torch")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(BackendError, match="--max-disk"):
        await check_backend(Spec("transformers", SMOL_135M, max_disk=GB // 10))
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.slow
def test_a_cached_model_is_found_offline(weights, monkeypatch):
    online = weights.find_weights(SMOL_135M, 8 * GB)
    folder = online.fetch()
    monkeypatch.setattr(weights.constants, "HF_HUB_OFFLINE", True)
    offline = weights.find_weights(SMOL_135M, 8 * GB)
    assert (offline.fetch(), offline.version) == (folder, online.version)
    for name in ("nobody/nothing", "not a name"):
        with pytest.raises(BackendError, match="Check the name"):
            weights.find_weights(name, 8 * GB)


@pytest.mark.slow
def test_a_folder_must_exist_and_hold_safetensors(weights, tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(BackendError, match="no safetensors"):
        weights.find_weights(str(tmp_path), 8 * GB)
    with pytest.raises(BackendError, match="no folder"):
        weights.find_weights(str(tmp_path / "absent"), 8 * GB)


@pytest.mark.slow
async def test_a_worker_that_dies_is_replaced_and_none_is_left(ledger, tmp_path):
    folder = make_checkpoint(tmp_path / "tiny")
    request = prompt(seed=1, max_tokens=8)
    async with opened(f"transformers:{folder}?device=cpu&threads=1", ledger) as backend:
        before = await backend.complete(request)
        (process,) = descendants(WORKER)
        process.kill()
        assert await backend.complete(request) == before
    assert (backend.label, before.model) == ("transformers:tiny", "tiny")
    assert not descendants(WORKER)


@pytest.mark.slow
async def test_cancelling_while_loading_leaves_no_worker(ledger):
    require_module("torch")
    async with anyio.create_task_group() as group:
        group.start_soon(call_once, f"transformers:{SMOL_135M}", ledger)
        await until(lambda: descendants(WORKER))
        group.cancel_scope.cancel()
    assert not descendants(WORKER)


@pytest.mark.slow
async def test_the_worker_dies_with_a_node_that_is_killed():
    require_module("torch")
    code = f"""
import anyio
from backends import Spec
from backends.local.process import open_worker
async def main():
    async with open_worker(Spec("transformers", "{SMOL_135M}"), "generate"):
        await anyio.sleep(600)
anyio.run(main, backend="trio")
"""
    with running_python(code) as node:
        # A program that the worker starts has its command line for a moment, and is listed later.
        process, *_ = await until(lambda: descendants(WORKER))
        await until(lambda: process.memory_info().rss > 100e6)  # it is busy importing torch
        node.kill()
    await until(lambda: is_gone(process))
