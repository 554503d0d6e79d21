"""Finds the rare scraps of random code that copy themselves.

A few in a million do. They are run in bulk, briefly and in a small core, at well under a
microsecond each, and only the few hundred that reach the most addresses get a closer look.
"""

from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np

from corewar.genetic.solo import Cells, Solo
from corewar.mars.cells import encode
from corewar.rules import Rules
from corewar.warrior import Instruction, Warrior

_FERTILE = 8  # copies, at which a warrior is taken to replicate
_LENGTH = 4
_SMALL_CORE = 400
_SURVEY_CYCLES = 96
_LOOK_CYCLES = 384
_SCRAP_WORK = 60  # all that one scrap costs, in simulated cycles
_SCRAPS_PER_INSTRUCTION = 50  # drawn; making instructions costs more than running them
_SCRAPS_PER_LOOK = 500


def is_fertile(warrior: Warrior, rules: Rules) -> bool:
    return _copies(warrior, Solo(replace(rules, cycles=_LOOK_CYCLES))) >= _FERTILE


def sift(draw: Callable[[], Instruction], rules: Rules, random: Random, work: int) -> list[Warrior]:
    """Scraps made of instructions from `draw`, the most fertile first. There may be none."""
    count = work // _SCRAP_WORK
    stock = tuple(draw() for _ in range(1 + count // _SCRAPS_PER_INSTRUCTION))
    length = min(_LENGTH, rules.length)
    picks = np.frombuffer(random.randbytes(4 * count * length), "<u4").reshape(-1, length)
    picks = picks % len(stock)

    size = min(_SMALL_CORE, rules.core_size)
    small = Solo(replace(rules, core_size=size, cycles=_SURVEY_CYCLES, length=1, distance=1))
    survey = small.survey(_fold(encode(stock), rules.core_size, size)[picks], _SURVEY_CYCLES)
    # Without processes of its own to send, code can move but not multiply.
    (rows,) = np.nonzero(survey.alive & (survey.spawned > _SURVEY_CYCLES // 10))
    # One scrap for each behaviour, or the commonest ones would take every look.
    behaviours = (survey.queued[rows] << 32) + (survey.touched[rows] << 16) + survey.spawned[rows]
    _, firsts = np.unique(behaviours, return_index=True)
    chosen = rows[firsts[::-1][: count // _SCRAPS_PER_LOOK]]

    solo = Solo(replace(rules, cycles=_LOOK_CYCLES))
    scraps = [Warrior(tuple(stock[pick] for pick in picks[row].tolist())) for row in chosen]
    counts = {scrap: _copies(scrap, solo) for scrap in scraps}
    return sorted((each for each in counts if counts[each] >= _FERTILE), key=lambda s: -counts[s])


def _copies(warrior: Warrior, solo: Solo) -> int:
    solo.run(warrior, _LOOK_CYCLES)
    return solo.copies()


def _fold(cells: Cells, size: int, smaller: int) -> Cells:
    """The same code for a smaller core: short offsets, backwards too, stay what they are."""
    parts = cells.view(np.uint16).reshape(-1, 4).copy()
    numbers = parts[:, :2].astype(np.int64)
    parts[:, :2] = np.where(numbers > size // 2, numbers - size, numbers) % smaller
    return parts.view(np.uint64).ravel()
