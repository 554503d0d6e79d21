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
_FRESH = 0.08
_REBUILDING = 0.06
_EXPLORING = 0.1  # a mutant need only beat the elite of its own cell, not its parent too

# A hill is won by one warrior, so most calls trade the given parent for one of the best elites.
_GIVEN_PARENT = 0.2
_RANK_ODDS = 0.4  # of stopping at each elite, from the best down

_CLIMBING_WORK = 2  # times the hill's duels
_MUTANT_WORK = 4  # duels, for making a mutant

_NURSERY = 32  # a newcomer first plays one in this many of the duels, and then twice as many
_NURSING_WORK = 50  # times the duels of a stage
_GAPS = (300, 300, 50, 30, 18)  # how far below the champion it may be, to enter each stage
_LONGEST_NURSING = 400_000_000  # no stage begins after this many cycles, counting duels in full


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
        ranked = sorted(elites, key=lambda each: (-self._hill.score(each), each.id))
        champion = self._hill.score(ranked[0]) if ranked else 0
        draw = random.random()
        if parent is None or draw < _FRESH:
            plan = inventor.plan()
            return Child(search.nurse(lambda: Mutant(inventor.create(plan)), champion).warrior, ())

        base = _choose(ranked, random) if ranked and random.random() > _GIVEN_PARENT else parent
        mates = [each for each in ranked if each != base]
        found: Mutant | None
        if draw < _FRESH + _REBUILDING:
            found = search.nurse(inventor.rebuilder(base, mates), champion)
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
            if not self._is_new(child) or (cell := self._cell(child)) is None:
                continue
            if exploring and cell not in elites:
                return Mutant(child, donors)
            elite = elites.get(cell, parent)
            if elite not in holders:
                holders[elite] = Holder(elite, duels, hill.points(elite))
            holder = holders[elite] if exploring or holders[elite].total > best.total else best
            if winner := self._challenge(holder, child):
                hill.remember(child, winner.points)
                best, exploring = winner, False
                found = Mutant(child, (found.donors if found else ()) + donors)
        return found

    def nurse(self, make: Callable[[], Mutant], champion: float) -> Mutant:
        """The best of a field that `make` gives, after climbs on ever more of the duels.

        Each climb has other duels, so that luck in one is not carried on, and is granted only while
        the newcomer is closing in on the `champion`'s score.
        """
        whole, random = self._hill.duels, self._random
        first = make()
        warrior, donors = first.warrior, {first.warrior: first.donors}
        count = max(len(whole) // _NURSERY, 1)
        for stage, gap in enumerate(_GAPS):
            begin = random.randrange(len(whole))
            duels = whole.part(begin, begin + min(count << stage, len(whole)))
            best = Holder(warrior, duels, duels.play(warrior, 0, len(duels)))
            too_weak = 100 * best.total / len(duels) < champion - gap
            if too_weak or self._work * self._hill.rules.cycles > _LONGEST_NURSING:
                break
            self._tried = {warrior}
            end = self._work + _NURSING_WORK * len(duels)
            while self._work < end:
                if stage:
                    child = self._inventor.mutate(best.warrior, ()).warrior
                    donors[child] = donors[best.warrior]
                else:
                    child, lenders = make()
                    donors[child] = lenders
                if self._is_new(child):
                    best = self._challenge(best, child) or best
            if stage and best.warrior == warrior:
                break
            warrior = best.warrior
        return Mutant(warrior, donors[warrior])

    def _challenge(self, holder: Holder, mutant: Warrior) -> Holder | None:
        played, winner = holder.challenge(mutant, self._random)
        self._work += played
        return winner

    def _is_new(self, mutant: Warrior) -> bool:
        self._work += _MUTANT_WORK
        known = len(self._tried)
        self._tried.add(mutant)
        return len(self._tried) > known

    def _cell(self, warrior: Warrior) -> int | None:
        """None if it soon kills itself."""
        measures, survived = self._observer.watch(warrior)
        return self._grid.cell(measures) if survived else None
