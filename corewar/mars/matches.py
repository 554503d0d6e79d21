"""Battles as pMARS plays them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corewar.mars.arena import Schedule, play
from corewar.mars.placement import pmars_positions
from corewar.rules import Rules
from corewar.warrior import Warrior

MAX_ROUNDS = 1_000_000  # every round's placement and outcome are held in memory


@dataclass(frozen=True)
class DuelResult:
    wins: tuple[int, int]
    ties: int


@dataclass(frozen=True)
class BattleResult:
    """`survived[w][s - 1]` counts the rounds that warrior `w` ended as one of `s` survivors."""

    survived: tuple[tuple[int, ...], ...]
    losses: tuple[int, ...]

    @property
    def scores(self) -> tuple[int, ...]:
        """By pMARS's default formula: of W warriors, each of S survivors gets (W * W - 1) // S."""
        prize = len(self.survived) ** 2 - 1
        return tuple(
            sum(rounds * (prize // sharers) for sharers, rounds in enumerate(row, 1))
            for row in self.survived
        )


def duel(
    a: Warrior,
    b: Warrior,
    rules: Rules,
    rounds: int = 1,
    position: int | None = None,
    threads: int = 1,
) -> DuelResult:
    """As `pmars -r rounds -F position`. Without a position, a fixed series of them is used."""
    (a_wins, ties), (b_wins, _) = battle([a, b], rules, rounds, position, threads).survived
    return DuelResult((a_wins, b_wins), ties)


def battle(
    warriors: Sequence[Warrior],
    rules: Rules,
    rounds: int = 1,
    position: int | None = None,
    threads: int = 1,
) -> BattleResult:
    """As `duel`, for any number of warriors. Beyond two, `position` only seeds the placements."""
    count = len(warriors)
    schedule = pmars_schedule(count, rules, rounds, position)
    outcomes = play(warriors, schedule, rules, evaluating=False, threads=threads)
    alive = outcomes.lifetimes == rules.cycles
    sharers = alive * alive.sum(axis=1, keepdims=True)
    tallies = [np.bincount(column, minlength=count + 1).tolist() for column in sharers.T]
    return BattleResult(tuple(tuple(row[1:]) for row in tallies), tuple(row[0] for row in tallies))


def pmars_schedule(count: int, rules: Rules, rounds: int, position: int | None) -> Schedule:
    """The first move passes from one warrior to the next."""
    if not count:
        raise ValueError("a battle needs at least one warrior")
    if not 0 <= rounds <= MAX_ROUNDS:
        raise ValueError(f"rounds is {rounds}; it must be from 0 to {MAX_ROUNDS}")
    positions = list(itertools.islice(pmars_positions(count, rules, position), rounds))
    return Schedule(
        lineups=np.tile(np.arange(count), (rounds, 1)),
        positions=np.array(positions, np.int64).reshape(rounds, count),
        first_movers=np.arange(rounds) % count,
    )
