from random import Random

import pytest

from corewar.files import read_set
from corewar.genetic.inventor import Inventor
from corewar.hill import AXES, PRESETS, measure
from corewar.hill.measures import Observer
from qd import Grid
from tests.corewar.mars_support import listed

pytestmark = pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)


def test_the_default_opponents_are_varied_and_say_where_they_come_from(preset):
    warriors, errors, _ = read_set(preset.opponents, preset.rules)
    assert not errors
    assert 8 <= len(set(warriors)) == len(warriors) <= 16
    assert {each.author for each in warriors} == {"acdc-node"}
    assert len({Grid(preset.edges).cell(measure(each, preset.rules)) for each in warriors}) >= 6


def test_every_cell_is_reached_by_a_warrior_that_lives(preset):
    grid, random, observer = Grid(preset.edges), Random(0), Observer(preset.rules)
    assert len(grid.shape) == len(AXES)
    inventor, found = Inventor("balanced", preset.rules, random), {}
    for step in range(20_000):
        if found and step % 4:
            warrior = inventor.mutate(random.choice([*found.values()]), ()).warrior
        else:
            warrior = inventor.create(inventor.plan())
        measures, survived = observer.watch(warrior)
        if survived:
            found[grid.cell(measures)] = warrior
        if len(found) == grid.size:
            break
    assert sorted(found) == list(range(grid.size))


def test_padding_raises_no_measure(preset):
    def measures(*lines):
        return measure(listed(*lines, core_size=preset.rules.core_size), preset.rules)

    clear = "SPL.B #0, #0", "MOV.I #0, <-3", "JMP.B $-1, #0"
    plain = measures(*clear)
    assert min(plain) > 0
    assert measures(*clear, "DAT.F #1, #1", "SPL.B #0, #0") == plain
    assert all(a <= b for a, b in zip(measures("NOP.F #0, #0", *clear), plain, strict=True))
