import pytest

from corewar import Rules, assemble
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


def test_an_opponent_is_beaten_on_balance_whatever_the_order_and_threads():
    opponents = [SITTER, assemble("jmp 0, 1", RULES), assemble("jmp 0, 2", RULES)]
    result = generality(BOMBER, opponents, RULES)
    assert result.beaten == 1
    assert 100 < result.score < 200
    assert generality(BOMBER, opponents[::-1], RULES, threads=2) == result


def test_luck_with_placements_averages_out_over_the_opponents():
    """The bomber hits one cell in four, so it should beat about that share in single rounds."""
    sitters = [assemble(f"jmp 0, {number}", RULES) for number in range(200)]
    assert generality(BOMBER, sitters, RULES, rounds=1).beaten == pytest.approx(0.25, abs=0.08)


def test_there_must_be_an_opponent():
    with pytest.raises(ValueError, match="at least one opponent"):
        generality(SITTER, [], RULES)
