from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from corewar import Rules, assemble, duel
from corewar.genetic import STYLES, Breeder
from corewar.genetic.race import race
from corewar.genetic.sieve import is_fertile
from corewar.genetic.solo import Solo
from corewar.warrior import Warrior

STANDARD = Rules()
TINY = Rules(core_size=800, cycles=8000, processes=800, length=20, distance=20)
IMP, SITTER, SUICIDE = (assemble(source, TINY) for source in ("mov 0, 1", "jmp 0", "dat 0"))


def bomber(step):
    return assemble(f"add #{step}, 3 \n mov 2, @2 \n jmp -2 \n dat 0, 0", TINY)


def wins(warrior, opponent, rules=TINY):
    return duel(warrior, opponent, rules, rounds=100).wins[0]


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_call_depends_on_its_arguments_alone(style):
    breeder = Breeder(style, TINY)

    def call(seed):
        return breeder.breed(seed, bomber(4) if seed % 2 else None, [SITTER], [IMP])

    in_order = [call(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(3, -1, -1))) == in_order[::-1]
    assert len(set(in_order)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "rules",
    [
        Rules(core_size=2, cycles=1, processes=1, length=1, distance=1),
        Rules(core_size=80, cycles=400, processes=80, length=5, distance=5),
        Rules(core_size=65535, cycles=300, processes=1_000_000, length=1000, distance=1000),
    ],
)
def test_any_rules_give_legal_new_warriors(style, rules):
    breeder, parent, others = Breeder(style, rules), None, []
    for seed in range(8):
        child = breeder.breed(seed, parent, others, others[:1]).warrior
        assert child != parent
        for warrior in (child, breeder.polish(seed, child, others)):
            assert Warrior.from_bytes(warrior.to_bytes(), rules) == warrior
        parent, others = child, [*others, child]


def test_a_search_that_starts_afresh_names_no_parent():
    breeder = Breeder("replicator", STANDARD)
    barren = assemble("jmp 0", STANDARD)
    children = (breeder.breed(seed, barren, [], []) for seed in range(30))
    orphan = next(child for child in children if child.parents != (barren,))
    assert orphan.parents == ()
    assert is_fertile(orphan.warrior, STANDARD)


def test_an_unknown_style_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"'paper'.*replicator"):
        Breeder("paper", TINY)


def test_a_warrior_of_a_larger_core_is_refused():
    stranger, breeder = assemble("jmp 5000", STANDARD), Breeder("replicator", TINY)
    for call in (
        lambda: breeder.breed(0, stranger, [], []),
        lambda: breeder.breed(0, IMP, [stranger], []),
        lambda: breeder.polish(0, stranger, []),
    ):
        with pytest.raises(ValueError, match="outside the core"):
            call()


def test_a_race_is_won_by_the_best_dueller_wherever_it_starts():
    field = [SUICIDE, SITTER, bomber(400), bomber(200)]
    for place in range(len(field) + 1):
        entrants = [*field[:place], bomber(4), *field[place:]]
        assert race(entrants, [SITTER], TINY, Random(place), 3_000_000) == bomber(4)


def test_the_first_entrant_wins_a_race_of_equals_or_one_without_opponents():
    twins = [assemble(f"jmp 0, {number}", TINY) for number in range(5)]
    assert race(twins, [SITTER], TINY, Random(0), 100_000) == twins[0]
    assert race([SUICIDE, SITTER], [], TINY, Random(0), 100_000) == SUICIDE


@pytest.mark.slow
def test_polish_mends_a_bad_step_and_keeps_the_instructions():
    rough = bomber(400)  # bombs two cells for ever
    polished = Breeder("balanced", TINY).polish(0, rough, [SITTER])
    assert [each._replace(a=0, b=0) for each in polished.code] == [
        each._replace(a=0, b=0) for each in rough.code
    ]
    assert wins(rough, SITTER) < 5 < 50 < wins(polished, SITTER)


@pytest.mark.slow
def test_polish_spreads_a_replicator_that_lands_on_itself():
    stage = "spl @0, {} \n mov }}-1, >-1 \n"
    rough = assemble("spl 1 \n spl 1 \n" + stage.format(400) + stage.format(200), TINY)

    def regions(warrior):
        solo = Solo(TINY)
        solo.run(warrior, 600)
        return solo.census().regions

    assert regions(Breeder("balanced", TINY).polish(0, rough, [IMP])) > 3 * regions(rough)


@pytest.mark.slow
def test_the_bomber_style_learns_to_kill_from_random_code():
    breeder = Breeder("bomber", TINY)
    bred = [breeder.breed(seed, None, [], [SITTER]).warrior for seed in range(6)]
    assert max(wins(each, SITTER) for each in bred) >= 80


@pytest.mark.slow
def test_the_replicator_style_goes_from_random_code_to_beating_a_bomber():
    breeder, imp = Breeder("replicator", STANDARD), assemble("mov 0, 1", STANDARD)
    unseen = assemble("add #3044, 3 \n mov 2, @2 \n jmp -2 \n dat 0, 0", STANDARD)

    def is_strong(warrior):
        won, lost = duel(warrior, unseen, STANDARD, rounds=100).wins
        return is_fertile(warrior, STANDARD) and won >= 60 and lost <= 5

    assert any(is_strong(breeder.breed(seed, None, [], [imp]).warrior) for seed in range(30))
