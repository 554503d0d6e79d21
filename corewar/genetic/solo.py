"""What a warrior does in an empty core.

Duels between warriors that can survive are mostly long ties, which say little. A few thousand
cycles alone cost far less, and give counts that change gradually with the code.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corewar.mars.cells import Part, encode
from corewar.mars.seat import SEAT_WORDS, SLOT_BYTES, Seat
from corewar.rules import Rules
from corewar.warrior import Instruction, Mode, Modifier, Opcode, Warrior

Cells = NDArray[np.uint64]
Numbers = NDArray[np.int64]

REGION = 16  # cells; about what one copy of a small warrior takes
BLOCK = 8  # cells; one write in each is enough to hit most warriors

_EMPTY = Warrior((Instruction(Opcode.DAT, Modifier.F, Mode.DIRECT, 0, Mode.DIRECT, 0),))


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


class _Tables(NamedTuple):
    """The kernel's last arguments, with a row for each battle."""

    lineups: Numbers
    positions: Numbers
    first_movers: Numbers
    lifetimes: Numbers
    counts: Numbers

    @staticmethod
    def blank(battles: int) -> "_Tables":
        return _Tables(
            np.arange(battles, dtype=np.int64).reshape(battles, 1),
            np.zeros((battles, 1), np.int64),
            np.zeros(battles, np.int64),
            np.zeros((battles, 1), np.int64),
            np.zeros((battles, 3), np.int64),
        )


class Solo:
    """A core that one thread uses again and again. Warriors must fit the rules."""

    def __init__(self, rules: Rules) -> None:
        from corewar.mars import kernel

        self._kernel = kernel.play
        self._processes = min(rules.processes, rules.cycles + 1)
        self._warrior, self._cells = _EMPTY, encode(_EMPTY.code)
        self._empty = self._cells[0]
        self._core = np.empty(rules.core_size, np.uint64)
        self._forms = _forms(self._core)
        marks = np.zeros((2, -(-rules.core_size // BLOCK) * BLOCK), np.uint8)
        self._blocks = marks[0].view(np.uint64)
        self._queued = marks[1].view(np.bool_)
        self._seats = np.zeros((1, SEAT_WORDS), np.int64)
        self._queues = np.zeros((1, kernel.queue_slots(self._processes)), np.uint16)
        pspaces = np.zeros((1, rules.pspace_size), np.uint16)
        pspace_rows, order = np.zeros((2, 1), np.int64)
        self._memory = (self._core, marks, self._seats, self._queues, pspaces, pspace_rows, order)
        self._one_battle = _Tables.blank(1)

    def run(self, warrior: Warrior, cycles: int) -> int:
        """Load a warrior into the emptied core and run it. Returns the cycles that it survived."""
        if warrior is not self._warrior:
            self._warrior, self._cells = warrior, encode(warrior.code)
        roster = np.array([[0, len(self._cells), warrior.start]], np.int64)
        self._play(self._cells, roster, cycles, self._one_battle)
        return int(self._one_battle.lifetimes[0, 0])

    def census(self) -> Census:
        """The counts at the end of a `run` that the warrior survived."""
        waiting = (self._seats[0, Seat.TAIL] - self._seats[0, Seat.HEAD]) // SLOT_BYTES
        addresses = self._queues[0, :waiting]
        # A process that stands on an empty cell is as good as dead.
        living = addresses[self._core[addresses] != self._empty]
        return Census(
            regions=int(np.count_nonzero(np.bincount(living // REGION))),
            processes=len(living),
            cells=int(self._one_battle.counts[0, 1]),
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
        roster = np.zeros((count, 3), np.int64)
        roster[:, 0], roster[:, 1] = np.arange(count) * length, length
        tables = _Tables.blank(count)
        self._play(batch.ravel(), roster, cycles, tables)
        return Survey(tables.lifetimes[:, 0] == cycles, *tables.counts.T)

    def _play(self, cells: Cells, roster: Numbers, cycles: int, tables: _Tables) -> None:
        self._kernel(
            cells, roster, self._empty, cycles, self._processes, True, *self._memory, *tables
        )


def _forms(cells: Cells) -> NDArray[np.uint16]:
    """A view of each cell's opcode, modifier and modes."""
    return cells.view(np.uint16)[Part.FORM // 2 :: 4]
