"""What breeders publish for people: the journal, samples of replies, and tasks' generations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acdc.coevolution.journal import note_arrival
from acdc.records import MAX_REPLY_BYTES, Arrivals, Entry, Journal, Reply, Sample, abridged
from acdc.tasks import MAX_TASK_BYTES
from node.domains.acdc.domain import Acdc
from tests.acdc.simulation import SEEDS, SimulatedNode, identity, small_settings, sum_task

pytestmark = pytest.mark.anyio

SETTINGS = small_settings()


def samples(node):
    return [Sample.decode(record.payload) for record in node.store.records("replies/")]


async def test_the_journal_agrees_with_each_generations_sheet():
    node = SimulatedNode("a", small_settings(population={"size": 7}))
    before = set(SEEDS)
    for generation in range(3):
        await node.run()
        sheet, entry = node.sheet, node.state.outbox.journal().entries[generation]
        rows = sorted(
            (sheet.rows[model] for model in sheet.population), key=lambda r: -r.count("1")
        )
        tasks = len(sheet.tasks)
        assert (entry.generation, entry.tasks) == (generation, tasks)
        assert entry.archive == node.count("tasks accepted")
        assert entry.best_fitness == rows[0].count("1") / tasks
        assert entry.mean_fitness == pytest.approx("".join(rows).count("1") / 7 / tasks)
        assert entry.coverage == sum("1" in column for column in zip(*rows, strict=True)) / tasks
        assert entry.best_fitness <= entry.top_five_coverage <= entry.coverage
        assert entry.newcomers == len(set(sheet.population) - before)
        assert entry.diversity == entry.archive_diversity == 1  # only their numbers differ
        before = set(sheet.population)


async def test_a_sample_holds_real_replies_with_their_grades():
    node = SimulatedNode("a", SETTINGS)
    await node.run(4)
    tasks = node.state.pool.archive()
    assert sorted(sample.generation for sample in samples(node)) == [0, 2, 3]
    for sample in samples(node):
        assert len(sample.replies) == 6 * 4
        assert {reply.solved for reply in sample.replies} == {True, False}
        for reply in sample.replies:
            task = tasks[reply.task]
            assert reply.solved == node.subjects.solves(reply.model, task.instruction)
            assert reply.text == f"Answer: {task.reference if reply.solved else -1}"


async def test_a_folder_from_before_replies_were_kept_goes_on():
    node = SimulatedNode("a", SETTINGS)
    await node.run()
    node.database.executescript(
        "DROP TABLE acdc_replies; DELETE FROM acdc_outbox WHERE slot IN ('journal', 'replies/0')"
    )
    node.restart()
    await node.run()
    assert [entry.generation for entry in node.state.outbox.journal().entries] == [1]


async def test_arrivals_are_counted_by_peer_for_a_bounded_number_of_peers():
    host, *peers = (SimulatedNode(name, SETTINGS) for name in ("host", "p", "q"))
    for peer in peers:
        await peer.run(3, host)
    await host.run(5)
    arrivals = host.state.outbox.journal().arrivals
    assert arrivals.keys() == {peer.id for peer in peers}
    assert sum(each.received for each in arrivals.values()) == host.count("received") == 5
    assert sum(each.novel for each in arrivals.values()) == host.count("novel") > 0

    for stranger in range(70):
        note_arrival(host.state, identity(stranger).id, novel=False)
    later = host.state.outbox.journal().arrivals
    assert len(later) == 64 and max(later.values(), key=lambda each: each.received).received > 1


async def test_tasks_carry_the_generation_that_could_first_use_them():
    node, scientist = SimulatedNode("a", SETTINGS), SimulatedNode("s", SETTINGS, breeds=False)
    await node.run(3, scientist)
    await scientist.run()
    generations = [task.provenance.generation for task in node.state.pool.archive().values()]
    assert generations == [0] * 12 + [1] * 3 + [2] * 3
    assert {task.provenance.generation for task in scientist.state.pool.archive().values()} == {3}


def test_a_task_that_fills_its_slot_goes_undated():
    task = sum_task(1, instruction="語" * 8_000, reference="1" * 8_000, description="d" * 300)
    room = MAX_TASK_BYTES - len(task.encode())
    full = task.model_copy(update={"description": "d" * (300 + room)})
    assert task.dated(5).provenance.generation == 5 and full.dated(5) == full


@given(st.text(st.characters(), max_size=20), st.integers(0, 200))
def test_an_abridged_reply_fits_and_keeps_both_ends(text, repeats):
    short = abridged(f"First {text * repeats}\ud800 Answer: 7")
    assert len(short.encode()) <= MAX_REPLY_BYTES
    assert short.startswith("First") and short.endswith("Answer: 7")


def test_the_largest_journal_and_sample_fit_their_slots():
    most = 2**53 - 1
    fields = Entry.model_fields.items()
    entry = Entry(**{name: most if field.annotation is int else 1 / 3 for name, field in fields})
    arrivals = {identity(n).id: Arrivals(received=most, novel=most) for n in range(64)}
    reply = Reply(task="a" * 32, model=SEEDS[0], text=abridged("語" * 200), solved=True)
    slots = Acdc(SETTINGS).slots()
    for name, payload in {
        "journal": Journal(entries=[entry] * 64, arrivals=arrivals),
        "replies/2": Sample(generation=most, replies=[reply] * 36),
    }.items():
        assert len(payload.encode()) <= slots[name].max_bytes
        slots[name].check(payload.encode())
