import anyio
import pytest

from node.storage.folder import open_folder
from qd.search.payloads import Entry, PanelClaim, Snapshot, Step
from tests.corewar.redqueen.bench import bomber, sitter
from tests.node.networks import Written, author
from tests.node.report.conftest import HOSTILE, look_at
from tests.support.scripted import in_turn, scripted_server

PEER, LIAR = author(1), author(2)
UNPUBLISHED, LOST_PARENT = "a" * 64, "b" * 64
# Each outlives the one before in the same cell, so each is the parent of the next.
FAMILY = [f";name Number {n}\ndjn 0, #{n}" for n in (1, 2, 3)]
SLY = f";name {HOSTILE}\n; \u202e\n{bomber(12)}"


def send_climb(network, node, source, *steps, opened=False, **changes):
    """A true claim, after earlier ones given as (calls, fitness). Its own step is the last."""
    candidate = network.candidate(source, node, **changes)
    true = network.problem.place(candidate, None)
    claim = PanelClaim(
        candidate=candidate,
        fitness=true.fitness,
        steps=[Step(calls=n, fitness=true.fitness if f is None else f) for n, f in steps],
        first_model="the first model",
        opened=opened,
    )
    network.store.write(node, {f"panel/{true.cell}": claim.encode()})
    return true


@pytest.fixture(scope="package")
def bred(tmp_path_factory):
    """A node that really evolved three generations, with the records of a peer and of a liar."""

    async def evolve():
        with scripted_server(in_turn(*(f"```\n{each}\n```" for each in FAMILY))) as server:
            spec = server.spec(concurrency=1)
            for rounds in (1, 2, 3):  # so that no call starts before its parent is scored
                async with network.evolving(spec, rounds=rounds) as evolver:
                    await network.play(evolver)

    with open_folder(tmp_path_factory.mktemp("bred")) as folder:
        network = Written(folder, "bred", calls=1, new_share=0.0, pool_size=0, champion_ring=1)
        network.database = folder.database
        anyio.run(evolve, backend="trio")
        network.send_progress(network.me, 0, calls=3)
        network.sly = send_climb(
            network, PEER, SLY, (5, None), opened=True, model=HOSTILE, parents=[LOST_PARENT]
        )
        forged = network.candidate(sitter(0), PEER).model_copy(update={"source": "mov 0, 1"})
        network.forged = network.problem.place(forged, None)
        claim = PanelClaim(candidate=forged, fitness=network.forged.fitness)
        entry = Entry(cell=35, fitness=9.0, id=UNPUBLISHED, author=HOSTILE, model=HOSTILE)
        network.store.write(
            PEER,
            {
                f"panel/{network.forged.cell}": claim.encode(),
                "archive": Snapshot(entries=[entry]).encode(),
            },
        )
        network.send_progress(PEER, 0, calls=8)
        network.send_claim(LIAR, bomber(12), inflated_by=3)
    network.look = look_at(network.path)
    return network
