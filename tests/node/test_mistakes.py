"""A user's mistake ends with status 2 and a line or two: the cause, and the remedy."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from gossip import Identity
from tests.support.nodes import LOOPBACK, acdc_node, nodes_in, small_experiment

pytestmark = pytest.mark.slow

SOMEONE = Identity(bytes(32)).id


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    with nodes_in(folder) as start:
        node = start(
            "node", "--experiment", small_experiment(folder / "e.toml"), "--backend", "none"
        )
        node.wait_for_state("serving")
        yield node


def refusal(*arguments, cwd):
    result = acdc_node(*arguments, status=2, cwd=cwd)
    assert result.stdout == ""
    assert 1 <= len(result.stderr.splitlines()) <= 2, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["join", "--peer", "somewhere"], ["not a usable address", "Copy the whole address"]),
        (["join", "--peer", "/ip4/127.0.0.1/tcp/1"], ["which node", "/p2p/"]),
        (["join", "--backend", "gpt"], ["Unknown backend", "openai"]),
        (["join", "--backend", "genetic:imp"], ["no genetic style", "replicator"]),
        (["join", "--max-disk", "1,5GB"], ["not a size", "20GB"]),
        (["join", "--polish"], ["--polish", "--backend"]),
        (["join", "--evaluator", "transformers"], ["Core War", "Leave out"]),
        (["join", "--experiment", "absent.toml"], ["absent.toml", "acdc-node init"]),
        (["join", "--secret-file", "absent"], ["absent", "No such file"]),
        (["join", "--rouds", "3"], ["--rouds", "--rounds"]),
        (["join", "--workers", "0"], ["--workers", "or equal to 1"]),
        (["join", "--wait-for", "1001"], ["admits 1000 nodes", "max_authors"]),
        (["aggregate"], ["folders or a --peer"]),
        (["aggregate", "."], ["not a node's folder", "--dir"]),
        (["init", "--seed-model", "a/b", "e.toml"], ["takes no models", "--preset acdc"]),
        (["demo", "--rounds", "1", "--minutes", "1"], ["not both"]),
    ],
)
def test_wrong_arguments(arguments, words, tmp_path):
    message = refusal(*arguments, cwd=tmp_path)
    assert all(word in message for word in words), message


def test_a_closed_port(tmp_path, port):
    address = f"/ip4/127.0.0.1/tcp/{port}/p2p/{SOMEONE}"
    message = refusal("join", "--peer", address, "--listen", LOOPBACK, cwd=tmp_path)
    assert "running" in message


def test_another_node_at_the_address(running, tmp_path):
    address = running.address.replace(running.id, SOMEONE)
    assert (
        "another" in refusal("join", "--peer", address, "--listen", LOOPBACK, cwd=tmp_path).lower()
    )


def test_a_port_in_use(running, tmp_path):
    taken = running.address.partition("/p2p/")[0]
    message = refusal("join", "--listen", taken, cwd=tmp_path)
    assert "in use" in message
    assert "another port" in message


def test_a_folder_in_use(running, tmp_path):
    message = refusal("join", "--dir", running.folder, cwd=tmp_path)
    assert "using the folder" in message
    assert "--dir" in message
    assert (running.folder / "address").exists()


def test_a_peer_on_another_experiment_leaves_the_folder_free_to_join_it(running, tmp_path):
    command = ["join", "--peer", running.address, "--listen", LOOPBACK, "--rounds", 0]
    other = small_experiment(tmp_path / "other.toml")
    assert "experiment" in refusal(*command, "--experiment", other, cwd=tmp_path)

    acdc_node(*command, cwd=tmp_path)
    assert "Choose another --dir" in refusal(*command, "--experiment", other, cwd=tmp_path)


def test_a_mistyped_key(tmp_path):
    file = small_experiment(tmp_path / "e.toml")
    file.write_text(file.read_text().replace("pool_size =", "poolsize ="))
    message = refusal("join", "--experiment", file, cwd=tmp_path)
    assert "unknown key `corewar.poolsize`. Did you mean `pool_size`?" in message


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "e.toml").write_text("mine")
    assert "exists" in refusal("init", "e.toml", cwd=tmp_path)
    assert (tmp_path / "e.toml").read_text() == "mine"


def test_folders_that_are_changed_newer_damaged_or_of_two_experiments(running, tmp_path):
    folder = tmp_path / "acdc-data"
    acdc_node("join", "--listen", LOOPBACK, "--backend", "none", "--minutes", 0.001, cwd=tmp_path)
    assert "can't be merged" in refusal("aggregate", folder, running.folder, cwd=tmp_path)
    assert "Did you mean acdc-data?" in refusal("aggregate", ".", cwd=tmp_path)
    assert "finish a round" in refusal("export", folder, "--to", "out", cwd=tmp_path)

    file = folder / "experiment.toml"
    file.write_text(file.read_text().replace("battles = 20", "battles = 21"))
    assert "was changed" in refusal("join", cwd=tmp_path)

    with closing(sqlite3.connect(folder / "node.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade" in refusal("join", cwd=tmp_path)

    (folder / "node.sqlite").write_text("not a database, whatever its name says")
    assert "backup" in refusal("join", cwd=tmp_path)
    assert (folder / "node.sqlite").read_text().startswith("not a database")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-P", "-m", "node", "join", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "libp2p", "torch", "openai", "anthropic", "numpy"}
