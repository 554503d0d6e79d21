"""What the search must not assume, shown on a problem that is unlike Core War."""

import sqlite3
from dataclasses import replace

import pytest

from backends import Message, Prompt, Spec, open_backend
from gossip import RecordStore
from qd.search import outbox
from qd.search.journal import Journal
from qd.search.loop import open_search
from qd.search.payloads import Candidate, Champion, PanelClaim
from qd.search.verification import summarise
from tests.corewar.redqueen.bench import EXPERIMENT, identity, lend
from tests.support.scripted import scripted_server
from tests.support.toy import Chain

pytestmark = pytest.mark.anyio

ME = identity(0)


def resources_for(problem, **changes):
    database = sqlite3.connect(":memory:")
    store = RecordStore(database, EXPERIMENT, outbox.slots(problem), 10)
    return replace(lend(ME, database, store), **changes)


async def play(problem, backends, resources):
    async with open_search(problem, [*map(Spec.parse, backends)], resources) as search:
        while search.rounds < resources.rounds:
            await search.run_round()
            resources.store.write(ME, search.shared())
    return search


def distinct_chains(request):
    return f"```\n{request.number} 2 3 4 5 # {'long ' * 3000}\n```"


@pytest.mark.parametrize("measures", [1, 2, 3])
async def test_any_number_of_measures_and_negative_noisy_fitness_verify(measures):
    problem = Chain(measures)
    resources = resources_for(problem, rounds=2)
    await play(problem, ["genetic"], resources)
    merged = summarise(resources.store, problem, sqlite3.connect(":memory:"))
    assert merged.refuted == []
    assert merged.verified.coverage == merged.reported.coverage > 0
    assert merged.verified.qd_score == pytest.approx(merged.reported.qd_score)
    assert merged.reported.qd_score != merged.verified.qd_score < -1000
    elites = Journal(resources.database, problem).elites()
    assert {len(each.solution.score.measures) for each in elites} == {measures}


def test_a_claim_beyond_the_problems_tolerance_is_refuted():
    problem = Chain(1)
    store = resources_for(problem).store
    labels = {"source": "", "author": ME.id, "operator": "new", "model": "", "parents": []}
    claim = PanelClaim(candidate=Candidate(code=b"0 0 0 0 0", **labels), fitness=-99.9)
    store.write(ME, {"panel/1": claim.encode()})
    (refuted,) = summarise(store, problem, sqlite3.connect(":memory:")).refuted
    assert refuted.replayed.fitness == pytest.approx(-100)


async def test_several_backends_share_a_round_and_long_sources_travel():
    problem = Chain(1)
    resources = resources_for(problem, rounds=1, calls=20)
    with scripted_server(distinct_chains) as server:
        search = await play(problem, [server.spec(concurrency=1), "genetic:far"], resources)
    assert search.backend == "openai:scripted + genetic:far"
    assert 0 < len(server.requests) < resources.ledger.calls == search.settled_calls == 20
    champion = Champion.decode(resources.store.get(ME.id, "champion/0").payload)
    assert len(champion.candidate.source) > 10_000


async def test_feedback_outlasts_a_restart_and_side_calls_are_not_lost_candidates():
    problem = Chain(1)
    problem.settings = replace(problem.settings, new_share=0)
    resources = resources_for(problem, rounds=1, calls=1)
    with scripted_server(distinct_chains) as server:
        await play(problem, [server.spec()], resources)
        async with open_backend(Spec.parse(server.spec()), resources.ledger) as judge:
            with resources.ledger.side_work():
                await judge.complete(Prompt("", (Message("user", "Is it novel?"),)))
        search = await play(problem, [server.spec()], replace(resources, rounds=2))
    assert server.requests[-1].text.endswith("Its longest step is 2.")
    assert (resources.ledger.calls, resources.ledger.side_calls) == (3, 1)
    assert (search.settled_calls, search.counts()["lost"]) == (2, 0)
