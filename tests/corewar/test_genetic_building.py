from random import Random

import pytest

from corewar import Rules, Warrior
from corewar.genetic import STYLES
from corewar.genetic.building import Builder
from corewar.genetic.draft import Draft
from corewar.genetic.inventor import Inventor
from corewar.genetic.solo import Solo
from corewar.genetic.variation import ROOM, Variation
from corewar.hill import measure
from corewar.mars.arena import Arena, Outcomes, Roster
from corewar.mars.cells import encode
from corewar.mars.matches import pmars_schedule
from tests.corewar.mars_support import RULES, listed

STANDARD = Rules()
BOMBER = listed("DAT.F #0, #0", "ADD.AB #4, $-1", "MOV.I $-2, @-2", "JMP.B $-2, #7", start=1)
CLEAR = listed("DAT.F #0, #50", "MOV.I $2, >-1", "JMP.B $-1, #7", "DAT.F #1, #1", start=1)


def built(warrior, seed, *steps):
    random, draft = Random(seed), Draft.of(warrior, 8000)
    draw = Variation(STYLES["balanced"], STANDARD, random).instruction
    builder = Builder(STANDARD, random, draw)
    for step in steps:
        step(builder, draft)
    return draft.assemble(8000)


def after(warrior, cycles):
    """The core, and where the processes are."""
    arena = Arena(STANDARD, [None], evaluating=True)
    schedule = pmars_schedule(1, STANDARD, 1, None)
    arena.run(Roster.of([warrior], STANDARD), schedule, Outcomes.blank(1, 1), cycles)
    return arena.core, arena.processes(0).tolist()


def test_a_draft_left_alone_gives_its_warrior_back():
    for name, rules in RULES.items():
        variation = Variation(STYLES["balanced"], rules, Random(name))
        for warrior in (variation.create() for _ in range(100)):
            assert Draft.of(warrior, rules.core_size).assemble(rules.core_size) == warrior


def test_labels_survive_a_line_put_in_and_taken_out():
    draft, (filler,) = Draft.of(BOMBER, 8000), Draft.of(listed("NOP.F #0, #0"), 8000).lines
    draft.append(draft.start, filler)
    assert draft.assemble(8000) == listed(
        "DAT.F #0, #0", "ADD.AB #4, $-1", "NOP.F #0, #0", "MOV.I $-3, @-3", "JMP.B $-3, #7", start=1
    )
    draft.remove(filler)
    assert draft.assemble(8000) == BOMBER


@pytest.mark.parametrize("seed", range(5))
def test_booted_code_runs_from_a_whole_copy_elsewhere(seed):
    booted = built(BOMBER, seed, Builder.boot)
    core, (address,) = after(booted, len(booted.code) - len(BOMBER.code))
    assert address > len(booted.code)
    assert core[address - 1 : address + 3].tolist() == encode(BOMBER.code).tolist()


@pytest.mark.parametrize("length", range(3, 12))
def test_multiplied_code_runs_in_about_one_process_for_each_line(length):
    warrior = built(listed(*["JMP.B #0, #0"] * length), length, Builder.multiply)
    _, addresses = after(warrior, 100)
    assert set(addresses) == {len(warrior.code) - length}
    assert length - 1 <= len(addresses) <= length + 2


def test_any_line_can_be_made_to_replicate():
    solo, copies = Solo(STANDARD), []
    for seed in range(9):
        solo.run(built(listed("NOP.F #0, #0"), seed, Builder.replicate, Builder.multiply), 500)
        copies.append(solo.copies())
    assert sorted(copies)[4] > 10


def test_a_search_holds_the_code_back_in_an_empty_core():
    def bombed(warrior):
        return measure(warrior, STANDARD)[1]

    searching = sorted(bombed(built(CLEAR, seed, Builder.search)) for seed in range(15))
    assert searching[0] < 1
    assert searching[10] < 35 < bombed(CLEAR)


@pytest.mark.parametrize("seed", range(5))
def test_joined_bodies_both_run(seed):
    first, second = listed("JMP.B #0, #1"), listed("NOP.F #0, #0", "JMP.B #0, #2", start=1)
    joined = built(first, seed, lambda builder, draft: builder.join(draft, Draft.of(second, 8000)))
    core, addresses = after(joined, 30)
    assert set(core[addresses].tolist()) == set(encode((first.code[0], second.code[1])).tolist())


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("style", STYLES)
def test_all_that_is_invented_fits_and_names_its_donors(style, name):
    rules, random = RULES[name], Random(0)
    inventor = Inventor(style, rules, random)
    pool = [inventor.create(inventor.plan()) for _ in range(10)]
    for step in range(300):
        parent, *mates = random.sample(pool, 3)
        make = inventor.rebuilder(parent, mates)
        child, donors = make() if step % 2 else inventor.mutate(parent, mates)
        assert Warrior.from_bytes(child.to_bytes(), rules) == child
        assert set(donors) <= set(mates)
        pool.append(child)
    assert max(len(each.code) for each in pool) >= min(rules.length, ROOM + 1)
