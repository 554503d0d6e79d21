"""The `genetic` operator on a hill: each call is a small search, and returns the best it found.

Most calls climb: they try cheap mutants of an elite on the hill's own duels. The others nurse
something new, from random code or by a large change. That is weak until its constants are tuned, so
it climbs first against its own kind, on a small part of the duels, and only then meets the archive.

Work is counted in duels, never in seconds, so a call gives the same warrior on any machine.
"""

from collections.abc import Callable, Sequence
from random import Random

from corewar.genetic.breeder import Child
from corewar.genetic.inventor import Inventor, Mutant
from corewar.genetic.styles import STYLES
from corewar.hill.challenge import Holder
from corewar.hill.measures import Observer
from corewar.hill.scoring import Hill
from corewar.warrior import Warrior
from qd import Grid

# Shares of the calls. The rest climb.
_FRESH = 0.12
_REBUILDING = 0.1
_EXPLORING = 0.1  # a mutant need only beat the elite of its own cell, not its parent too

# A hill is won by one warrior, so most calls trade the given parent for one of the best elites.
_GIVEN_PARENT = 0.2
_RANK_ODDS = 0.4  # of stopping at each elite, from the best down

# Work, in scores of one candidate.
_CLIMBING_WORK = 2
_NURSING_WORK = 3
_FIELD = 0.35  # the share of nursing that goes on finding a start
_NURSERY = 16  # a newcomer plays one in this many of the duels
_MUTANT_WORK = 2  # duels, for making a mutant and measuring it


class HillBreeder:
    """Safe to call from several threads. Raises ValueError for a style that does not exist."""

    def __init__(self, style_name: str, hill: Hill, grid: Grid) -> None:
        if style_name not in STYLES:
            raise ValueError(f"no genetic style is named {style_name!r}; use {', '.join(STYLES)}")
        self._style_name, self._hill, self._grid = style_name, hill, grid

    def breed(self, seed: int, parent: Warrior | None, elites: Sequence[Warrior]) -> Child | None:
        """A candidate, or None if no mutant was worth scoring. A pure function of its arguments.

        Without a parent it starts from random code. With one it may choose another of the elites,
        or none: `Child.parents` says which. The hill's opponents never lend code. Raises ValueError
        for a warrior that does not fit the rules.
        """
        random = Random(seed)
        inventor = Inventor(self._style_name, self._hill.rules, random)
        search = _Search(self._hill, self._grid, inventor, random)
        draw = random.random()
        if parent is None or draw < _FRESH:
            plan = inventor.plan()
            found = search.nurse(lambda: Mutant(inventor.create(plan)))
            return Child(found.warrior, ()) if found else None

        ranked = sorted(elites, key=lambda each: (-self._hill.score(each), each.id))
        base = _choose(ranked, random) if ranked and random.random() > _GIVEN_PARENT else parent
        mates = [each for each in ranked if each != base]
        if draw < _FRESH + _REBUILDING:
            found = search.nurse(lambda: inventor.rebuild(base, mates))
        else:
            found = search.climb(base, mates, exploring=draw < _FRESH + _REBUILDING + _EXPLORING)
        if found is None or found.warrior in (base, *mates):
            return None
        return Child(found.warrior, (base, *dict.fromkeys(found.donors)))


def _choose(ranked: Sequence[Warrior], random: Random) -> Warrior:
    rank = 0
    while random.random() > _RANK_ODDS:
        rank += 1
    return ranked[rank % len(ranked)]


class _Search:
    """The state of one call."""

    def __init__(self, hill: Hill, grid: Grid, inventor: Inventor, random: Random) -> None:
        self._hill, self._grid, self._inventor, self._random = hill, grid, inventor, random
        self._observer = Observer(hill.rules)
        self._tried: set[Warrior] = set()
        self._work = 0

    def climb(self, parent: Warrior, mates: Sequence[Warrior], *, exploring: bool) -> Mutant | None:
        """The last of a chain of mutants, each better than the one before and its cell's elite."""
        hill, duels = self._hill, self._hill.duels
        elites = {self._cell(each): each for each in reversed([parent, *mates])}
        holders = {parent: Holder(parent, duels, hill.points(parent))}
        best, found = holders[parent], None
        self._tried.add(parent)
        while self._work < _CLIMBING_WORK * len(duels):
            child, donors = self._inventor.mutate(best.warrior, mates)
            if (cell := self._admit(child)) is None:
                continue
            if exploring and cell not in elites:
                return Mutant(child, donors)
            elite = elites.get(cell, parent)
            if elite not in holders:
                holders[elite] = Holder(elite, duels, hill.points(elite))
            holder = holders[elite] if exploring or holders[elite].total > best.total else best
            played, points = holder.challenge(child, self._random.randrange(len(duels)))
            self._work += played
            if points is not None:
                hill.remember(child, points)
                best, exploring = Holder(child, duels, points), False
                found = Mutant(child, (found.donors if found else ()) + donors)
        return found

    def nurse(self, make: Callable[[], Mutant]) -> Mutant | None:
        """The best of a field that `make` gives, after a climb on a small part of the duels."""
        whole = self._hill.duels
        begin, count = self._random.randrange(len(whole)), max(len(whole) // _NURSERY, 1)
        duels, work = whole.part(begin, begin + count), _NURSING_WORK * len(whole)
        best: Holder | None = None
        donors: tuple[Warrior, ...] = ()
        while self._work < work:
            if best is None or self._work < _FIELD * work:
                mutant = make()
            else:
                mutant = Mutant(self._inventor.mutate(best.warrior, ()).warrior, donors)
            if self._admit(mutant.warrior) is None:
                continue
            played, points = (
                best.challenge(mutant.warrior, self._random.randrange(count))
                if best
                else (count, duels.play(mutant.warrior, 0, count))
            )
            self._work += played
            if points is not None:
                best, donors = Holder(mutant.warrior, duels, points), mutant.donors
        return Mutant(best.warrior, donors) if best else None

    def _admit(self, mutant: Warrior) -> int | None:
        """Its cell, or None if it has been tried or soon kills itself."""
        self._work += _MUTANT_WORK
        if mutant in self._tried:
            return None
        self._tried.add(mutant)
        return self._cell(mutant)

    def _cell(self, warrior: Warrior) -> int | None:
        measures, survived = self._observer.watch(warrior)
        return self._grid.cell(measures) if survived else None
