"""The compiled part of the simulator: loads warriors, runs the handlers and records deaths.

Importing this module compiles it, or loads it from the cache. It trusts its arguments, which
`arena` checks and describes.
"""

import numpy as np
from numpy.typing import NDArray

from corewar.mars.compiler import call_resume, emit_handlers, entry_point, helper
from corewar.mars.seat import SLOT_BYTES, Seat

Cells = NDArray[np.uint64]
Marks = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Slots = NDArray[np.uint16]

STRETCH = 4096  # cycles between two slides of the queues
_CACHE_LINE_SLOTS = 64 // SLOT_BYTES


def queue_slots(processes: int) -> int:
    """An odd number of cache lines, so that heads that move in step don't evict each other."""
    lines = (STRETCH + processes + 2) // _CACHE_LINE_SLOTS + 1
    return (lines | 1) * _CACHE_LINE_SLOTS


@helper
def _load(core: Cells, code: Cells, position: int) -> None:
    for cell in code:
        core[position] = cell
        position = 0 if position + 1 == len(core) else position + 1


@helper
def _link(seats: Numbers, living: Numbers) -> None:
    """Join the living seats into a ring, in the order in which they move."""
    count = len(living)
    for turn in range(count):
        seat, ahead = seats[living[turn]], seats[living[(turn + 2) % count]]
        seat[Seat.NEXT] = seats[living[(turn + 1) % count]].ctypes.data
        seat[Seat.TICK] = turn == count - 1
        seat[Seat.AHEAD] = ahead[Seat.HEAD] + (turn + 2 >= count) * SLOT_BYTES
        seat[Seat.AHEAD_HANDLERS] = ahead[Seat.HANDLERS]


@helper
def _aim(seat: Numbers, queue: Slots, stretch: int, processes: int) -> None:
    """Make the front of the queue the place of the clock `-stretch`."""
    head = np.int64(queue.ctypes.data) + stretch * SLOT_BYTES
    seat[Seat.TAIL] += head - seat[Seat.HEAD]
    seat[Seat.HEAD] = head
    seat[Seat.FULL] = head + processes * SLOT_BYTES


@helper
def _slide(seat: Numbers, queue: Slots, stretch: int) -> None:
    waiting = queue[stretch:]
    for index in range((seat[Seat.TAIL] - seat[Seat.HEAD]) // SLOT_BYTES):
        queue[index] = waiting[index]


@helper
def _remove_dead(seats: Numbers, living: Numbers) -> tuple[int, int]:
    """Close the gap that the seat without processes leaves. Returns that seat and its turn."""
    turn = 0
    while seats[living[turn], Seat.TAIL] != seats[living[turn], Seat.HEAD]:
        turn += 1
    dead = living[turn]
    for later in range(turn + 1, len(living)):
        living[later - 1] = living[later]
    return dead, turn


@helper
def _photograph(
    touched: Marks, seats: Numbers, queues: Slots, picture: Marks, reading: Numbers
) -> None:
    for address in range(len(touched)):
        picture[address] = touched[address]
    for seat in range(len(seats)):
        reading[1 + 2 * seat] = (seats[seat, Seat.TAIL] - seats[seat, Seat.HEAD]) // SLOT_BYTES
        reading[2 + 2 * seat] = queues[seat, 0]


@helper
def _fight(
    resume: int,
    core: Cells,
    seats: Numbers,
    queues: Slots,
    living: Numbers,
    lifetimes: Numbers,
    cycles: int,
    processes: int,
    evaluating: bool,
    touched: Marks,
    pictures: Marks,
    readings: Numbers,
) -> int:
    """Play one battle to its end, and return the number of survivors."""
    elapsed, frame, filming = 0, 0, len(pictures) > 0
    while elapsed < cycles:
        stop = readings[frame, 0] if filming else cycles
        stretch = min(STRETCH, stop - elapsed)
        elapsed += stretch
        for seat in living:
            _aim(seats[seat], queues[seat], stretch, processes)
        clock, turn = -stretch, 0
        while clock < 0:
            _link(seats, living)
            mover = seats[living[turn]].ctypes.data
            clock = call_resume(resume, core.ctypes.data, len(core), mover, clock)
            if clock < 0:
                dead, turn = _remove_dead(seats, living)
                lifetimes[dead] = elapsed + clock
                living = living[:-1]
                if dead == 0 if evaluating else len(living) < 2:
                    if filming:
                        _photograph(touched, seats, queues, pictures[frame], readings[frame])
                    return len(living)
                if turn == len(living):
                    clock, turn = clock + 1, 0
        for seat in living:
            _slide(seats[seat], queues[seat], stretch)
        if filming and elapsed == stop:
            _photograph(touched, seats, queues, pictures[frame], readings[frame])
            frame += 1
    return len(living)


@helper
def _count(marks: Marks) -> int:
    total = np.uint32(0)
    for address in range(len(marks)):
        total = np.uint32(total + marks[address])  # a narrow sum vectorises better
    return int(total)


@entry_point("UniTuple(i8, 3)()")
def _handlers() -> tuple[int, int, int]:
    return emit_handlers()


HANDLERS = _handlers()  # addresses, which differ from one process to the next


@entry_point(
    "void(UniTuple(i8, 3), u8[::1], i8[:, ::1], u8, i8, i8, b1,"
    " u8[::1], u1[:, ::1], i8[:, ::1], u2[:, ::1], u2[:, ::1], i8[::1], i8[::1],"
    " i8[:, ::1], i8[:, ::1], i8[::1],"
    " i8[:, ::1], i8[:, ::1],"
    " u1[:, ::1], i8[:, ::1])"
)
def play(
    handlers: tuple[int, int, int],
    cells: Cells,
    roster: Numbers,
    empty: int,
    cycles: int,
    processes: int,
    evaluating: bool,
    # The arena's memory
    core: Cells,
    marks: Marks,
    seats: Numbers,
    queues: Slots,
    pspaces: Slots,
    pspace_rows: Numbers,
    order: Numbers,
    # The schedule
    lineups: Numbers,
    positions: Numbers,
    first_movers: Numbers,
    # The outcomes
    lifetimes: Numbers,
    counts: Numbers,
    # The film
    pictures: Marks,
    readings: Numbers,
) -> None:
    plain, measuring, resume = handlers
    size, seated = len(core), len(seats)
    filming = len(pictures) > 0
    for seat in range(seated):
        # Only seat 0 can be left to play alone: every other battle is over by then.
        is_measured = filming or (seat == 0 and (evaluating or seated == 1))
        seats[seat, Seat.HANDLERS] = measuring if is_measured else plain
        seats[seat, Seat.PSPACE] = pspaces[pspace_rows[seat]].ctypes.data
        seats[seat, Seat.PSPACE_SIZE] = pspaces.shape[1]
        seats[seat, Seat.LAST_RESULT] = pspaces[seat].ctypes.data
        seats[seat, Seat.TOUCHED] = marks[0].ctypes.data
        seats[seat, Seat.WRITTEN] = 1 + 2 * seat
        seats[seat, Seat.EXECUTED] = 2 + 2 * seat if filming else 1
        seats[seat, Seat.QUEUED] = marks[1].ctypes.data

    for battle in range(len(lineups)):
        core.fill(empty)
        if evaluating or filming:
            marks.fill(0)
        if evaluating:
            pspaces.fill(0)
        for seat in range(seated):
            begin, length, start = roster[lineups[battle, seat]]
            _load(core, cells[begin : begin + length], positions[battle, seat])
            queues[seat, 0] = (positions[battle, seat] + start) % size
            seats[seat, Seat.TAIL] = seats[seat, Seat.HEAD] + SLOT_BYTES
            seats[seat, Seat.SPAWNED] = 0
            lifetimes[battle, seat] = cycles
            order[seat] = (first_movers[battle] + seat) % seated
            if evaluating:
                pspaces[seat, 0] = size - 1

        left = _fight(
            resume,
            core,
            seats,
            queues,
            order,
            lifetimes[battle],
            cycles,
            processes,
            evaluating,
            marks[0],
            pictures,
            readings,
        )

        if evaluating:
            counts[battle, 0] = seats[0, Seat.SPAWNED]
            counts[battle, 1] = _count(marks[0])
            counts[battle, 2] = _count(marks[1])
        else:
            for seat in range(seated):
                pspaces[seat, 0] = left % size if lifetimes[battle, seat] == cycles else 0


@entry_point(
    "i8(i8[::1], u8[::1], i8[:, ::1], u8[::1], i8[:, ::1], u2[:, ::1], u2[:, ::1],"
    " u8[::1], i8, i8[::1], i8[::1], i8[::1], i8[::1])"
)
def duels(
    settings: Numbers,
    cells: Cells,
    roster: Numbers,
    core: Cells,
    seats: Numbers,
    queues: Slots,
    pspaces: Slots,
    candidate: Cells,
    start: int,
    which: Numbers,
    positions: Numbers,
    first_movers: Numbers,
    points: Numbers,
) -> int:
    """Returns -1, or else the first duel that is out of range, and then plays none."""
    plain, _, resume, empty, cycles, processes, distance = settings[:7]
    order, lifetimes = settings[7:9], settings[9:11]
    size = len(core)
    for duel in range(len(which)):
        is_placed = distance <= positions[duel] <= size - distance
        if not (is_placed and 0 <= which[duel] < len(roster) and 0 <= first_movers[duel] < 2):
            return duel
    for seat in range(2):
        seats[seat, Seat.HANDLERS] = plain
        seats[seat, Seat.PSPACE] = seats[seat, Seat.LAST_RESULT] = pspaces[seat].ctypes.data
        seats[seat, Seat.PSPACE_SIZE] = pspaces.shape[1]
    marks = pspaces.view(np.uint8)[:0]
    for duel in range(len(which)):
        core.fill(empty)
        pspaces.fill(0)
        begin, length, entry = roster[which[duel]]
        _load(core, candidate, 0)
        _load(core, cells[begin : begin + length], positions[duel])
        queues[0, 0], queues[1, 0] = start, (positions[duel] + entry) % size
        for seat in range(2):
            pspaces[seat, 0] = size - 1
            seats[seat, Seat.TAIL] = seats[seat, Seat.HEAD] + SLOT_BYTES
            lifetimes[seat] = cycles
            order[seat] = first_movers[duel] ^ seat
        _fight(
            resume,
            core,
            seats,
            queues,
            order,
            lifetimes,
            cycles,
            processes,
            False,
            pspaces.view(np.uint8)[0],
            marks,
            seats,
        )
        points[duel] = 0 if lifetimes[0] < cycles else 3 if lifetimes[1] < cycles else 1
    return -1
