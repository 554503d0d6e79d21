"""How many calls a second a node makes when every reply takes 2 s, alone and beside a slow peer.

    python -m benchmarks.throughput

The replies come from a scripted loopback server, which is no LLM. Each is a distinct warrior that
lives through the whole battle, the costliest kind to score, and the pool is full from the start.
"""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

from corewar import assemble
from corewar.mars import warm_up
from gossip import Identity
from node.storage.experiment import Experiment
from node.storage.folder import open_folder
from qd.search.payloads import Candidate, Champion
from tests.support.nodes import aggregate, nodes_in
from tests.support.scripted import Say, scripted_server

IN_FLIGHT = 8
REPLY_SECONDS = 2.0
IDEAL = IN_FLIGHT / REPLY_SECONDS


def long_lived(number):
    """It harms nobody, so none dies early. Lengths vary, so the archive has several elites."""
    loop = ["add.ab #7, 3", "jmn.f 1, @2", "jmp -2", f"dat 0, {number % 8000}"]
    return "\n".join([*loop, *[f"dat {number // 8000}, 0"] * (1 + number % 20)])


def found_with_full_pool(path, experiment):
    settings = experiment.schema.corewar
    with open_folder(path) as folder:
        folder.adopt(experiment)
        store = experiment.open_store(folder.database)
        for number in range(settings.pool_size):
            author = Identity.generate()
            code = assemble(long_lived(100_000 + number), settings.core()).to_bytes()
            candidate = Candidate(
                code=code, source="", author=author.id, operator="new", model="", parents=[]
            )
            champion = Champion(candidate=candidate, round=0, fitness=1.0)
            store.write(author, {"champion/0": champion.encode()})


def rate(rounds, workers, *, with_slow_peer):
    """Calls scored a second, from the end of the first round to the end of the last."""
    numbers = itertools.count()

    def replying_in(seconds):
        return scripted_server(
            lambda _: Say(f"```\n{long_lived(next(numbers))}\n```", delay=seconds)
        )

    with (
        tempfile.TemporaryDirectory() as scratch,
        replying_in(REPLY_SECONDS) as quick,
        replying_in(10 * REPLY_SECONDS) as slow,
        nodes_in(Path(scratch)) as start,
    ):
        experiment = Experiment.of_preset("dei")
        found_with_full_pool(Path(scratch) / "fast", experiment)
        fast = start("fast", "--backend", quick.spec(concurrency=IN_FLIGHT), "--workers", workers)
        if with_slow_peer:
            # Short rounds, so that it publishes several champions during the run.
            backend = slow.spec(concurrency=IN_FLIGHT)
            start("slow", "--peer", fast.address, "--backend", backend, "--calls", IN_FLIGHT)
        fast.wait_until(lambda: fast.progress()["rounds"] >= 1)
        started = time.monotonic()
        fast.wait_until(lambda: fast.progress()["rounds"] > rounds, patience=3600)
        seconds = time.monotonic() - started
        if with_slow_peer:
            at_work = [node for node in aggregate(fast.folder)["nodes"] if node["rounds"]]
            assert len(at_work) == 2, "no round of the slow peer reached the fast one"
    return rounds * experiment.schema.corewar.calls / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    warm_up()
    alone = rate(options.rounds, options.workers, with_slow_peer=False)
    print(f"alone: {alone:.2f} calls/s, {alone / IDEAL:.1%} of the ideal")
    beside = rate(options.rounds, options.workers, with_slow_peer=True)
    print(f"slow peer: {beside:.2f} calls/s, {beside / alone:.1%} of alone")


if __name__ == "__main__":
    main()
