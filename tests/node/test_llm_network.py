"""Real language models on one network."""

import pytest

from gossip import read_records
from node.storage.folder import read_folder
from qd.search.payloads import Champion
from tests.support.llama import SMOL_135M, llama_server
from tests.support.nodes import aggregate, small_experiment
from tests.support.requirements import require_module

pytestmark = pytest.mark.slow

# MLX on a CPU reads a few tokens a second, so these prompts are as short as can be.
TERSE = {
    "system": "Answer with one line of Redcode.",
    "new": "Repeat exactly: JMP 0",
    "mutate": "Repeat exactly: JMP 0",
}


def champions(folder, author):
    with read_folder(folder) as (_, database):
        records = [each for each in read_records(database) if each.author == author]
    return [Champion.decode(r.payload).candidate for r in records if r.slot.startswith("champion/")]


@pytest.fixture(scope="module")
def server():
    with llama_server(SMOL_135M) as server:
        yield server


def test_warriors_from_llama_server_enter_another_nodes_pool(server, start_node, tmp_path):
    experiment = small_experiment(tmp_path / "e.toml", calls=1)
    backend = server.spec(max_tokens=60)
    writer = start_node(
        "llm", "--experiment", experiment, "--backend", backend, "--rounds", 1, "--stay"
    )
    writer.wait_for_state("finished")

    reader = start_node("genetic", "--peer", writer.address, "--rounds", 1)
    reader.finish()

    assert writer.progress()["output_tokens"] > 0
    assert reader.progress()["counts"]["received"] == 1
    (champion,) = champions(reader.folder, writer.id)
    assert (champion.model, champion.author) == (server.model, writer.id)


def test_five_backends_share_a_network_and_each_cell_is_credited(server, start_node, tmp_path):
    require_module("torch")
    require_module("mlx_lm")
    experiment = small_experiment(tmp_path / "e.toml", calls=2, prompts=TERSE)
    hub = start_node("hub", "--experiment", experiment, "--rounds", 1, "--stay")
    backends = {
        "openai": server.spec("openai", max_tokens=30),
        "anthropic": server.spec("anthropic", max_tokens=30),
        "transformers": f"transformers:{SMOL_135M}?max_tokens=30",
        "mlx": f"mlx:{SMOL_135M}?max_tokens=8&temperature=0&grammar=off&concurrency=1",
    }
    nodes = {
        kind: start_node(kind, "--peer", hub.address, "--backend", backend, "--rounds", 1)
        for kind, backend in backends.items()
    }
    for node in nodes.values():
        node.finish(patience=500)
    hub.wait_for_state("finished")

    summary = aggregate(hub.folder)
    listed = {node["id"]: node for node in summary["nodes"]}
    for kind, node in nodes.items():
        assert listed[node.id]["backend"].startswith(f"{kind}:")
        assert listed[node.id]["calls"] == 2
        assert listed[node.id]["output_tokens"] > 0
    cells = summary["verified"]["cells"] + summary["reported"]["cells"]
    for cell in cells:
        expected = "genetic:" if cell["author"] == hub.id else "SmolLM2-135M-Instruct"
        assert cell["author"] in listed
        assert expected in cell["model"]
    assert {cell["author"] for cell in cells} - {hub.id}
