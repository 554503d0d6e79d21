"""The round, steered by a scripted server that stands where an LLM would."""

import logging
import threading

import anyio
import pytest

from backends import BudgetError
from qd.search import journal
from qd.search.payloads import MAX_STEPS, Champion, PanelClaim, Snapshot
from tests.corewar.redqueen.bench import Bench, bomber, identity, sitter
from tests.support.scripted import HANG, Say, in_turn, scripted_server
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

SUICIDE = "dat 0, 0"


def fenced(source):
    return f"Here it is.\n```redcode\n{source}\n```\n"


def replying(*sources):
    return scripted_server(in_turn(*map(fenced, sources)))


def distinct_bombers(request):
    return fenced(bomber(4 + request.number))


def entries(evolver):
    return Snapshot.decode(evolver.shared()["archive"]).entries


async def test_every_call_has_one_outcome_and_the_fittest_is_champion():
    bench = Bench(calls=9)
    replies = [
        *map(fenced, [SUICIDE, "nop 0\ndat 0, 0", "dat 1, 1", SUICIDE, bomber(12), "jump 0"]),
        Say(""),
        Say("No.", finish="refusal"),
        Say("```\nmov 0,", finish="length"),
    ]
    with scripted_server(in_turn(*replies)) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=1) as evolver:
            await bench.play(evolver)

    assert evolver.counts() == {
        "new cell": 2,
        "improved": 1,
        "no better": 1,
        "duplicate": 1,
        "invalid": 1,
        "empty": 1,
        "refusal": 1,
        "cut off": 1,
    }
    assert len(server.requests) == bench.ledger.calls == 9
    champion = Champion.decode(evolver.shared()["champion/0"]).candidate
    assert (champion.source.strip(), champion.model) == (bomber(12), "scripted")
    assert bench.summary()["refuted"] == []


async def test_arrivals_seed_only_empty_cells_and_count_once():
    bench = Bench(calls=1)
    with replying(SUICIDE) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=3) as evolver:
            await bench.play(evolver)
            fitter_in_a_full_cell = bench.send_champion(identity(1), "nop 0\ndat 0, 0")
            bench.send_champion(identity(2), sitter(1))
            bench.send_champion(identity(3), sitter(2))
            await bench.play(evolver, rounds=2)

    # Both sitters find their cell empty, since novelty is judged before any seeding.
    assert (evolver.counts()["received"], evolver.counts()["novel"]) == (3, 2)
    assert fitter_in_a_full_cell.id not in {entry.id for entry in entries(evolver)}
    assert {entry.author for entry in entries(evolver)} - {bench.me.id} <= {
        identity(2).id,
        identity(3).id,
    }
    claimed = [PanelClaim.decode(r.payload).candidate for r in bench.store.records("panel/")]
    assert [each.source.strip() for each in claimed] == [SUICIDE]


async def test_a_changed_pool_rescores_the_archive_and_the_panel_stays_out():
    bench = Bench(calls=1)
    with replying(sitter(0)) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=2) as evolver:
            await bench.play(evolver)
            (before,) = entries(evolver)
            peer = bench.send_champion(identity(1), bomber(12))
            bench.send_champion(identity(2), bench.settings.panel[0])
            await bench.play(evolver)

    own = bench.candidate(sitter(0), bench.me)
    pool = tuple(each.code for each in sorted([own, peer], key=lambda c: c.id))
    expected = bench.problem.score(own, pool)
    after = next(entry for entry in entries(evolver) if entry.id == own.id)
    assert after.fitness == expected.fitness != before.fitness
    assert evolver.counts()["received"] == 1


async def test_the_papers_prompt_holds_the_parent_and_nothing_more():
    bench = Bench(calls=1, new_share=0.0)
    with replying(";name Mine\n" + sitter(7)) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=3) as evolver:
            await bench.play(evolver, rounds=3)
    first, *_, last = server.requests
    assert "ring of 800 cells" in first.system
    assert first.text == bench.settings.prompts.new
    parent = ";name Mine\n" + sitter(7)
    assert last.text == bench.settings.prompts.mutate.replace("${source}", parent)


async def test_feedback_tells_how_the_parent_fared():
    bench = Bench(calls=1, new_share=0.0, feedback=True, pool_size=0)
    with replying(sitter(7)) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=3) as evolver:
            await bench.play(evolver, rounds=3)
    assert f"has fitness {entries(evolver)[0].fitness:.3f}" in server.requests[-1].text
    assert "time-space product" in server.requests[-1].text


async def test_repair_sends_an_error_back_once_as_a_counted_call():
    bench = Bench(calls=4, repair=True)
    with replying("jmp nowhere", "jmp elsewhere", "jmp lost", sitter(0)) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=1) as evolver:
            await bench.play(evolver)
    assert [len(request.messages) for request in server.requests] == [2, 4, 2, 4]
    assert "nowhere" in server.requests[1].text
    assert evolver.counts() == {"invalid": 3, "new cell": 1}
    assert Champion.decode(evolver.shared()["champion/0"]).candidate.operator == "repair"


async def test_one_slow_reply_holds_up_no_round():
    bench = Bench(calls=3)
    with scripted_server(lambda r: distinct_bombers(r) if r.number else HANG) as server:
        async with bench.evolving(server.spec(concurrency=2)) as evolver:
            await bench.play(evolver, rounds=3)
            assert server.in_flight >= 1
    assert evolver.rounds == 3


async def test_calls_flow_while_the_archive_is_rescored(monkeypatch):
    bench, scoring_may_go_on = Bench(calls=6), threading.Event()
    bench.send_champion(identity(1), sitter(0))
    score = type(bench.problem).score
    monkeypatch.setattr(
        type(bench.problem), "score", lambda *each: scoring_may_go_on.wait() and score(*each)
    )
    with scripted_server(distinct_bombers) as server:
        async with (
            bench.evolving(server.spec(concurrency=2), rounds=1) as evolver,
            anyio.create_task_group() as group,
        ):
            group.start_soon(bench.play, evolver)
            await until(lambda: len(server.requests) == 6)
            scoring_may_go_on.set()
    assert (evolver.rounds, len(server.requests)) == (1, 6)


async def test_a_resumed_round_keeps_its_pool_its_replies_and_its_count():
    bench = Bench(calls=5)
    bench.send_champion(identity(1), sitter(1))
    with scripted_server(lambda r: HANG if r.number == 2 else distinct_bombers(r)) as server:
        spec = server.spec(concurrency=1)
        async with bench.evolving(spec, rounds=1) as first, anyio.create_task_group() as group:
            group.start_soon(first.run_round)
            await until(lambda: len(server.requests) == 3 and first.counts()["received"])
            group.cancel_scope.cancel()

        bench.send_champion(identity(2), sitter(2))
        async with bench.evolving(spec, rounds=1) as second:
            await bench.play(second)

    counts = dict(second.counts())
    assert (counts.pop("received"), counts.pop("novel"), counts["lost"]) == (1, 1, 1)
    assert sum(counts.values()) == bench.ledger.calls == len(server.requests) == 5


async def test_a_cap_in_mid_round_shares_the_work_and_a_higher_one_resumes():
    bench = Bench(calls=5)
    with scripted_server(distinct_bombers) as server:
        async with bench.evolving(server.spec(concurrency=4), max_calls=3) as evolver:
            with pytest.raises(BudgetError):
                await evolver.run_round()
        assert (evolver.rounds, len(server.requests)) == (0, 3)
        assert "champion/0" in evolver.shared()

        async with bench.evolving(server.spec(concurrency=4), max_calls=9, rounds=1) as evolver:
            await evolver.run_round()
        assert (evolver.rounds, len(server.requests)) == (1, 5)


async def test_a_backend_that_yields_nothing_valid_is_reported_ever_more_rarely(caplog):
    bench = Bench(calls=80)
    with (
        scripted_server(lambda _: "Core War is a game.") as server,
        caplog.at_level(logging.WARNING),
    ):
        async with bench.evolving(server.spec(), rounds=1) as evolver:
            await bench.play(evolver)
    warnings = [each.getMessage() for each in caplog.records if "no new valid" in each.getMessage()]
    assert ["last 25 calls" in warnings[0], "last 50 calls" in warnings[1]] == [True, True]
    assert len(warnings) == 2
    assert entries(evolver) == []


async def test_discarded_candidates_keep_a_bounded_tail(monkeypatch):
    monkeypatch.setattr(journal, "DISCARDED_TAIL", 5)
    bench = Bench(calls=30)
    with replying(sitter(0)) as server:
        async with bench.evolving(server.spec(), rounds=1) as evolver:
            await bench.play(evolver)
    rows = bench.database.execute("SELECT outcome FROM corewar_candidates").fetchall()
    assert [outcome for (outcome,) in rows] == ["new cell", *["duplicate"] * 5]
    assert evolver.counts()["duplicate"] == 29


async def test_polish_is_no_call_and_is_credited_apart():
    bench = Bench(calls=2)
    with scripted_server(in_turn(fenced(bomber(1)), HANG)) as server:
        async with (
            bench.evolving(server.spec(concurrency=1), rounds=1, polish=True) as evolver,
            anyio.create_task_group() as group,
        ):
            group.start_soon(evolver.run_round)
            await until(lambda: evolver.counts()["polish kept"])
            group.cancel_scope.cancel()
    assert "champion/0" in evolver.shared()
    assert "polish" in {entry.model for entry in entries(evolver)}
    assert (evolver.rounds, bench.ledger.calls) == (0, 2)
    assert evolver.backend == "openai:scripted + polish"


async def test_a_restored_backup_undoes_no_later_record_but_shares_new_champions():
    bench = Bench(calls=1)
    with replying(SUICIDE) as server:
        async with bench.evolving(server.spec(), rounds=1) as evolver:
            await bench.play(evolver)
        better = bench.send_claim(bench.me, "nop 0\ndat 0, 0")
        for later_round in (20, 21):
            bench.send_champion(bench.me, sitter(later_round), later_round)

        async with bench.evolving(server.spec(), rounds=2) as evolver:
            assert list(evolver.shared()) == ["archive"]
            await bench.play(evolver)
    rounds = [Champion.decode(each.payload).round for each in bench.store.records("champion/")]
    assert rounds == [20, 1]
    assert bench.summary()["verified"]["cells"][0]["id"] == better.id


async def test_a_genetic_node_alone_repeats_itself_for_a_seed():
    async def archive_after_two_rounds(seed):
        bench = Bench(genetic_calls=3)
        async with bench.evolving("genetic", rounds=2, seed=seed) as evolver:
            await bench.play(evolver, rounds=2)
        assert bench.ledger.calls == 6
        return evolver.shared()

    first = await archive_after_two_rounds(1)
    assert first == await archive_after_two_rounds(1)
    assert first != await archive_after_two_rounds(2)


async def test_the_ring_bounds_a_store_however_many_rounds_pass():
    bench = Bench(calls=1, champion_ring=3, pool_size=3)
    with scripted_server(distinct_bombers) as server:
        async with bench.evolving(server.spec(), rounds=12) as evolver:
            await bench.play(evolver, rounds=12)
    rounds = [Champion.decode(each.payload).round for each in bench.store.records("champion/")]
    assert rounds == [9, 10, 11]
    assert list(journal.Journal(bench.database, bench.problem).champions()) == list(range(12))


async def test_a_claim_tells_how_its_cell_was_reached():
    bench = Bench(calls=4, pool_size=0)
    sitters_cell = bench.send_claim(identity(1), sitter(9)).cell
    with replying(SUICIDE, sitter(0), "jump 0", "nop 0\ndat 0, 0") as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=1) as evolver:
            await bench.play(evolver)
    first, second = (PanelClaim.decode(evolver.shared()[f"panel/{n}"]) for n in (0, sitters_cell))
    assert [step.calls for step in first.steps] == [1, 4]
    assert first.steps[0].fitness < first.steps[1].fitness == first.fitness
    assert (first.opened, first.first_model, second.opened) == (True, "scripted", False)


async def test_a_long_climb_keeps_its_first_and_last_steps():
    bench = Bench(calls=19, pool_size=0, edges=[[1e9], [2.0]])
    with replying(*("nop 0\n" * length + SUICIDE for length in range(19))) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=1) as evolver:
            await bench.play(evolver)
    steps = PanelClaim.decode(evolver.shared()["panel/0"]).steps
    assert (len(steps), steps[0].calls, steps[-1].calls) == (MAX_STEPS, 1, 19)


async def test_arrivals_are_told_apart_for_a_bounded_number_of_authors(monkeypatch):
    monkeypatch.setattr(journal, "MAX_ARRIVAL_AUTHORS", 2)
    bench = Bench(calls=1)
    with replying(SUICIDE) as server:
        async with bench.evolving(server.spec(concurrency=1), rounds=3) as evolver:
            await bench.play(evolver)
            bench.send_champion(identity(1), "nop 0\ndat 0, 0")
            bench.send_champion(identity(1), sitter(1), 1)
            bench.send_champion(identity(2), sitter(2))
            await bench.play(evolver)
            bench.send_champion(identity(3), sitter(3))
            await bench.play(evolver)
    arrivals = Snapshot.decode(evolver.shared()["archive"]).arrivals
    by_author = {each.author: (each.received, each.novel) for each in arrivals}
    assert by_author == {identity(1).id: (2, 1), identity(2).id: (1, 1)}
    assert evolver.counts()["received"] == 4
