"""A Core War node's memory while it evolves among peers, and then its CPU while it only serves.

Every node is a real `acdc-node join` on loopback, on the dei preset with the genetic backend. The
figures are the founder's, with any children. Once a minute it prints a row. `--peer-rounds` spares
a small machine: the peers then only serve once they have done that many.

    python -m benchmarks.soak [--minutes 20] [--idle-minutes 2] [--peers 1] [--peer-rounds R]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from corewar.mars import warm_up
from node.storage.folder import DATABASE
from tests.support.nodes import Node, nodes_in

SAMPLE_SECONDS = 5
MEGABYTE = 10**6


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def sample(node: Node) -> Sample:
    assert node.process.poll() is None, node.log.read_text()
    process = psutil.Process(node.process.pid)
    family = [process, *process.children(recursive=True)]
    return Sample(
        time.monotonic(),
        sum(sum(each.cpu_times()[:2]) for each in family),
        sum(each.memory_info().rss for each in family) / MEGABYTE,
    )


def watch_evolution(node: Node) -> list[Sample]:
    print("minute  CPU s  rounds  calls  received  resident MB  database MB  open files  threads")
    process, samples, next_row = psutil.Process(node.process.pid), [sample(node)], 1
    while (progress := node.progress())["state"] != "finished":
        time.sleep(SAMPLE_SECONDS)
        samples.append(now := sample(node))
        if now.seconds - samples[0].seconds >= 60 * next_row:
            database = sum(file.stat().st_size for file in node.folder.glob(f"{DATABASE}*"))
            print(
                f"{next_row:6}{now.cpu_seconds:7.0f}{progress['rounds']:8}{progress['calls']:7}"
                f"{progress['counts'].get('received', 0):10}{now.megabytes:13.1f}"
                f"{database / MEGABYTE:13.1f}{process.num_fds():12}{process.num_threads():9}",
                flush=True,
            )
            next_row += 1
    return samples


def report_memory(samples: list[Sample]) -> None:
    sizes = [each.megabytes for each in samples]
    quarter = max(1, len(sizes) // 4)
    medians = [statistics.median(sizes[n * quarter :][:quarter] or sizes) for n in range(4)]
    print(f"Resident memory: at most {max(sizes):.1f} MB")
    print(f"Median of each quarter: {', '.join(f'{each:.1f}' for each in medians)} MB", flush=True)


def report_idling(node: Node, minutes: float) -> None:
    before = sample(node)
    time.sleep(60 * minutes)
    after = sample(node)
    share = (after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds)
    print(f"Idle for {minutes:g} minutes: {share:.2%} of a core, {after.megabytes:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description="Watch a node's memory, then its idle CPU.")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--idle-minutes", type=float, default=2)
    parser.add_argument("--peers", type=int, default=1)
    parser.add_argument("--peer-rounds", type=int)
    options = parser.parse_args()
    warm_up()  # a first start would also count the process that compiles the simulator
    flags = ["--minutes", options.minutes, "--stay", "--workers", 1, "--parent", os.getpid()]
    with tempfile.TemporaryDirectory() as folder, nodes_in(Path(folder)) as start:
        founder = start("founder", *flags)
        flags += ["--peer", founder.address]
        flags += ["--rounds", options.peer_rounds] if options.peer_rounds else []
        peers = [start(f"peer-{number}", *flags) for number in range(options.peers)]
        report_memory(watch_evolution(founder))
        for peer in peers:
            peer.wait_for_state("finished")
        report_idling(founder, options.idle_minutes)


if __name__ == "__main__":
    main()
