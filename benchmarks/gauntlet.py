"""What four real nodes reach on the gauntlet preset in a budget of CPU time.

    python -m benchmarks.gauntlet --keep RUNS $COREWAR_CORPUS/human

The QD score is a training score. The folder that is named holds warriors that no node has met.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.network import evolve
from corewar import Warrior
from corewar.files import read_set, read_warrior
from corewar.generality import generality
from corewar.genetic.variation import arrange
from corewar.mars.arena import Arena, Outcomes, Roster, Schedule
from node.storage.experiment import Experiment
from qd.search.journal import Attempt
from tests.support.nodes import acdc_node, aggregate

KEPT_FITNESS = 0.95
OPENING_CYCLES = 1000  # alone, and before an imp could come round the core


def on_panel(warrior: Warrior, problem):
    return problem.score(Attempt(operator="", code=warrior.to_bytes()).candidate(""), None)


def rests_on_idle_lines(warrior: Warrior, problem) -> bool:
    """Whether its row would be lower if only the lines that run were counted. Data is not."""
    rules = problem.rules
    arena = Arena(rules, [None], evaluating=True)
    alone = Schedule(np.zeros((1, 1), np.int64), np.zeros((1, 1), np.int64), np.zeros(1, np.int64))
    arena.run(Roster.of([warrior], rules), alone, Outcomes.blank(1, 1), OPENING_CYCLES)
    share = np.count_nonzero(arena.queued[: len(warrior.code)]) / len(warrior.code)
    product, touched = on_panel(warrior, problem).measures
    return problem.grid.cell((share * product, touched)) != problem.grid.cell((product, touched))


def rests_on_padding(warrior: Warrior, problem) -> bool:
    """Whether lines can be deleted, one by one, until it is in a lower row and about as fit."""

    def place(each):
        result = on_panel(each, problem)
        return result.fitness, problem.grid.coordinates(problem.grid.cell(result.measures))[0]

    fitness, row = place(warrior)
    for line in reversed(range(len(warrior.code) if row else 0)):
        if len(warrior.code) == 1:
            break
        rest = [each for each in range(len(warrior.code)) if each != line]
        shorter = arrange(warrior, rest, (), problem.rules.core_size, relink=True)
        new_fitness, new_row = place(shorter)
        if new_fitness >= KEPT_FITNESS * fitness:
            if new_row < row:
                return True
            warrior = shorter
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("held_out", type=Path, help="a folder of .red files")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--cpu-minutes", type=float, default=4)
    options = parser.parse_args()
    print("seed  calls  QD score  coverage  padded  with idle lines  generality  held-out score")
    for seed in options.seeds:
        folder = options.keep / f"seed-{seed}"
        acdc_node("init", "--preset", "gauntlet", folder / "gauntlet.toml")
        nodes = evolve(folder / "gauntlet.toml", folder / "nodes", seed, options.cpu_minutes)
        summary = aggregate(*nodes)
        problem = Experiment.read(folder / "gauntlet.toml").domain().problem
        exported = acdc_node("export", *nodes, "--to", folder / "export", timeout=None)
        files = map(Path, exported.stdout.splitlines())
        champion, *elites = (read_warrior(file, problem.rules) for file in files)
        padded = sum(rests_on_padding(each, problem) for each in elites)
        idle = sum(rests_on_idle_lines(each, problem) for each in elites)
        opponents = read_set(options.held_out, problem.rules).warriors
        held_out, verified = generality(champion, opponents, problem.rules), summary["verified"]
        print(
            f"{seed:4} {sum(node['calls'] for node in summary['nodes']):6} "
            f"{verified['qd_score']:9.1f} {verified['coverage']:9.1%} {padded:7} {idle:16} "
            f"{held_out.generality:11.3f} {held_out.score:15.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
