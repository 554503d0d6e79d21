from collections import Counter
from random import Random

import pytest

from corewar.files import read_set
from corewar.hill import PRESETS, Hill
from corewar.hill.challenge import Holder
from corewar.hill.duels import Duels, stages
from corewar.mars import Opponents
from tests.corewar.mars_support import listed, survivors

RULES = PRESETS["nano"].rules
OPPONENTS = read_set(PRESETS["nano"].opponents, RULES).warriors
IMP = listed("MOV.I $0, $1", core_size=80)
DEAD = listed("DAT.F $0, $0", core_size=80)
SITTER = listed("JMP.B $0, $0", core_size=80)
CLEAR = listed("SPL.B #0, $0", "MOV.I $2, <-2", "DJN.F $-1, <-20", core_size=80)


@pytest.fixture
def played(monkeypatch):
    """The size of each batch of duels."""
    batches, play = [], Duels.play

    def counting(self, warrior, begin, end):
        batches.append(end - begin)
        return play(self, warrior, begin, end)

    monkeypatch.setattr(Duels, "play", counting)
    return batches


def test_a_win_gives_three_points_and_a_tie_one():
    hill = Hill([DEAD, SITTER], RULES, 20, seed=0)
    assert hill.scores_by_opponent(SITTER) == [300, 100]
    assert hill.score(SITTER) == 200


def test_enough_duels_give_the_exact_score_over_every_start():
    opponent, points = OPPONENTS[0], {(0,): 3, (0, 1): 1, (1,): 0}
    expected = 0
    for position in range(RULES.distance, RULES.core_size - RULES.distance + 1):
        expected += points[tuple(survivors([CLEAR, opponent], [0, position], RULES))]
        second = survivors([opponent, CLEAR], [position, 0], RULES)
        expected += points[tuple(sorted(1 - seat for seat in second))]
    for seed in range(2):
        hill = Hill([opponent], RULES, 10_000, seed)
        assert hill.rounds == 142
        assert hill.score(CLEAR) == 100 * expected / 142
    assert 0 < expected < 3 * 142


def test_every_opponent_is_met_once_in_each_round_however_many_there_are():
    for count, duels, rounds in [(7, 30, 4), (1000, 300, 1)]:
        which = Duels.spread(Opponents([IMP] * count, RULES), duels, seed=1).which
        assert [sorted(each) for each in which.reshape(rounds, count).tolist()] == [
            list(range(count))
        ] * rounds


def test_the_seed_alone_fixes_the_duels():
    def points(seed):
        return Hill(OPPONENTS, RULES, 200, seed).points(CLEAR).tolist()

    assert points(1) == points(1) != points(2)


def test_the_list_of_duels_never_changes():
    """Peers of every release must agree on it."""
    duels = Duels.spread(Opponents([IMP, SITTER, CLEAR], RULES), 12, seed=7)
    assert duels.which.tolist() == [1, 0, 2, 1, 0, 2, 1, 0, 2, 2, 0, 1]
    assert duels.play(CLEAR, 0, 12).tolist() == [3, 3, 0, 3, 3, 3, 3, 3, 0, 3, 1, 3]


def test_a_dead_line_does_not_draw_new_positions():
    hill = Hill(OPPONENTS, RULES, 200, seed=0)
    padded = listed(*map(str, CLEAR.code), "DAT.F $0, $0", core_size=80)
    assert hill.points(padded).tolist() == hill.points(CLEAR).tolist()


def test_a_weak_candidate_is_dropped_after_a_few_duels(played):
    assert Hill(OPPONENTS, RULES, 1000, seed=0).staged_score(DEAD, bar=150) is None
    assert sum(played) <= 32


def test_a_candidate_that_reaches_the_bar_gets_its_full_score():
    for seed, warrior in enumerate(OPPONENTS):
        score = Hill(OPPONENTS, RULES, 500, seed).score(warrior)
        assert Hill(OPPONENTS, RULES, 500, seed).staged_score(warrior, bar=score) == score


def test_no_duel_is_played_twice(played):
    hill = Hill(OPPONENTS, RULES, 500, seed=0)
    assert hill.staged_score(CLEAR, bar=300) is None
    assert hill.score(CLEAR) == hill.staged_score(CLEAR, bar=0)
    assert sum(played) == len(hill.duels)


def test_stages_cover_the_duels_once():
    assert list(stages(8, 50)) == [(0, 8), (8, 16), (16, 32), (32, 50)]
    assert list(stages(8, 3)) == [(0, 3)]


def test_only_a_better_warrior_wins_a_challenge_and_its_points_are_true():
    hill, random, outcomes = Hill(OPPONENTS, RULES, 400, seed=0), Random(0), Counter()
    for old in [*OPPONENTS, IMP]:
        holder = Holder(old, hill.duels, hill.points(old))
        assert holder.challenge(old, random).played <= 32
        for new in OPPONENTS:
            winner = holder.challenge(new, random).winner
            outcomes[bool(winner), hill.score(new) > hill.score(old)] += 1
            if winner:
                assert winner.points.tolist() == hill.points(new).tolist()
    assert outcomes[True, False] == 0
    assert outcomes[True, True] > outcomes[False, True]


@pytest.mark.parametrize(
    ("opponents", "duels", "cause"), [([], 10, "at least one opponent"), ([IMP], 0, "duels is 0")]
)
def test_an_impossible_hill_is_refused(opponents, duels, cause):
    with pytest.raises(ValueError, match=cause):
        Hill(opponents, RULES, duels, seed=0)


def test_a_warrior_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="6 instructions"):
        Hill([IMP], RULES, 10, seed=0).score(listed(*["NOP.F $0, $0"] * 6))
