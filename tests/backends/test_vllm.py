"""The handling of a server child, on a stand-in. vLLM itself needs a GPU."""

import json
import subprocess
import sys

import anyio
import psutil
import pytest

from backends import BackendError, Spec
from backends.opening import check_backend
from backends.vllm import find_vllm
from tests.backends import vllm_stand_in
from tests.backends.calls import call_once, opened, prompt
from tests.support.processes import descendants, is_gone, running_python
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    path = vllm_stand_in.install(tmp_path)
    monkeypatch.setenv("ACDC_NODE_VLLM", str(path))
    return path


def processes_in(text):
    return [psutil.Process(pid) for pid in json.loads(text)["pids"]]


async def test_the_server_gets_its_arguments_and_ends_with_the_backend(
    ledger, monkeypatch, program
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.delenv("ACDC_NODE_VLLM")
    async with opened(f"vllm:m?command={program}&args=--max-model-len 77", ledger) as backend:
        text = (await backend.complete(prompt())).text
        processes = processes_in(text)
    await until(lambda: all(map(is_gone, processes)))
    assert json.loads(text)["context"] == "77"
    assert "OPENAI_API_KEY" not in json.loads(text)["variables"]
    assert backend.label == "vllm:m"


async def test_a_server_that_dies_is_started_again(ledger, caplog):
    async with opened("vllm:m", ledger) as backend:
        first, orphan = processes_in((await backend.complete(prompt())).text)
        first.kill()
        successor, _ = processes_in((await backend.complete(prompt())).text)
        assert successor.pid != first.pid
        await until(lambda: is_gone(orphan))
    assert "vLLM died" in caplog.text
    assert ledger.calls == 2


async def test_a_server_that_keeps_dying_is_reported(ledger, monkeypatch):
    monkeypatch.setattr("backends.vllm.MOST_RESTARTS", 1)
    with pytest.raises(BackendError, match="keeps dying"):
        await call_once("vllm:m", ledger, prompt("crash"))


async def test_a_failed_start_gives_the_cause_and_the_command(ledger):
    with pytest.raises(BackendError, match=r"CUDA out of memory.*vllm serve too-big --host"):
        await call_once("vllm:too-big", ledger)
    assert ledger.calls == 0


async def test_cancelling_a_slow_start_leaves_nothing(ledger):
    async with anyio.create_task_group() as group:
        group.start_soon(call_once, "vllm:slow", ledger)
        await until(lambda: descendants("SIG_IGN"))
        processes = descendants("serve slow") + descendants("SIG_IGN")
        group.cancel_scope.cancel()
    await until(lambda: all(map(is_gone, processes)))
    assert len(processes) == 3


async def test_the_server_dies_with_a_node_that_is_killed():
    code = """
import anyio
from backends.vllm import run_vllm
async def main():
    async with run_vllm("m"):
        print(flush=True)
        await anyio.sleep(600)
anyio.run(main, backend="trio")
"""
    with running_python(code, stdout=subprocess.PIPE) as node:
        await anyio.to_thread.run_sync(node.stdout.readline)
        processes = psutil.Process(node.pid).children(recursive=True)
        node.kill()
    await until(lambda: all(map(is_gone, processes)))
    assert len(processes) == 3


async def test_the_check_finds_the_program_or_says_how_to_get_it(program):
    assert str(program) in await check_backend(Spec.parse("vllm:m"))
    program.unlink()
    with pytest.raises(BackendError, match="environment of its own"):
        await check_backend(Spec.parse("vllm:m"))


def test_windows_is_told_to_name_a_running_server(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(BackendError, match="vllm:MODEL@URL"):
        find_vllm()
