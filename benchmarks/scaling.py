"""How many calls each node needs for the network to reach a QD score on gauntlet, by its size.

    python -m benchmarks.scaling --plot docs/images/scaling.png --real RUNS/seed-*

The nodes run the real search in one process, on a virtual clock. Each has a core of its own, on
which a job takes the CPU time that it took here. --real names runs of `benchmarks.gauntlet`.
"""

import argparse
import json
import math
import statistics
import time
from pathlib import Path

import anyio
from matplotlib.figure import Figure

from corewar.mars import warm_up
from corewar.redqueen.fixed import Gauntlet
from corewar.redqueen.presets import preset
from node.aggregate.view import view_folders
from node.aggregate.watch import look_once
from tests.support.simulation import simulate

DELAYS = (0.1, 1.0)  # seconds for a claim to reach a peer: a few hops between continents


class Remembering(Gauntlet):
    """Every node scores a peer's elite. Here that is worked out once, and charged each time."""

    def __init__(self):
        super().__init__(preset("gauntlet"))
        self._known, self._saved = {}, 0.0

    def score(self, candidate, pool):
        if candidate.id in self._known:
            self._saved += self._known[candidate.id][1]
        else:
            started = time.process_time()
            score = super().score(candidate, pool)
            self._known[candidate.id] = score, time.process_time() - started
        return self._known[candidate.id][0]

    def timed(self, job):
        started, self._saved = time.process_time(), 0.0
        result = job()
        return result, time.process_time() - started + self._saved


def calls_to(target, curve):
    return next((calls for calls, score in curve if score >= target), math.inf)


def simulated(nodes, seed, target, most_calls):
    problem = Remembering()

    def is_done(calls, score):
        return score >= target or calls * nodes >= most_calls

    return simulate(problem, nodes, seed=seed, timed=problem.timed, delays=DELAYS, is_done=is_done)


async def real(run):
    async with view_folders(
        sorted(each.parent for each in run.glob("nodes/*/node.sqlite"))
    ) as view:
        curve = look_once(view).section.data["curve"]
    return list(zip(curve["calls"], curve["qd_score"], strict=True))


def plot(needed, real_runs, target, file):
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes, sizes = figure.add_subplot(xscale="log", yscale="log"), sorted(needed)
    medians = [statistics.median(needed[size]) for size in sizes]
    ideal = [medians[0] * sizes[0] / size for size in sizes]
    axes.plot(sizes, ideal, ":", color="grey", label="one node's calls, divided evenly")
    axes.plot(sizes, medians, "o-", color="#0072B2", label="simulated, median")
    seeds = [(size, calls) for size in sizes for calls in needed[size]]
    axes.plot(*zip(*seeds, strict=True), "_", color="#0072B2", label="simulated, each seed")
    if real_runs:
        axes.plot([4.4] * len(real_runs), real_runs, "D", color="#D55E00", label="4 real nodes")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="nodes", ylabel="calls by each node")
    axes.set_title(f"Calls to reach a training QD score of {target:g} (genetic, not LLMs)", size=10)
    axes.legend(frameon=False)
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", nargs="+", type=int, default=[1, 4, 16, 64])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--target", type=float, default=45)
    parser.add_argument("--most-calls", type=int, default=3000, help="of a whole network")
    parser.add_argument("--real", nargs="*", type=Path, default=[])
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the curves; resumes")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    warm_up()
    options.keep.mkdir(parents=True, exist_ok=True)
    needed = {nodes: [] for nodes in options.nodes}
    for seed in options.seeds:
        for nodes in options.nodes:
            file = options.keep / f"{options.target:g}-{nodes}-{seed}.json"
            if not file.exists():
                curve = simulated(nodes, seed, options.target, options.most_calls)
                file.write_text(json.dumps(curve))
            needed[nodes].append(calls_to(options.target, json.loads(file.read_text())))
            print(f"seed {seed}, {nodes} nodes: {needed[nodes][-1]:.1f} calls each", flush=True)
    real_runs = [calls_to(options.target, anyio.run(real, each)) for each in options.real]
    print("4 real nodes:", *real_runs)
    if options.plot:
        plot(needed, real_runs, options.target, options.plot)


if __name__ == "__main__":
    main()
