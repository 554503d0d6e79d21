"""Duels in batches: the same results as single rounds, from any thread and any kind of array."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from corewar.mars import LOSS, TIE, WIN, Opponents
from corewar.mars.matches import pmars_schedule
from corewar.rules import Rules
from corewar.warrior import Opcode, Warrior
from tests.corewar.mars_reference import Battle
from tests.corewar.mars_support import (
    BOMBER,
    IMP,
    RULES,
    SITTER,
    corpus_warrior,
    listed,
    random_warrior,
    recorded,
)

BRIEF = Rules(cycles=20)
SUICIDE = listed("DAT.F $0, $0")
POINTS = {(True, False): WIN, (True, True): TIE, (False, True): LOSS}


def random_duels(chance, count, opponents):
    rules = opponents.rules
    places = range(rules.distance, rules.core_size - rules.distance + 1)
    return [
        np.array(chance.choices(each, k=count)) for each in (range(len(opponents)), places, (0, 1))
    ]


def test_points_are_the_candidates():
    opponents = Opponents([SITTER, SUICIDE], BRIEF)
    assert opponents.duel(SITTER, [0, 1], [100, 7900], [0, 0]).tolist() == [TIE, WIN]
    assert opponents.duel(SUICIDE, [0, 1, 1], [100] * 3, [1, 0, 1]).tolist() == [LOSS, LOSS, WIN]
    assert opponents.duel(SITTER, [], [], []).tolist() == []


@pytest.mark.parametrize(
    "rules",
    [
        Rules(core_size=48, cycles=60, processes=6, length=5, distance=5),
        Rules(core_size=11, cycles=300, processes=3, length=4, distance=4),
        Rules(core_size=9, cycles=1, processes=1, length=2, distance=2),
    ],
)
def test_random_code_matches_the_reference(rules):
    chance = random.Random(rules.core_size)
    opponents = Opponents([random_warrior(chance, rules) for _ in range(40)], rules)
    for _ in range(40):
        candidate, duels = random_warrior(chance, rules), random_duels(chance, 8, opponents)
        expected = []
        for index, position, first in np.transpose(duels).tolist():
            played = Battle([candidate, opponents.warriors[index]], [0, position], rules)
            played.run(first=first, until=1)
            expected.append(POINTS[tuple(bool(each.queue) for each in played.fighters)])
        assert opponents.duel(candidate, *duels).tolist() == expected


@pytest.mark.parametrize("name", ["duels", "random-duels"])
def test_recorded_matches_whose_rounds_are_independent(name):
    checked = 0
    for case in recorded(name):
        if "files" in case:
            a, b = map(corpus_warrior, case["files"])
        else:
            a, b = (listed(*code) for code in case["code"])
        if case["rounds"] > 1 and any(each.opcode is Opcode.LDP for each in a.code + b.code):
            continue
        rules = RULES[case["rules"]]
        lineups, positions, first = pmars_schedule(2, rules, case["rounds"], case["position"])
        points = Opponents([a, b], rules).duel(a, lineups[:, 1], positions[:, 1], first).tolist()
        assert [points.count(each) for each in (WIN, LOSS, TIE)] == [*case["wins"], case["ties"]]
        checked += 1
    assert checked > 500


@pytest.mark.parametrize("last", Opcode, ids=lambda opcode: opcode.name)
def test_a_full_core_is_no_tie_while_one_opcode_in_it_can_kill(last):
    """Long after the first look for a lethal opcode, the candidate comes to its last line."""
    rules = Rules(core_size=8, cycles=200, processes=4, length=4, distance=4)
    lines = "DJN.B $0, #0", "DJN.B $-1, #0", "NOP.F $0, $0", f"{last.name}.AB #0, #0"
    opponents = Opponents([listed(*["JMP.B $0, $0"] * 4)], rules)
    points = opponents.duel(listed(*lines, core_size=8), [0, 0], [4, 4], [0, 1])
    is_lethal = last in (Opcode.DAT, Opcode.DIV, Opcode.MOD)
    assert points.tolist() == [LOSS if is_lethal else TIE] * 2


@pytest.mark.parametrize(("cycles", "points"), [(70_002, TIE), (70_003, LOSS)])
def test_a_long_duel_ends_in_the_right_cycle(cycles, points):
    """Two processes each count to 35,000, and so outlast two slides of the queues."""
    rules = Rules(core_size=40_000, cycles=cycles)
    counter = ["DJN.B $0, #35000", "DAT.F $0, $0"]
    countdown = listed("SPL.B $3, $0", *counter, *counter, core_size=rules.core_size)
    assert Opponents([SITTER], rules).duel(countdown, [0], [100], [0]).tolist() == [points]


def test_pspace_is_fresh_and_private():
    lives_if_blank = ["LDP.AB #3, $2", "STP.AB #42, #3", "JMZ.B $0, #0"]
    lives_if_first_round = ["LDP.AB #0, $1", "SNE.AB #-1, #0", "JMP.B $0, $0"]
    warriors = [listed("NOP.F $0, $0", "NOP.F $0, $0", *lives_if_blank, pin=1)]
    opponents = Opponents([*warriors, listed(*lives_if_first_round)], BRIEF)
    points = opponents.duel(listed(*lives_if_blank, pin=1), [0, 0, 1, 1], [100] * 4, [0] * 4)
    assert points.tolist() == [TIE] * 4


def test_threads_share_opponents():
    rules, chance = RULES["tiny"], random.Random(1)
    opponents = Opponents([random_warrior(chance, rules, hardy=True) for _ in range(20)], rules)
    duels = random_duels(chance, 100, opponents)

    def points(candidate):
        return opponents.duel(candidate, *duels).tolist()

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(points, opponents.warriors))
    assert together == list(map(points, opponents.warriors))


def test_a_long_batch_equals_its_single_duels():
    opponents = Opponents([BOMBER, SITTER, IMP], RULES["standard"])
    duels = random_duels(random.Random(2), 130, opponents)
    singles = [opponents.duel(BOMBER, *duel[:, None])[0] for duel in np.transpose(duels)]
    assert opponents.duel(BOMBER, *duels).tolist() == singles


def test_any_array_of_integers_will_do():
    which = np.broadcast_to(np.int64(0), 2)
    positions = np.array([100, 0, 200, 0], np.uint16)[::2]
    points = Opponents([SUICIDE], BRIEF).duel(SUICIDE, which, positions, np.array([False, True]))
    assert points.tolist() == [LOSS, WIN]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((IMP, [1], [100], [0]), "opponent 1,"),
        ((IMP, [-1], [100], [0]), "opponent -1,"),
        ((IMP, [0], [99], [0]), "position 99 "),
        ((IMP, [0], [7901], [0]), "position 7901 "),
        ((IMP, [0], [100], [2]), "first mover 2;"),
        ((IMP, [0, 0], [100], [0]), "have 2, 1 and 1 entries"),
        ((IMP, [0], [100.5], [0]), "not float64"),
        ((IMP, [[0]], [100], [0]), "flat arrays"),
        ((Warrior(IMP.code * 101), [0], [100], [0]), "101 instructions"),
    ],
)
def test_refusals(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        Opponents([IMP], BRIEF).duel(*arguments)


def test_there_must_be_an_opponent():
    with pytest.raises(ValueError, match="at least one opponent"):
        Opponents([], BRIEF)
