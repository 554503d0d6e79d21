"""Plays lists of battles: checks what the kernel trusts, and shares the work among threads."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corewar.mars.cells import encode
from corewar.mars.seat import SEAT_WORDS
from corewar.rules import Rules
from corewar.warrior import Instruction, Mode, Modifier, Opcode, Warrior

Numbers = NDArray[np.int64]

_EMPTY = Warrior((Instruction(Opcode.DAT, Modifier.F, Mode.DIRECT, 0, Mode.DIRECT, 0),))
# Python sees Ctrl-C only between calls of the kernel, so a call gets about this many instructions.
_INSTRUCTIONS_PER_CALL = 20_000_000
_CALLS_PER_THREAD = 16  # battles differ in length; small shares let the threads finish together


class Schedule(NamedTuple):
    """A row for each battle, and a column for each seat."""

    lineups: Numbers  # indices into the warriors
    positions: Numbers
    first_movers: Numbers  # one seat for each battle


class Outcomes(NamedTuple):
    lifetimes: Numbers  # by battle and seat, the cycles survived: all of them if alive at the end
    counts: Numbers  # by battle, seat 0's processes spawned, cells touched and addresses queued


def play(
    warriors: Sequence[Warrior], schedule: Schedule, rules: Rules, *, evaluating: bool, threads: int
) -> Outcomes:
    """Without `evaluating` these are pMARS's rounds: each ends when one warrior is left, and
    P-space lasts through them. With it, seat 0 is measured, a battle ends when seat 0 is dead, and
    each battle has fresh, private P-space.
    """
    if threads < 1:
        raise ValueError(f"threads is {threads}; it must be at least 1")
    code = [_cells(warrior, rules) for warrior in warriors]
    from corewar.mars import kernel

    cells = np.concatenate(code)
    lengths = [len(each) for each in code]
    begins = np.cumsum([0, *lengths[:-1]])
    roster = np.column_stack([begins, lengths, [each.start for each in warriors]]).astype(np.int64)
    battles, seated = schedule.lineups.shape
    outcomes = Outcomes(np.zeros((battles, seated), np.int64), np.zeros((battles, 3), np.int64))
    processes = min(rules.processes, rules.cycles + 1)
    pspace_rows = np.arange(seated) if evaluating else _pspace_rows(warriors)
    if threads > 1 and not evaluating and any(map(_reads_pspace, warriors)):
        threads = 1  # each round depends on the one before

    share = _INSTRUCTIONS_PER_CALL // (seated * rules.cycles + rules.core_size)
    if threads > 1:
        share = min(share, battles // (threads * _CALLS_PER_THREAD))
    share = max(share, 1)
    pending = deque(slice(first, first + share) for first in range(0, battles, share))

    def work() -> None:
        pspaces = np.zeros((seated, rules.pspace_size), np.uint16)
        pspaces[:, 0] = rules.core_size - 1
        memory = (
            np.empty(rules.core_size, np.uint64),
            np.zeros((2, rules.core_size), np.uint8),
            np.zeros((seated, SEAT_WORDS), np.int64),
            np.zeros((seated, kernel.queue_slots(processes)), np.uint16),
            pspaces,
            pspace_rows,
            np.empty(seated, np.int64),
        )
        fixed = (cells, roster, _cells(_EMPTY, rules)[0], rules.cycles, processes, evaluating)
        while True:
            try:
                rows = pending.popleft()
            except IndexError:
                return
            kernel.play(*fixed, *memory, *(table[rows] for table in (*schedule, *outcomes)))

    helpers = min(threads, len(pending)) - 1
    if helpers < 1:
        work()
        return outcomes
    with ThreadPoolExecutor(helpers, "mars") as pool:
        try:
            futures = [pool.submit(work) for _ in range(helpers)]
            work()
        finally:
            pending.clear()
    for future in futures:
        future.result()
    return outcomes


@lru_cache(maxsize=4096)
def _cells(warrior: Warrior, rules: Rules) -> NDArray[np.uint64]:
    length = len(warrior.code)
    if not 1 <= length <= rules.length:
        raise ValueError(
            f"a warrior has {length} instructions; the rules allow 1 to {rules.length}"
        )
    if not 0 <= warrior.start < rules.core_size:
        raise ValueError(f"a warrior starts at {warrior.start}, outside the core")
    if not all(0 <= a < rules.core_size > b >= 0 for _, _, _, a, _, b in warrior.code):
        raise ValueError(
            f"a warrior has a number outside the core of {rules.core_size}; "
            "assemble it with the rules that it fights under"
        )
    return encode(warrior.code)


def _reads_pspace(warrior: Warrior) -> bool:
    """Opcodes are only ever copied, so no LDP can appear in a core that was loaded with none."""
    return any(instruction.opcode is Opcode.LDP for instruction in warrior.code)


def _pspace_rows(warriors: Sequence[Warrior]) -> Numbers:
    """Each warrior uses the P-space of the first one with its PIN."""
    pins = [warrior.pin for warrior in warriors]
    rows = [seat if pin is None else pins.index(pin) for seat, pin in enumerate(pins)]
    return np.array(rows, np.int64)
