from random import Random

import numpy as np
import pytest

from corewar import Rules, assemble
from corewar.genetic.sieve import is_fertile, sift
from corewar.genetic.solo import Census, Solo
from corewar.mars import evaluate
from corewar.mars.cells import encode

RULES = Rules()
CHAIN = "spl 1 \n spl @0, 1009 \n mov }-1, >-1"


def ran(source, cycles, rules=RULES):
    solo = Solo(rules)
    assert solo.run(assemble(source, rules), cycles) == cycles
    return solo


@pytest.mark.parametrize(
    ("source", "cycles", "census"),
    [
        ("jmp 0", 100, Census(regions=1, processes=1, cells=1, blocks=1)),
        ("mov 0, 1", 100, Census(regions=1, processes=1, cells=101, blocks=13)),
        ("spl 1 \n spl 1 \n jmp 0", 5000, Census(regions=1, processes=4, cells=3, blocks=1)),
        # The process sent to 100 stands on an empty cell.
        ("spl 100 \n jmp 0", 1, Census(regions=1, processes=1, cells=1, blocks=1)),
        (
            "mov 2, 101 \n spl 100 \n jmp 0",
            50,
            Census(regions=2, processes=2, cells=4, blocks=2),
        ),
    ],
)
def test_census(source, cycles, census):
    assert ran(source, cycles).census() == census


def test_census_keeps_to_the_limit_on_processes_in_a_core_of_any_size():
    rules = Rules(core_size=83, cycles=500, processes=7, length=5, distance=5)
    assert ran("spl 1 \n jmp -1", 499, rules).census().processes == 7


def test_a_run_reports_death_and_leaves_nothing_to_the_next():
    solo = ran(CHAIN, 2000)
    assert solo.run(assemble("nop 0 \n nop 0", RULES), 100) == 2
    solo.run(assemble("mov 0, 1", RULES), 100)
    assert solo.census() == ran("mov 0, 1", 100).census()


def test_only_running_copies_of_two_instructions_count():
    assert 45 <= ran(CHAIN, 300).copies() <= 52  # a generation takes six cycles
    assert ran("mov 0, 1", 300).copies() == 0
    assert ran("mov 2, >2 \n jmp -1 \n spl 0, 20", 300).copies() == 1  # itself
    assert is_fertile(assemble(CHAIN, RULES), RULES)
    assert not is_fertile(assemble("spl 0 \n mov 0, 1", RULES), RULES)


def test_survey_agrees_with_evaluate():
    rules = Rules(cycles=96)
    sources = [CHAIN, "nop 0 \n dat 0 \n dat 0", "spl 0 \n mov 0, 1 \n dat 0"]
    warriors = [assemble(source, rules) for source in sources]
    survey = Solo(rules).survey(np.array([encode(each.code) for each in warriors]), 96)
    assert survey.alive.tolist() == [True, False, True]
    for row, warrior in enumerate(warriors):
        measured = evaluate(warrior, [], rules, battles=1, seed=0, measures="drq")
        assert (survey.spawned[row], survey.queued[row]) == measured.measures


def test_the_sieve_finds_the_order_in_which_instructions_replicate():
    stock = assemble(CHAIN + "\n dat 0 \n spl 0 \n mov 0, 1 \n jmp -1", RULES).code
    random = Random(0)
    found = sift(lambda: random.choice(stock), RULES, random, 2_000_000)
    assert any(each.code[:3] == stock[:3] for each in found)
    assert all(is_fertile(each, RULES) for each in found)


def test_the_sieve_finds_nothing_where_nothing_copies():
    stock = assemble("spl 0 \n spl 1 \n jmp -1 \n spl >1, 5", RULES).code
    random = Random(0)
    assert sift(lambda: random.choice(stock), RULES, random, 500_000) == []
