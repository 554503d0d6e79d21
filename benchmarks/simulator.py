"""The simulator beside PyPI's exhaust-ma: the same battles on one core, taking turns, in CPU time.

    python -m benchmarks.simulator [--warriors FOLDER] [--repeats 5]
    python -m benchmarks.simulator --threads      # wall time, so it needs an idle machine

The two must agree on every battle's survivors. Both execute every instruction that is counted.
"""

import argparse
import itertools
import random
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from pathlib import Path

import exhaust_ma  # type: ignore[import-untyped]
import numpy as np
from _exhaust_ma import ffi, lib  # type: ignore[import-not-found]

from corewar import Rules, assemble
from corewar.files import read_set
from corewar.mars import DuelResult, Evaluation, duel, evaluate, warm_up
from corewar.mars.arena import Numbers, Schedule, play
from corewar.mars.placement import pmars_positions, seeded_positions
from corewar.warrior import Opcode, Warrior

RULES = Rules()
POSITION, ROUNDS, BATTLES = 4000, 20, 20


def bundled(*names: str) -> list[Warrior]:
    """The warriors of exhaust-ma's own benchmark."""
    folder = resources.files("exhaust_ma") / "exhaust-ma"
    return [assemble((folder / f"{name}.rc").read_bytes(), RULES) for name in names]


def exhaust_player(warriors: Sequence[Warrior], schedule: Schedule) -> Callable[[], list[set[int]]]:
    """Gives each battle's living seats. It calls the C library, with all arguments made ready."""
    seated = schedule.lineups.shape[1]
    settings = exhaust_ma.CoreSettings(warrior_count=seated)
    theirs = [exhaust_ma.Warrior.from_lines(settings, each.listing()) for each in warriors]
    battles = []
    for lineup, positions, first in zip(*(table.tolist() for table in schedule), strict=True):
        order = [(first + turn) % seated for turn in range(seated)]
        entries = [positions[seat] + warriors[lineup[seat]].start for seat in order]
        loads = [(at, theirs[index]) for at, index in zip(positions, lineup, strict=True)]
        battles.append((order, ffi.new("field_t[]", entries), loads))
    deaths = ffi.new("unsigned int[]", seated)

    def run() -> list[set[int]]:
        living = []
        with exhaust_ma.Core(settings):
            for order, entries, loads in battles:
                lib.sim_clear_core()
                for position, warrior in loads:
                    lib.sim_load_warrior(position, warrior.code_ptr, len(warrior))
                dead = seated - lib.sim_mw(seated, entries, deaths)
                living.append(set(order) - {order[turn] for turn in deaths[0:dead]})
        return living

    return run


def living_seats(lifetimes: Numbers) -> list[set[int]]:
    return [set(np.flatnonzero(row == RULES.cycles).tolist()) for row in lifetimes]


def instructions(lifetimes: Numbers) -> int:
    """A battle ends in the cycle in which its last warrior but one dies."""
    turns = np.minimum(lifetimes + 1, RULES.cycles)
    return int(np.minimum(turns, np.sort(turns, axis=1)[:, -2:-1]).sum())


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    began = clock()
    work()
    return clock() - began


def report(
    name: str,
    executed: int,
    contests: Sequence[tuple[Callable[[], object], Callable[[], object]]],
    repeats: int,
) -> None:
    times = np.array(
        [[(seconds(ours), seconds(theirs)) for ours, theirs in contests] for _ in range(repeats)]
    )
    ours, theirs = np.median(times, axis=0).sum(axis=0)
    millions = executed / 1e6
    print(f"{name:<44}{millions / ours:>6.0f}{millions / theirs:>12.0f}{theirs / ours:>8.2f}")


def compare_duels(name: str, pairs: Sequence[Sequence[Warrior]], repeats: int) -> None:
    positions = list(itertools.islice(pmars_positions(2, RULES, POSITION), ROUNDS))
    schedule = Schedule(np.tile([0, 1], (ROUNDS, 1)), np.array(positions), np.arange(ROUNDS) % 2)
    executed, contests = 0, []
    for a, b in pairs:
        ours, theirs = (
            partial(duel, a, b, RULES, ROUNDS, POSITION),
            exhaust_player([a, b], schedule),
        )
        living = theirs()
        if ours() != DuelResult((living.count({0}), living.count({1})), living.count({0, 1})):
            raise SystemExit(f"the simulators disagree on {a.name} against {b.name}")
        executed += instructions(play([a, b], schedule, RULES, evaluating=False, threads=1)[0])
        contests.append((ours, theirs))
    report(name, executed, contests, repeats)


def compare_melees(name: str, warriors: Sequence[Warrior], seated: int, repeats: int) -> None:
    """With measures on. We stop when the candidate is dead and exhaust-ma when one warrior is
    left, so only battles in which neither happens are the same work for both; only they are kept.
    """
    chance = random.Random(seated)
    executed, contests = 0, []
    for battle in range(100 * BATTLES):
        fighters = chance.choices(warriors, k=seated)
        positions = np.array([seeded_positions(seated, RULES, 0, battle)])
        schedule = Schedule(np.arange(seated)[None], positions, np.array([battle % seated]))
        run = partial(play, fighters, schedule, RULES, evaluating=True, threads=1)
        lifetimes = run().lifetimes
        (living,) = living_seats(lifetimes)
        if 0 in living and len(living) > 1:
            theirs = exhaust_player(fighters, schedule)
            if theirs() != [living]:
                raise SystemExit(f"the simulators disagree on battle {battle} of {name}")
            executed += instructions(lifetimes)
            contests.append((run, theirs))
        if len(contests) == BATTLES:
            break
    report(name, executed, contests, repeats)


def full_evaluation() -> Callable[..., Evaluation]:
    """A node's work for one candidate, at its longest: all 21 warriors live to the last cycle."""
    imps = [assemble(f"spl #0, <{-step}\nmov.i #0, 1\n", RULES) for step in range(1, 22)]
    return partial(evaluate, imps[0], imps[1:], RULES, battles=BATTLES, seed=0, measures="dei")


def compare_threads(name: str, work: Callable[..., object], repeats: int) -> None:
    one, two = (partial(seconds, partial(work, threads=n), time.perf_counter) for n in (1, 2))
    ratio = statistics.median(one() / two() for _ in range(4 * repeats))
    print(f"{name}: two threads are {ratio:.2f} times as fast as one")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--warriors", type=Path, help="also draw battles from this folder")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", action="store_true", help="compare two threads with one")
    options = parser.parse_args()
    warm_up()
    four = bundled("fixed", "jaguar", "stalker", "npaper2")
    if options.threads:
        rounds = partial(duel, four[1], four[3], RULES, 200, POSITION)
        compare_threads("a duel of 200 rounds", rounds, options.repeats)
        compare_threads("an evaluation among 21", full_evaluation(), options.repeats)
        return

    sets = {"exhaust-ma's": (four, list(itertools.combinations_with_replacement(four, 2)))}
    if options.warriors:
        # Without LDP, it doesn't matter that exhaust-ma keeps P-space by turn and not by warrior.
        warriors = [
            warrior
            for warrior in read_set(options.warriors, RULES).warriors
            if not any(each.opcode is Opcode.LDP for each in warrior.code)
        ]
        chance = random.Random(0)
        sets[f"{options.warriors.name}/"] = (
            warriors,
            [(chance.choice(warriors), chance.choice(warriors)) for _ in range(40)],
        )
    print(f"{'Million instructions a second':<44}{'ours':>6}{'exhaust-ma':>12}{'ratio':>8}")
    for name, (warriors, pairs) in sets.items():
        compare_duels(f"duels, {name} warriors", pairs, options.repeats)
        for seated in (5, 21):
            compare_melees(
                f"melees of {seated}, {name} warriors", warriors, seated, options.repeats
            )
    work = full_evaluation()
    cost = statistics.median(seconds(work) for _ in range(options.repeats))
    if work().fitness != 1:
        raise SystemExit("a warrior died in the evaluation that was meant to be full")
    print(f"An evaluation among 21 imps that all survive: {cost:.2f} CPU-seconds")


if __name__ == "__main__":
    main()
