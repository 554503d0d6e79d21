"""How strong a champion a four-node `genetic` network reaches, and for how much CPU time.

    python -m benchmarks.strength CORPUS/human CORPUS/benchmark

For each seed this runs `acdc-node demo` and `acdc-node export`, as a user would. Neither is told
of the sets: they are first read when every champion has been chosen.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from corewar import Rules
from corewar.files import read_set, read_warrior
from corewar.generality import generality
from corewar.mars import warm_up


class Run(NamedTuple):
    seed: int
    cpu_minutes: float
    champion: Path


def children_cpu_seconds() -> float:
    """User and system time of every finished descendant: the demo waits for its nodes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def acdc_node(*arguments: object) -> None:
    command = [sys.executable, "-m", "node", *map(str, arguments)]
    subprocess.run(command, stdout=sys.stderr, check=True)


def evolve(seed: int, rounds: int, calls: int, folder: Path) -> Run:
    before = children_cpu_seconds()
    network, exported = folder / "network", folder / "export"
    settings = [f"--rounds={rounds}", f"--calls={calls}", f"--seed={seed}"]
    acdc_node("demo", "--nodes=4", *settings, "--dir", network)
    acdc_node("export", network / "node-0", "--to", exported)
    return Run(seed, (children_cpu_seconds() - before) / 60, exported / "champion.red")


def report(runs: list[Run], folder: Path) -> None:
    rules = Rules()
    opponents, errors, _ = read_set(folder, rules)
    print(f"\n{folder.name}: {len(opponents)} opponents; {len(errors)} files do not assemble")
    print(f"{'seed':>6} {'CPU-minutes':>12} {'generality':>11} {'beaten':>7} {'score':>6}")
    rows = {}
    for run in runs:
        result = generality(read_warrior(run.champion, rules), opponents, rules)
        rows[str(run.seed)] = run.cpu_minutes, result.generality, result.beaten, result.score
    medians = [statistics.median(column) for column in zip(*rows.values(), strict=True)]
    for name, (minutes, general, beaten, score) in [*rows.items(), ("median", medians)]:
        print(f"{name:>6} {minutes:12.1f} {general:11.3f} {beaten:7.3f} {score:6.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, help="folders of .red files to score against")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--rounds", type=int, default=16)
    parser.add_argument("--calls", type=int, default=12, help="of one node in one round")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options = parser.parse_args()
    if missing := [str(folder) for folder in options.sets if not folder.is_dir()]:
        parser.error(f"no such folder: {', '.join(missing)}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and a run resumed from it would seem cheap")

    warm_up()  # the simulator is compiled once for each installation, not for each run
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        runs = [
            evolve(seed, options.rounds, options.calls, root / f"seed-{seed}")
            for seed in dict.fromkeys(options.seeds)
        ]
        for folder in options.sets:
            report(runs, folder)


if __name__ == "__main__":
    main()
