import time

import anyio
import pytest

from node.aggregate.view import view_folders
from node.aggregate.watch import look_once
from node.progress import Point
from tests.corewar.redqueen.bench import bomber, sitter
from tests.node.networks import author, written_network

HONEST, LIAR, SILENT = author(1), author(2), author(3)
HOSTILE = "</script><img src=x onerror=alert(1)><a href='//127.0.0.1:9'>%{x}</a><!--"


def look_at(path):
    async def look():
        async with view_folders([path]) as view:
            return look_once(view)

    return anyio.run(look, backend="trio")


@pytest.fixture(scope="package")
def look(tmp_path_factory):
    """Three nodes, with markup in every name that a stranger chooses."""
    now = int(time.time())
    history = [Point(round=1, calls=4, qd_score=1.0, coverage=0.1, ended_at=now)]
    with written_network(tmp_path_factory.mktemp("three"), HOSTILE[:60]) as network:
        network.send_claim(HONEST, bomber(12), model="genetic:bomber")
        network.send_claim(LIAR, sitter(0), inflated_by=3, model=HOSTILE)
        # Ahead of any clock, so that they are still there however slow the machine is.
        network.send_progress(HONEST, now + 3600, backend="genetic:bomber", calls=30)
        network.send_progress(
            LIAR, now + 3600, backend=HOSTILE, calls=20, cost=1.5, history=history
        )
        network.send_progress(SILENT, now - 3600, backend="openai:some-model", calls=10)
    return look_at(network.path)
