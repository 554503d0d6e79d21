import socket

import pytest

from node.run.tracking import Tracker
from tests.support.nodes import acdc_node, aggregate, small_experiment
from tests.support.scripted import Say, scripted_server
from tests.support.tracking import logged_steps, offline, records


def join(tmp_path, *flags, **options):
    experiment = small_experiment(tmp_path / "small.toml")
    common = ["--experiment", experiment, "--dir", tmp_path / "node", "--listen", "none"]
    return acdc_node("join", *common, "--rounds", 2, "--wandb", *flags, **options)


@pytest.mark.slow
def test_each_round_is_logged_and_nothing_about_the_machine(tmp_path):
    key = "sk-dummy-0123456789abcdef"
    env = offline(tmp_path, WANDB_PROJECT="trial", DUMMY_KEY=key)
    with scripted_server(lambda request: Say(f"```\njmp 0, {request.number}\n```")) as server:
        join(tmp_path, "--backend", server.spec(key_env="DUMMY_KEY"), env=env)

    (node,) = aggregate(tmp_path / "node")["nodes"]
    steps = logged_steps(tmp_path / "node")
    assert [step["rounds"] for step in steps] == [1, 2]
    for figure in ("calls", "qd_score", "coverage", "output_tokens"):
        assert steps[-1][figure] == node[figure] > 0
    assert "niche_novelty" not in steps[-1]  # nothing arrived

    sent = list(records(tmp_path / "node"))
    assert next(each.run for each in sent if each.HasField("run")).project == "trial"
    for private in (key, "127.0.0.1", str(tmp_path), f'"{socket.gethostname()}"'):
        assert private not in str(sent)


def test_without_a_login_the_node_says_how_to_go_on(tmp_path):
    result = join(tmp_path, status=2, env=offline(tmp_path, WANDB_MODE="online"), input="")
    assert "WANDB_MODE=offline" in result.stderr


def test_a_failing_service_is_dropped_and_the_work_goes_on(caplog):
    class Broken:
        def log(self, metrics):
            raise BrokenPipeError("gone")

    tracker = Tracker(Broken())
    tracker.log({"rounds": 1})
    tracker.log({"rounds": 2})
    assert caplog.text.count("Going on without Weights & Biases") == 1
