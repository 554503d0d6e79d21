import pytest

from corewar import Rules, assemble, duel
from corewar.generality import Generality, generality

RULES = Rules(core_size=800, cycles=2000, processes=80, length=20, distance=20)
SITTER = assemble("jmp 0", RULES)
CORPSE = assemble("dat 0", RULES)
BRIEF = assemble("djn 0, #50", RULES)
BOMBER = assemble("add #4, 3\nmov 2, @2\njmp -2\ndat 0", RULES)


def test_ties_count_towards_generality_but_not_as_beaten():
    assert generality(SITTER, [CORPSE, BRIEF, SITTER, SITTER], RULES) == Generality(1, 0.5, 200, 4)


def test_losses_count_for_nothing():
    assert generality(BRIEF, [CORPSE, SITTER], RULES) == Generality(0.5, 0.5, 150, 2)


def test_an_opponent_is_beaten_on_the_balance_of_twenty_repeatable_rounds():
    result = duel(BOMBER, SITTER, RULES, rounds=20)
    assert 0 == result.wins[1] < result.wins[0] < result.ties
    expected = Generality(1, 1, 5 * (3 * result.wins[0] + result.ties), 1)
    assert generality(BOMBER, [SITTER], RULES) == expected
    assert generality(BOMBER, [SITTER], RULES, threads=2) == expected


def test_there_must_be_an_opponent():
    with pytest.raises(ValueError, match="at least one opponent"):
        generality(SITTER, [], RULES)
