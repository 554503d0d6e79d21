"""Picks the best dueller of several by successive halving (Karnin, Koren and Somekh, 2013)."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from corewar.mars.arena import Schedule, play
from corewar.rules import Rules
from corewar.warrior import Warrior

_LONGEST_DUEL = 80_000  # cycles; bounds what one duel adds to the work
_DUEL_WORK = 3000  # the cost of setting one up, in simulated cycles


def race(
    entrants: Sequence[Warrior],
    opponents: Sequence[Warrior],
    rules: Rules,
    random: Random,
    work: int,
) -> Warrior:
    """Each stage gets an equal share of `work`, and drops the worse half of the field.

    All entrants meet the same opponents at the same positions. Of equals, the earlier one wins.
    """
    rules = replace(rules, cycles=min(rules.cycles, _LONGEST_DUEL))
    points = dict.fromkeys(entrants, 0)
    stages = (len(points) - 1).bit_length() if opponents else 0
    spent = 0
    for stage in range(1, stages + 1):
        while spent < work * stage // stages:
            lifetimes = _duels(list(points), random.choice(opponents), rules, random)
            for entrant, (own, other) in zip(points, lifetimes, strict=True):
                # A result counts most; a quicker win or a slower loss breaks ties.
                points[entrant] += 2 * rules.cycles * ((own > other) - (own < other)) + own - other
                spent += min(own, other) + _DUEL_WORK
        ahead = sorted(points, key=lambda entrant: -points[entrant])[: (len(points) + 1) // 2]
        points = {entrant: points[entrant] for entrant in points if entrant in ahead}
    return next(iter(points))


def _duels(
    entrants: list[Warrior], opponent: Warrior, rules: Rules, random: Random
) -> list[list[int]]:
    """The lifetimes of each entrant and of the opponent that it met."""
    position = random.randint(rules.distance, rules.core_size - rules.distance)
    schedule = Schedule(
        lineups=np.array([[0, 1]], np.int64),
        positions=np.array([[0, position]], np.int64),
        first_movers=np.array([random.randrange(2)], np.int64),
    )
    # One call each, so that no duel inherits another's P-space.
    return [
        play([entrant, opponent], schedule, rules, evaluating=False, threads=1)
        .lifetimes[0]
        .tolist()
        for entrant in entrants
    ]
