"""The compiled part of the simulator: loads warriors, runs the handlers and records deaths.

Importing this module compiles it, or loads it from Numba's cache. It trusts its arguments:
`arena` checks them.
"""

import hashlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from corewar import warrior
from corewar.mars import handlers
from corewar.mars.seat import SLOT_BYTES, Seat

# Numba's annotations cover only part of what is used here.
numba: Any = import_module("numba")
types, intrinsic = numba.types, numba.extending.intrinsic

# Cycles between two slides of the queues.
STRETCH = 4096
# Keeps the queues' heads, which move in step, from competing for one set of the CPU's cache.
_CACHE_LINE_SLOTS = 64 // SLOT_BYTES

Numbers = NDArray[np.int64]


@intrinsic  # type: ignore[untyped-decorator]
def _handler_tables(_typing: Any) -> Any:
    """The addresses of the plain and the measuring table."""

    def generate(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
        tables = [handlers.handler_table(builder, measuring) for measuring in (False, True)]
        return context.make_tuple(builder, signature.return_type, tables)

    return types.UniTuple(types.int64, 2)(), generate


@intrinsic  # type: ignore[untyped-decorator]
def _resume(_typing: Any, _core: Any, _size: Any, _seat: Any, _clock: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return handlers.call_resume(builder, *arguments)

    return types.int64(*[types.int64] * 4), generate


def _play(
    cells: NDArray[np.uint64],
    roster: Numbers,
    empty: int,
    cycles: int,
    processes: int,
    evaluating: bool,
    core: NDArray[np.uint64],
    marks: NDArray[np.uint8],
    seats: Numbers,
    queues: NDArray[np.uint16],
    pspaces: NDArray[np.uint16],
    pspace_rows: Numbers,
    order: Numbers,
    lineups: Numbers,
    positions: Numbers,
    first_movers: Numbers,
    lifetimes: Numbers,
    counts: Numbers,
) -> None:
    plain, measuring = _handler_tables()
    size, seated = len(core), len(seats)
    for seat in range(seated):
        seats[seat, Seat.PSPACE] = pspaces[pspace_rows[seat]].ctypes.data
        seats[seat, Seat.PSPACE_SIZE] = pspaces.shape[1]
        seats[seat, Seat.LAST_RESULT] = pspaces[seat].ctypes.data
        seats[seat, Seat.TOUCHED] = marks[0].ctypes.data
        seats[seat, Seat.QUEUED] = marks[1].ctypes.data
        seats[seat, Seat.HANDLERS] = plain
    if evaluating or seated == 1:
        seats[0, Seat.HANDLERS] = measuring

    for battle in range(len(lineups)):
        core.fill(empty)
        if evaluating:
            marks.fill(0)
            pspaces.fill(0)
        for seat in range(seated):
            begin, length, start = roster[lineups[battle, seat]]
            position = positions[battle, seat]
            for offset in range(length):
                core[(position + offset) % size] = cells[begin + offset]
            queues[seat, 0] = (position + start) % size
            seats[seat, Seat.HEAD] = 0
            seats[seat, Seat.TAIL] = SLOT_BYTES
            seats[seat, Seat.SPAWNED] = 0
            lifetimes[battle, seat] = cycles
            order[seat] = (first_movers[battle] + seat) % seated
            if evaluating:
                pspaces[seat, 0] = size - 1

        living, elapsed, over = seated, 0, False
        while elapsed < cycles and not over:
            stretch = min(STRETCH, cycles - elapsed)
            elapsed += stretch
            for seat in order[:living]:
                head = np.int64(queues[seat].ctypes.data) + stretch * SLOT_BYTES
                seats[seat, Seat.TAIL] += head - seats[seat, Seat.HEAD]
                seats[seat, Seat.HEAD] = head
                seats[seat, Seat.FULL] = head + processes * SLOT_BYTES
            clock, turn = -stretch, 0
            while clock < 0 and not over:
                for index in range(living):
                    seat, ahead = order[index], order[(index + 2) % living]
                    seats[seat, Seat.NEXT] = seats[order[(index + 1) % living]].ctypes.data
                    seats[seat, Seat.TICK] = index == living - 1
                    cycles_ahead = (index + 2) // living
                    seats[seat, Seat.AHEAD] = seats[ahead, Seat.HEAD] + cycles_ahead * SLOT_BYTES
                    seats[seat, Seat.AHEAD_HANDLERS] = seats[ahead, Seat.HANDLERS]
                clock = _resume(core.ctypes.data, size, seats[order[turn]].ctypes.data, clock)
                if clock < 0:
                    turn = 0
                    while seats[order[turn], Seat.TAIL] != seats[order[turn], Seat.HEAD]:
                        turn += 1
                    dead = order[turn]
                    lifetimes[battle, dead] = elapsed + clock
                    living -= 1
                    for index in range(turn, living):
                        order[index] = order[index + 1]
                    if turn == living:
                        clock, turn = clock + 1, 0
                    over = dead == 0 if evaluating else living < 2
            for seat in order[: 0 if over else living]:
                front, waiting = queues[seat], queues[seat, stretch:]
                for index in range((seats[seat, Seat.TAIL] - seats[seat, Seat.HEAD]) // SLOT_BYTES):
                    front[index] = waiting[index]

        for seat in range(seated):
            pspaces[seat, 0] = living % size if lifetimes[battle, seat] == cycles else 0
        if evaluating:
            touched = queued = 0
            for address in range(size):
                touched += marks[0, address]
                queued += marks[1, address]
            counts[battle, 0] = seats[0, Seat.SPAWNED]
            counts[battle, 1] = touched
            counts[battle, 2] = queued


def queue_slots(processes: int) -> int:
    lines = (STRETCH + processes + 2) // _CACHE_LINE_SLOTS + 1
    return (lines | 1) * _CACHE_LINE_SLOTS


def _compile(function: Callable[..., None]) -> Callable[..., None]:
    # Numba notices changes to a function's own file only. Its cache goes by the function's name.
    sources = [Path(warrior.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    function.__qualname__ += f"_{digest[:16]}"
    i8, u8 = types.int64, types.uint64
    signature = types.void(
        u8[::1],
        i8[:, ::1],
        u8,
        i8,
        i8,
        types.boolean,
        u8[::1],
        types.uint8[:, ::1],
        i8[:, ::1],
        types.uint16[:, ::1],
        types.uint16[:, ::1],
        i8[::1],
        i8[::1],
        i8[:, ::1],
        i8[:, ::1],
        i8[::1],
        i8[:, ::1],
        i8[:, ::1],
    )
    compiled: Any = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(
        function
    )
    with FileLock(Path(compiled.stats.cache_path, "mars.lock")):
        compiled.compile(signature)
    compiled.disable_compile()
    return compiled  # type: ignore[no-any-return]


play = _compile(_play)
