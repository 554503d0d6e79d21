"""Whole networks of real processes."""

import json
import shutil
import signal
import subprocess

import psutil
import pytest

from corewar import Rules, assemble
from tests.support.nodes import COMMAND, SMALL_RULES, acdc_node, aggregate, small_experiment
from tests.support.ports import closed_port
from tests.support.processes import is_gone, running
from tests.support.scripted import HANG, Say, scripted_server
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def experiment(tmp_path):
    return small_experiment(tmp_path / "small.toml")


def bombers(first_step, delay=0.0):
    def script(request):
        source = f"add #{first_step + request.number}, 3\nmov 2, @2\njmp -2\ndat 0, 0"
        return Say(f"```\n{source}\n```", delay=delay)

    return scripted_server(script)


def by_id(summary):
    return {node["id"]: node for node in summary["nodes"]}


def test_a_newcomer_needs_only_an_address(start_node, experiment, tmp_path):
    founder = start_node("founder", "--experiment", experiment, "--rounds", 2, "--stay")
    founder.wait_for_state("finished")

    start_node("newcomer", "--peer", f' "{founder.address}" ', "--rounds", 1).finish()

    summary = aggregate("--peer", founder.address)
    assert summary == aggregate(tmp_path / "newcomer")
    (newcomer,) = (node for node in summary["nodes"] if node["id"] != founder.id)
    assert (newcomer["rounds"], newcomer["calls"]) == (1, 4)
    assert newcomer["received"] >= 1
    assert (tmp_path / "newcomer" / "experiment.toml").read_text() == experiment.read_text()

    listed = acdc_node("export", "--peer", founder.address, "--to", tmp_path / "out").stdout
    champion, *cells = listed.splitlines()
    assert champion.endswith("champion.red")
    ids = {assemble((tmp_path / cell).read_bytes(), Rules(**SMALL_RULES)).id for cell in cells}
    assert ids == {cell["id"] for cell in summary["verified"]["cells"]}


def test_frozen_and_slow_peers_hold_nobody_up(start_node, experiment):
    with bombers(4, delay=0.05) as quick, scripted_server(lambda _: HANG) as stuck:
        fast = start_node(
            "fast", "--experiment", experiment, "--backend", quick.spec(concurrency=1)
        )
        slow = start_node("slow", "--peer", fast.address, "--backend", stuck.spec())
        frozen = start_node("frozen", "--peer", fast.address, "--rounds", 1, "--stay")
        frozen.wait_for_state("finished")
        wait_until(lambda: stuck.requests)
        frozen.process.send_signal(signal.SIGSTOP)

        before = fast.progress()["rounds"]
        fast.wait_until(lambda: fast.progress()["rounds"] >= before + 10)
        late = start_node("late", "--peer", frozen.address, "--peer", fast.address, "--rounds", 1)
        late.finish()
        assert late.progress()["counts"]["received"] > 0
        assert slow.progress()["rounds"] == 0

        fast.stop()
        frozen.process.send_signal(signal.SIGCONT)
        wait_until(lambda: late.id in by_id(aggregate(frozen.folder)))


def test_a_killed_node_keeps_identity_archive_and_calls_and_catches_up(start_node, experiment):
    hub = start_node("hub", "--experiment", experiment, "--backend", "none")

    def hang_on_the_seventh(request):
        return HANG if request.number == 6 else f"```\njmp 0, {request.number}\n```"

    with scripted_server(hang_on_the_seventh) as server:
        flags = ["--backend", server.spec(concurrency=1), "--stay"]
        victim = start_node("victim", "--peer", hub.address, "--rounds", 2, *flags)
        victim.wait_until(lambda: len(server.requests) == 7 and victim.progress()["rounds"] == 1)
        address, before = victim.address, victim.progress()
        victim.kill()
        with closed_port(int(address.split("/")[4])):  # or the system might give it to another
            missed = start_node("missed", "--peer", hub.address, "--rounds", 1)
            missed.finish()

            again = start_node("victim", "--rounds", 1, *flags)
            again.wait_for_state("finished")
        assert again.address == address
        assert again.progress()["calls"] == 7
        assert again.progress()["qd_score"] >= before["qd_score"] > 0
        wait_until(lambda: missed.id in by_id(aggregate(again.folder)))
        again.stop()

        last = start_node("victim", "--rounds", 2, *flags)
        last.wait_for_state("finished")
        assert last.progress()["calls"] == len(server.requests) == 8
        assert last.progress()["counts"]["lost"] == 1


def test_a_copied_folder_is_noticed(start_node, experiment, tmp_path):
    with bombers(4, delay=0.1) as server:
        flags = ["--backend", server.spec(concurrency=1)]
        hub = start_node("hub", "--experiment", experiment, "--backend", "none")
        start_node("one", "--peer", hub.address, "--rounds", 1, *flags).finish()
        shutil.copytree(tmp_path / "one", tmp_path / "two")
        twins = [start_node(name, *flags) for name in ("one", "two")]
        wait_until(lambda: any("has this node's key" in each.log.read_text() for each in twins))
        assert all(each.process.poll() is None for each in twins)


def test_a_private_network_needs_its_secret(start_node, experiment, tmp_path):
    secret, as_on_windows = tmp_path / "secret", tmp_path / "copy"
    secret.write_text("correct horse battery staple\n")
    as_on_windows.write_text("correct horse battery staple\r\n", encoding="utf-16")
    flags = ["--experiment", experiment, "--backend", "none"]
    founder = start_node("founder", *flags, "--secret-file", secret)

    assert founder.id in by_id(aggregate("--peer", founder.address, "--secret-file", as_on_windows))
    assert "secret" in acdc_node("aggregate", "--peer", founder.address, status=2).stderr
    founder.stop()
    assert "--secret-file" in acdc_node("join", "--dir", founder.folder, status=2).stderr
    for file in (founder.log, *founder.folder.iterdir()):
        assert b"horse" not in file.read_bytes()


def test_watch_prints_a_line_for_each_change(start_node, experiment, tmp_path):
    hub = start_node("hub", "--experiment", experiment, "--backend", "none")
    command = [*COMMAND, "aggregate", "--peer", hub.address, "--dir", tmp_path / "kept"]
    with running([*command, "--watch", "--json"], stdout=subprocess.PIPE) as watcher:
        assert json.loads(watcher.stdout.readline())["verified"]["coverage"] == 0
        start_node("worker", "--peer", hub.address, "--rounds", 1)
        last = next(s for s in map(json.loads, watcher.stdout) if s["verified"]["coverage"])
        watcher.send_signal(signal.SIGINT)
        watcher.communicate(timeout=PATIENCE)  # it may be printing another line
    assert watcher.returncode == 0
    assert len(last["nodes"]) == len(aggregate(tmp_path / "kept")["nodes"]) == 2


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_demo_leaves_no_child(sent, experiment, tmp_path):
    command = [*COMMAND, "demo", "--experiment", experiment, "--nodes", "2", "--minutes", "600"]
    with running(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stderr if "node-1" in line and "rounds 1" in line)
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(sent)
        # Left alone it would work for hours, so only the signal can end it in time.
        assert "Traceback" not in demo.communicate(timeout=PATIENCE)[1]
    assert len(children) == 2
    if sent == signal.SIGINT:
        assert demo.returncode == 130
        assert all(map(is_gone, children))
    wait_until(lambda: all(map(is_gone, children)), PATIENCE)
