from collections import Counter
from dataclasses import replace

from qd.search.loop import choose_champions
from tests.corewar.redqueen.bench import Bench, identity, lend, sitter


def choose(bench, places, round_number=0, barred=()):
    problem = bench.problem
    problem.settings, problem.barred = replace(problem.settings, pool_size=places), barred
    chosen = choose_champions(problem, lend(bench.me, bench.database, bench.store), round_number)
    return list(chosen.values())


def test_own_newest_comes_first_and_a_fast_peer_gets_only_its_turns():
    bench, fast, slow = Bench(), identity(1), identity(2)
    own = [bench.send_champion(bench.me, sitter(n), n) for n in range(2)]
    rapid = [bench.send_champion(fast, sitter(100 + n), n) for n in range(25)]
    rare = bench.send_champion(slow, sitter(200))

    chosen = choose(bench, 6)

    assert chosen[0] == own[1]
    assert {each.id for each in chosen[1:3]} == {rapid[24].id, rare.id}
    assert chosen[3:] == [own[0], rapid[23], rapid[22]]


def test_no_warrior_enters_twice_or_when_barred():
    bench = Bench()
    for number in range(3):
        bench.send_champion(identity(number), sitter(1))
    barred = bench.send_champion(identity(3), sitter(2))
    assert [each.author for each in choose(bench, 20, barred={barred.id})] == [bench.me.id]


def test_with_more_authors_than_places_all_get_turns():
    bench = Bench()
    for number in range(12):
        bench.send_champion(identity(number), sitter(number))
    turns = Counter(each.author for n in range(60) for each in choose(bench, 4, n))
    assert turns.pop(bench.me.id) == 60
    assert len(turns) == 11
    assert max(turns.values()) < 30
