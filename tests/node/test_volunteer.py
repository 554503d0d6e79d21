"""What a volunteer relies on: caps, a quick stop, a quiet battery, and figures to watch."""

import itertools
import os
import signal
import subprocess
import sys

import httpx2
import pytest

from gossip.payload import every_nth
from node.progress import HISTORY_POINTS, Point
from tests.support.nodes import LOOPBACK, acdc_node, aggregate, small_experiment
from tests.support.scripted import HANG, Fail, Say, in_turn, scripted_server
from tests.support.waiting import PATIENCE, wait_until

KEY = "sk-dummy-0123456789abcdef"
WITH_KEY = {**os.environ, "DUMMY_KEY": KEY}


@pytest.fixture
def experiment(tmp_path):
    return small_experiment(tmp_path / "small.toml")


def warrior(request):
    return Say(f"```\njmp 0, {request.number}\n```", input_tokens=100, output_tokens=50)


def test_a_cost_cap_holds_over_restarts_and_spend_is_shown(start_node, experiment):
    with scripted_server(warrior) as server:
        flags = ["--backend", server.spec(price="1,100", max_tokens=100), "--rounds", 5]
        for cap in (["--max-cost", 0.05], []):
            node = start_node("node", "--experiment", experiment, *flags, *cap)
            node.finish()
    (summary,) = aggregate(node.folder)["nodes"]
    assert summary["state"] == "out of budget"
    assert summary["calls"] == len(server.requests) > 4
    assert summary["cost"] == pytest.approx(len(server.requests) * (100 + 50 * 100) / 1e6)
    assert summary["cost"] <= 0.05
    # Calls are made ahead of their round, and count towards it alone.
    assert [(point["round"], point["calls"]) for point in summary["history"]][:1] == [(1, 4)]
    assert f"${summary['cost']:.4f}" in node.log.read_text()


def test_max_calls_ends_a_genetic_node_too(start_node, experiment):
    node = start_node("node", "--experiment", experiment, "--max-calls", 5)
    node.finish()
    assert (node.progress()["calls"], node.progress()["rounds"]) == (5, 1)
    assert "no LLM" in node.log.read_text()


def test_gossip_goes_on_through_faults_and_no_key_is_kept(start_node, experiment, tmp_path):
    healed = []

    def script(request):
        return (
            warrior(request)
            if healed
            else Fail(503, f"no room for {KEY}", headers={"retry-after": 1})
        )

    with scripted_server(script) as server:
        backend = server.spec("anthropic", key_env="DUMMY_KEY")
        flags = ["--experiment", experiment, "--backend", backend, "--rounds", 1]
        node = start_node("node", *flags, env=WITH_KEY)
        node.wait_until(lambda: server.requests)
        start_node("peer", "--peer", node.address, "--rounds", 1).finish()
        assert len(aggregate(node.folder)["nodes"]) == 2
        healed.append(True)
        node.finish()
    assert node.progress()["calls"] == 4
    assert KEY in str(server.requests[0].headers)
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        assert KEY.encode() not in file.read_bytes()


@pytest.mark.slow
def test_a_bad_key_stops_the_node_with_its_remedy(experiment, tmp_path):
    with scripted_server(in_turn(Fail(401, f"Incorrect key {KEY}"))) as server:
        flags = ["--experiment", experiment, "--backend", server.spec(key_env="DUMMY_KEY")]
        result = acdc_node(
            "join", "--listen", LOOPBACK, *flags, status=2, cwd=tmp_path, env=WITH_KEY
        )
    assert "DUMMY_KEY" in result.stderr.splitlines()[-1]
    assert KEY not in result.stderr
    assert result.stdout.startswith("acdc-node join --peer /ip4/127.0.0.1/tcp/")


@pytest.mark.parametrize("fault", [HANG, Fail(429, headers={"retry-after": 3000})])
def test_ctrl_c_works_during_a_fault(start_node, experiment, fault):
    """Either fault lasts far longer than the test waits for the node to end."""
    with scripted_server(in_turn(fault)) as server:
        node = start_node("node", "--experiment", experiment, "--backend", server.spec())
        node.wait_until(lambda: server.requests)
        node.process.send_signal(signal.SIGINT)
        node.finish()
    assert aggregate(node.folder)["nodes"][0]["state"] == "stopped"


def test_ctrl_c_cuts_short_a_clean_up_that_never_ends():
    program = """
import signal, anyio
from node.cli import running

async def command():
    with anyio.CancelScope(shield=True):
        signal.raise_signal(signal.SIGINT)
        await anyio.sleep_forever()

assert running.STOP_SECONDS < 5
running.run(command)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=PATIENCE).returncode == 130


def test_a_node_that_is_stopped_tells_its_peers(start_node, experiment, tmp_path):
    # On a busy machine the hub may take longer to answer than a node waits.
    (tmp_path / "sitecustomize.py").write_text(
        "from node.run import runtime\n"
        "from node.cli import running\n"
        "runtime.PARTING_SECONDS = running.STOP_SECONDS = 120\n"
    )
    patient = {**os.environ, "PYTHONPATH": str(tmp_path)}
    hub = start_node("hub", "--experiment", experiment, "--backend", "none")
    guest = start_node("guest", "--peer", hub.address, "--backend", "none", env=patient)
    guest.wait_for_state("serving")
    guest.stop()

    def states():
        return {node["id"]: node["state"] for node in aggregate(hub.folder)["nodes"]}

    hub.wait_until(lambda: states().get(guest.id) == "stopped")
    assert "sitecustomize" not in guest.log.read_text()

    narrow = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert "stopped" in acdc_node("aggregate", hub.folder, env=narrow).stdout


@pytest.mark.slow
@pytest.mark.parametrize("cap", ["--max-memory", "--max-disk"])
def test_a_node_stops_at_a_cap_on_memory_or_disk(cap, experiment, tmp_path):
    flags = ["--listen", LOOPBACK, "--experiment", experiment, cap, "10kB"]
    assert f"Raise {cap}" in acdc_node("join", *flags, status=2, cwd=tmp_path).stderr


def test_evolution_pauses_on_battery_and_resumes_on_mains(start_node, experiment, tmp_path):
    # This machine may have no battery, so the node's psutil is given one that a file unplugs.
    unplugged = tmp_path / "unplugged"
    (tmp_path / "sitecustomize.py").write_text(
        "import os, psutil, types\n"
        "psutil.sensors_battery = lambda: types.SimpleNamespace("
        f"power_plugged=not os.path.exists({str(unplugged)!r}))\n"
    )
    with scripted_server(lambda r: Say(warrior(r).text, delay=0.2)) as server:
        flags = ["--experiment", experiment, "--backend", server.spec(), "--pause-on-battery"]
        node = start_node("node", *flags, env={**os.environ, "PYTHONPATH": str(tmp_path)})
        node.wait_until(lambda: node.progress()["rounds"])
        unplugged.touch()
        node.wait_until(lambda: "Paused" in node.log.read_text())
        rounds = node.progress()["rounds"]
        (paused,) = aggregate("--peer", node.address)["nodes"]
        assert (paused["state"], node.progress()["rounds"]) == ("paused", rounds)
        assert len(server.requests) <= paused["calls"]

        unplugged.unlink()
        node.wait_until(lambda: node.progress()["rounds"] > rounds)


def test_metrics_are_served_on_request(start_node, experiment, port):
    node = start_node(
        "node", "--experiment", experiment, "--rounds", 1, "--stay", "--metrics", port
    )
    node.wait_for_state("finished")

    def scrape():
        return httpx2.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text

    wait_until(lambda: 'acdc_state{state="finished"} 1.0' in scrape())
    assert "acdc_calls_total 4.0" in scrape()
    assert 'acdc_outcomes_total{outcome="new cell"}' in scrape()


def test_doctor_tries_each_part_and_says_what_to_mend(start_node, experiment):
    node = start_node("node", "--experiment", experiment, "--backend", "none")
    with scripted_server(in_turn("hello")) as server:
        report = acdc_node("doctor", "--peer", node.address, "--backend", server.spec()).stdout
    verdicts = {line.split()[1]: line.split()[0] for line in report.splitlines() if line[0] != " "}
    assert {verdicts[part] for part in ("install", "simulator", "network", "backend", "peer")} == {
        "ok"
    }
    assert "sandbox" in verdicts

    address = node.address
    node.stop()
    report = acdc_node("doctor", "--peer", address, "--backend", server.spec(), status=2).stdout
    assert [line.split()[1] for line in report.splitlines() if line.startswith("FAIL")] == [
        "backend",
        "peer",
    ]


def test_a_history_stays_short_and_evenly_spread():
    history = []
    for number in range(1, 2001):
        point = Point(round=number, calls=number, qd_score=0.0, coverage=0.0)
        history = every_nth([*history, point], HISTORY_POINTS, lambda each: each.round)
        assert len(history) <= HISTORY_POINTS
        assert history[-1] == point
    rounds = [0, *(point.round for point in history)]
    assert max(later - earlier for earlier, later in itertools.pairwise(rounds)) <= 4 * 2000 / 64
