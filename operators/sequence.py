"""Edits of a sequence, whatever its items are.

Each takes a sequence of at least one item and returns a new list of at least one. All chance comes
from the `Random` that is passed in. Blocks are contiguous, and short ones are the likeliest.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


def insert(random: Random, items: Sequence[T], new: T) -> list[T]:
    """Put `new` before, between or after the items."""
    return _splice(random, items, [new])


def delete(random: Random, items: Sequence[T]) -> list[T]:
    """Drop a block, but never everything."""
    if len(items) == 1:
        return list(items)
    block = _block(random, len(items), longest=len(items) - 1)
    return [*items[: block.start], *items[block.stop :]]


def duplicate(random: Random, items: Sequence[T]) -> list[T]:
    """Repeat a block right after itself."""
    block = _block(random, len(items), longest=len(items))
    return [*items[: block.stop], *items[block.start :]]


def swap(random: Random, items: Sequence[T]) -> list[T]:
    """Exchange two items."""
    swapped = list(items)
    if len(items) > 1:
        first, second = random.sample(range(len(items)), 2)
        swapped[first], swapped[second] = swapped[second], swapped[first]
    return swapped


def crossover(random: Random, items: Sequence[T], donor: Sequence[T]) -> list[T]:
    """Take a block of `donor`, as an addition or in place of a block of `items`."""
    start, stop = sorted(random.sample(range(len(donor) + 1), 2))
    gift = donor[start:stop]
    if random.random() < 0.5:
        return _splice(random, items, gift)
    start, stop = sorted(random.sample(range(len(items) + 1), 2))
    return [*items[:start], *gift, *items[stop:]]


def _splice(random: Random, items: Sequence[T], new: Sequence[T]) -> list[T]:
    place = random.randint(0, len(items))
    return [*items[:place], *new, *items[place:]]


def _block(random: Random, length: int, longest: int) -> slice:
    size = 1
    while size < longest and random.random() < 0.4:
        size += 1
    start = random.randint(0, length - size)
    return slice(start, start + size)
