"""Catch-up at sizes beyond real processes: the real stores and messages, with no sockets.

Every node is an author. In each round every node that is up catches up with one of its eight
neighbours. During the first rounds a share of the nodes is down, a different one each round, and
some of the others write. The simulated nodes share nothing but the results of signature checks.

    python -m benchmarks.catch_up [NODES ...]
"""

import argparse
import functools
import random
import sqlite3
import time
from dataclasses import dataclass
from typing import cast
from unittest import mock

from gossip import Identity, RecordStore, Slot, pack, unpack
from gossip.catch_up import Request, answer, reconcile
from gossip.identity import is_signed_by
from gossip.wire import to_wire

NEIGHBOURS = 8
PAYLOAD_BYTES = 100
MAX_ROUNDS = 50


def exchange(asker: RecordStore, answerer: RecordStore, rotation: float = 0.0) -> int:
    """One whole catch-up. Returns the bytes of its messages, both ways."""
    requests = reconcile(asker, rotation)
    request, total = next(requests), 0
    while True:
        sent = pack(request)
        name, argument = cast(Request, unpack(sent))
        reply = pack(answer(answerer, name, argument))
        total += len(sent) + len(reply)
        try:
            request = requests.send(unpack(reply))
        except StopIteration:
            return total


@dataclass(frozen=True)
class Outcome:
    rounds: int  # after the churn, until all digests were equal
    missing: int  # newest records that the nodes then lacked
    bytes_per_node: float
    store_bytes: int  # of the records that each node ends with
    equal_bytes: int  # of one more catch-up
    seconds_per_node: float


def simulate(nodes: int, churn: float = 0.2, churn_rounds: int = 5, seed: int = 0) -> Outcome:
    with mock.patch("gossip.record.is_signed_by", functools.cache(is_signed_by)):
        return _simulate(nodes, churn, churn_rounds, random.Random(seed))


def _simulate(nodes: int, churn: float, churn_rounds: int, chance: random.Random) -> Outcome:
    everyone = range(nodes)
    identities = [Identity(chance.randbytes(32)) for _ in everyone]
    slots = {"champion": Slot(PAYLOAD_BYTES, len)}
    stores = [RecordStore(sqlite3.connect(":memory:"), "00" * 32, slots, nodes) for _ in everyone]
    neighbours = [
        chance.sample([other for other in everyone if other != node], min(NEIGHBOURS, nodes - 1))
        for node in everyone
    ]
    newest = {}

    def write(node: int) -> None:
        payloads = {"champion": chance.randbytes(PAYLOAD_BYTES)}
        (record,) = stores[node].write(identities[node], payloads)
        newest[node] = record.author, record.slot, record.version

    def run_round(up: list[int]) -> int:
        is_up, total = set(up), 0
        for node in up:
            if reachable := [other for other in neighbours[node] if other in is_up]:
                total += exchange(stores[node], stores[chance.choice(reachable)], chance.random())
        return total

    start, total, rounds = time.process_time(), 0, 0
    for node in everyone:
        write(node)
    for _ in range(churn_rounds):
        up = chance.sample(everyone, round(nodes * (1 - churn)))
        for node in up[: len(up) // 10]:
            write(node)
        total += run_round(up)
    while len({store.digest() for store in stores}) > 1 and rounds < MAX_ROUNDS:
        total += run_round(chance.sample(everyone, nodes))
        rounds += 1
    seconds = time.process_time() - start
    return Outcome(
        rounds=rounds,
        missing=sum(len(set(newest.values()) - set(store.versions())) for store in stores),
        bytes_per_node=total / nodes,
        store_bytes=sum(len(pack(to_wire(record))) for record in stores[0].records()),
        equal_bytes=exchange(stores[0], stores[1]),
        seconds_per_node=seconds / nodes,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate catch-up under 20% churn.")
    parser.add_argument("nodes", nargs="*", type=int, default=[10, 100, 1000])
    print("nodes  rounds  missing  kB/node  x store  CPU ms/node  bytes if equal")
    for nodes in parser.parse_args().nodes:
        outcome = simulate(nodes)
        print(
            f"{nodes:5}  {outcome.rounds:6}  {outcome.missing:7}  "
            f"{outcome.bytes_per_node / 1000:7.1f}  "
            f"{outcome.bytes_per_node / outcome.store_bytes:7.1f}  "
            f"{outcome.seconds_per_node * 1000:11.1f}  {outcome.equal_bytes:14}"
        )


if __name__ == "__main__":
    main()
