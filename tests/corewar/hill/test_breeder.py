from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from corewar import Rules, Warrior
from corewar.files import read_set
from corewar.genetic import STYLES
from corewar.hill import PRESETS, Hill, HillBreeder
from qd import Grid
from tests.corewar.mars_support import listed

NANO = PRESETS["nano"]
GRID = Grid(NANO.edges)
OPPONENTS = read_set(NANO.opponents, NANO.rules).warriors
IMP = listed("MOV.I $0, $1", core_size=80)
CLEAR = listed("SPL.B #0, $0", "MOV.I $2, <-2", "DJN.F $-1, <-20", core_size=80)


def new_hill():
    return Hill(OPPONENTS, NANO.rules, 200, seed=0)


def test_a_call_depends_on_its_arguments_alone():
    """Not on what the hill remembers, the order of the elites, or other threads."""
    seeds = range(8)
    alone = [HillBreeder("balanced", new_hill(), GRID).breed(s, IMP, [IMP, CLEAR]) for s in seeds]
    shared = HillBreeder("balanced", new_hill(), GRID)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda s: shared.breed(s, IMP, [CLEAR, IMP]), seeds)) == alone
    assert len(set(alone)) > 4


def test_the_styles_together_soon_beat_a_core_clear_at_unseen_positions():
    hill, elites = Hill(OPPONENTS, NANO.rules, 1000, seed=0), []
    for seed, style in enumerate([*STYLES] * 10):
        parent = elites[-1] if seed >= len(STYLES) else None
        if child := HillBreeder(style, hill, GRID).breed(seed, parent, elites):
            assert set(child.parents) <= set(elites)
            elites.append(child.warrior)
    unseen = Hill(OPPONENTS, NANO.rules, 2000, seed=1)
    assert unseen.score(max(elites, key=hill.score)) > unseen.score(CLEAR) + 10


def test_the_hill_remembers_only_true_scores():
    hill = new_hill()
    children = [HillBreeder("bomber", hill, GRID).breed(seed, CLEAR, [CLEAR]) for seed in range(8)]
    warriors = [child.warrior for child in children if child]
    assert len(warriors) > 4
    assert [*map(hill.score, warriors)] == [*map(new_hill().score, warriors)]


def test_opponents_lend_no_code():
    marked = listed(*["MOD.X }333, {444"] * 4, "JMP.B $0, $0", core_size=800)
    tiny = PRESETS["tiny"]
    breeder = HillBreeder("scanner", Hill([marked], tiny.rules, 8, 0), Grid(tiny.edges))
    parent = listed("JMP.B $0, $0", core_size=800)
    children = [child for seed in range(20) if (child := breeder.breed(seed, parent, [parent]))]
    assert children
    assert not any(marked.code[0] in child.warrior.code for child in children)


def test_any_rules_give_warriors_that_fit():
    random = Random(0)
    for seed in range(25):
        length = random.choice([1, 2, 3, 9, 40])
        size = random.choice([2 * length, 2 * length + 1, 257])
        rules = Rules(size, random.choice([1, 60]), random.choice([1, 8]), length, length)
        sitter = listed("JMP.B $0, $0", core_size=size)
        breeder = HillBreeder(random.choice([*STYLES]), Hill([sitter], rules, 10, 0), GRID)
        if child := breeder.breed(seed, random.choice([sitter, None]), [sitter]):
            assert Warrior.from_bytes(child.warrior.to_bytes(), rules) == child.warrior


def test_an_unknown_style_is_refused():
    with pytest.raises(ValueError, match="no genetic style is named 'imp'"):
        HillBreeder("imp", new_hill(), GRID)
