"""Real nodes on loopback, one of each genetic style, stopped at a budget of CPU time."""

import time
from pathlib import Path

import psutil

from corewar.genetic import STYLES
from corewar.mars import warm_up
from tests.support.nodes import nodes_in

_PARTING_SECONDS = 2  # of CPU, kept back for the nodes to hand over their last records


def evolve(experiment: Path, folder: Path, seed: int, cpu_minutes: float) -> list[Path]:
    """Returns the nodes' folders. The budget includes their start, but not the one compilation."""
    warm_up()
    folder.mkdir(parents=True)
    common = "--experiment", experiment, "--seed", seed, "--workers", 1, "--wait-for", len(STYLES)
    with nodes_in(folder) as start:
        nodes = []
        for style in STYLES:
            peer = ("--peer", nodes[0].address) if nodes else ()
            nodes.append(start(style, "--backend", f"genetic:{style}", *common, *peer))
        processes = [psutil.Process(node.process.pid) for node in nodes]
        while (
            sum(sum(each.cpu_times()[:4]) for each in processes)
            < 60 * cpu_minutes - _PARTING_SECONDS
        ):
            assert all(node.process.poll() is None for node in nodes), f"see the logs in {folder}"
            time.sleep(0.5)
        for node in nodes:
            node.process.terminate()
        for node in nodes:
            node.finish()
    return [node.folder for node in nodes]
