from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from operators import sequence

seeds = st.integers(0, 2**32)
ranges = st.integers(1, 12).map(range)


def is_block(items):
    return items == list(range(items[0], items[0] + len(items)))


@given(seeds, ranges)
def test_insert_adds_one_item_and_keeps_the_order(seed, items):
    edited = sequence.insert(Random(seed), items, "new")
    edited.remove("new")
    assert edited == list(items)


@given(seeds, ranges)
def test_delete_drops_one_block_and_never_everything(seed, items):
    edited = sequence.delete(Random(seed), items)
    dropped = [item for item in items if item not in edited]
    assert edited and edited == sorted(set(edited))
    assert is_block(dropped) if len(items) > 1 else not dropped


@given(seeds, ranges)
def test_duplicate_repeats_one_block_in_place(seed, items):
    edited = sequence.duplicate(Random(seed), items)
    block = [item for item, count in Counter(edited).items() if count == 2]
    assert is_block(block)
    assert edited == [*items[: block[-1] + 1], *block, *items[block[-1] + 1 :]]


@given(seeds, ranges)
def test_swap_moves_exactly_two_items(seed, items):
    edited = sequence.swap(Random(seed), items)
    assert sorted(edited) == list(items)
    assert sum(new != old for old, new in enumerate(edited)) == (2 if len(items) > 1 else 0)


@given(seeds, ranges, ranges)
def test_crossover_holds_one_block_of_the_donor(seed, items, donor):
    edited = sequence.crossover(Random(seed), items, [100 + item for item in donor])
    assert is_block([item for item in edited if item >= 100])
    assert is_block([place for place, item in enumerate(edited) if item >= 100])
    kept = [item for item in edited if item < 100]
    assert kept == sorted(set(kept))


@pytest.mark.parametrize(
    ("edit", "outcomes"),
    [
        (lambda random, items: sequence.insert(random, items, "x"), {"xab", "axb", "abx"}),
        (sequence.delete, {"a", "b"}),
        (sequence.duplicate, {"aab", "abb", "abab"}),
        (sequence.swap, {"ba"}),
        (
            lambda random, items: sequence.crossover(random, items, "x"),
            {"xab", "axb", "abx", "xb", "ax", "x"},
        ),
    ],
)
def test_every_outcome_is_reached_and_the_input_is_left_alone(edit, outcomes):
    items = ["a", "b"]
    assert {"".join(edit(Random(seed), items)) for seed in range(200)} == outcomes
    assert items == ["a", "b"]
