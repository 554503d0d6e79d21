"""Where warriors are loaded. The first is always at 0; only integer arithmetic is used."""

import itertools
from collections.abc import Iterator

from corewar.rules import Rules

_MODULUS = 2**31 - 1  # of Park and Miller's "minimal standard" generator, which pMARS uses
_DEFAULT_STATE = 1_234_567_890
_MASK = 2**64 - 1


def capacity(rules: Rules) -> int:
    """The most warriors that one core holds."""
    return rules.core_size // rules.distance


def _check_fit(count: int, rules: Rules) -> None:
    if count > capacity(rules):
        raise ValueError(
            f"{count} warriors, {rules.distance} cells apart, do not fit a core of "
            f"{rules.core_size}; use at most {capacity(rules)}, or let them fight in pairs"
        )


def _choices(count: int, rules: Rules) -> int:
    """One more than the cells to spare when each warrior has just its minimum distance."""
    return rules.core_size - count * rules.distance + 1


def _spread(count: int, rules: Rules, draws: Iterator[int]) -> list[int]:
    """Share out the spare cells at random, then shuffle all but the first warrior."""
    gaps = sorted(next(draws) % _choices(count, rules) for _ in range(count - 1))
    positions = [0, *(gap + rank * rules.distance for rank, gap in enumerate(gaps, 1))]
    for seat in range(1, count):
        other = seat + next(draws) % (count - seat)
        positions[seat], positions[other] = positions[other], positions[seat]
    return positions


def seeded_positions(count: int, rules: Rules, seed: int, battle: int) -> list[int]:
    """Changing this changes every fitness, and so needs a new engine version."""
    _check_fit(count, rules)
    return _spread(count, rules, _splitmix(next(_splitmix(seed)) + battle))


def _splitmix(state: int) -> Iterator[int]:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    while True:
        state = (state + 0x9E3779B97F4A7C15) & _MASK
        mixed = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & _MASK
        yield mixed ^ mixed >> 31


def pmars_positions(count: int, rules: Rules, position: int | None) -> Iterator[list[int]]:
    """The positions in each round of `pmars -F position`, without end."""
    _check_fit(count, rules)
    if position is not None and not rules.distance <= position < _MODULUS:
        raise ValueError(
            f"position is {position}; it must be from the minimum distance, {rules.distance}, "
            f"to {_MODULUS - 1}"
        )
    states = _minimal_standard(_DEFAULT_STATE if position is None else position - rules.distance)
    if count == 2:
        return ([0, rules.distance + state % _choices(2, rules)] for state in states)
    next(states)  # only a duel uses the given position itself
    return (
        _by_trial(count, rules, states) or _spread(count, rules, states) for _ in itertools.count()
    )


def _minimal_standard(state: int) -> Iterator[int]:
    while True:
        yield state
        state = state * 16807 % _MODULUS


def _by_trial(count: int, rules: Rules, draws: Iterator[int]) -> list[int] | None:
    """Draw each position until it is clear of the others, with as much patience as pMARS has.

    Every 21st clash drops the warriors from the one that was hit onwards; the 85th gives up.
    """
    positions, clashes = [0], 0
    while len(positions) < count:
        drawn = rules.distance + next(draws) % _choices(2, rules)
        near = (seat for seat, other in enumerate(positions) if abs(drawn - other) < rules.distance)
        hit = next(near, None)
        if hit is None:
            positions.append(drawn)
            continue
        clashes += 1
        if clashes == 85:
            return None
        if clashes % 21 == 0:
            del positions[hit:]
    return positions
