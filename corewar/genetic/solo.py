"""What a warrior does in an empty core.

Duels between warriors that can survive are mostly long ties, which say little. A few thousand
cycles alone cost far less, and give counts that change gradually with the code.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corewar.mars.arena import Arena, Numbers, Outcomes, Roster, Schedule
from corewar.mars.cells import EMPTY, Part, encode
from corewar.rules import Rules
from corewar.warrior import Warrior

Cells = NDArray[np.uint64]

REGION = 16  # cells; about what one copy of a small warrior takes
BLOCK = 8  # cells; one write in each is enough to hit most warriors


class Census(NamedTuple):
    regions: int  # that hold a process
    processes: int
    cells: int  # executed or written
    blocks: int  # that hold such a cell


class Survey(NamedTuple):
    """One entry for each warrior of a batch."""

    alive: NDArray[np.bool_]
    spawned: Numbers
    touched: Numbers
    queued: Numbers


class Solo:
    """A core that one thread uses again and again. Warriors and cycles must fit the rules."""

    def __init__(self, rules: Rules) -> None:
        self._arena = arena = Arena(rules, [None], evaluating=True)
        self._forms = _forms(arena.core)
        self._blocks = arena.touched[: rules.core_size // BLOCK * BLOCK].view(np.uint64)
        self._queued = arena.queued.view(np.bool_)
        self._schedule, self._outcomes = _each_alone(1), Outcomes.blank(1, 1)
        self._warrior, self._cells = Warrior(EMPTY), encode(EMPTY)
        self._empty = self._cells[0]

    def run(self, warrior: Warrior, cycles: int) -> int:
        """Load a warrior into the emptied core and run it. Returns the cycles that it survived."""
        if warrior is not self._warrior:
            self._warrior, self._cells = warrior, encode(warrior.code)
        roster = Roster(self._cells, np.array([[0, len(self._cells), warrior.start]], np.int64))
        self._arena.run(roster, self._schedule, self._outcomes, cycles)
        return int(self._outcomes.lifetimes[0, 0])

    def census(self) -> Census:
        """The counts at the end of a `run` that the warrior survived."""
        addresses = self._arena.processes(0)
        # A process that stands on an empty cell is as good as dead.
        living = addresses[self._arena.core[addresses] != self._empty]
        return Census(
            regions=int(np.count_nonzero(np.bincount(living // REGION))),
            processes=len(living),
            cells=int(self._outcomes.counts[0, 1]),
            blocks=int(np.count_nonzero(self._blocks)),
        )

    def copies(self) -> int:
        """The regions in which the last `run` reached two unlike neighbours from its warrior.

        Numbers are ignored, since copying changes them. An imp or a carpet of one instruction
        spreads too, but carries no other code along, so it does not count.
        """
        own = {pair for pair in pairwise(_forms(self._cells).tolist()) if pair[0] != pair[1]}
        places = np.flatnonzero(self._queued[:-1] & self._queued[1:])
        firsts, seconds = self._forms[places], self._forms[places + 1]
        found = zip((places // REGION).tolist(), firsts.tolist(), seconds.tolist(), strict=True)
        return len({region for region, first, second in found if (first, second) in own})

    def survey(self, batch: Cells, cycles: int) -> Survey:
        """Run each row as a warrior that starts at its top."""
        count, length = batch.shape
        entries = np.zeros((count, 3), np.int64)
        entries[:, 0], entries[:, 1] = np.arange(count) * length, length
        outcomes = Outcomes.blank(count, 1)
        self._arena.run(Roster(batch.ravel(), entries), _each_alone(count), outcomes, cycles)
        return Survey(outcomes.lifetimes[:, 0] == cycles, *outcomes.counts.T)


def _each_alone(count: int) -> Schedule:
    return Schedule(
        lineups=np.arange(count, dtype=np.int64).reshape(count, 1),
        positions=np.zeros((count, 1), np.int64),
        first_movers=np.zeros(count, np.int64),
    )


def _forms(cells: Cells) -> NDArray[np.uint16]:
    """A view of each cell's opcode, modifier and modes."""
    return cells.view(np.uint16)[Part.FORM // 2 :: 4]
