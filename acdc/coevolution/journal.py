"""What a breeder tells people about a generation. No node acts on any of it."""

from statistics import fmean
from typing import Any

import anyio

from acdc import records, skills
from acdc.coevolution.state import State
from acdc.diversity import diversity
from acdc.records import Arrivals, Entry, Reply, Sample, Sheet
from acdc.tasks import Task
from gossip.payload import every_nth

_LEADERS = 5  # the paper follows the coverage of the five fittest


async def measure_pool(state: State, tasks: list[Task]) -> dict[str, Any]:
    """The pool's fields of an `Entry`. They take a second or two for thousands of tasks."""
    archive = list(state.pool.archive().values())
    active, remembered = await anyio.to_thread.run_sync(
        lambda: (diversity(tasks), diversity(archive))
    )
    return {
        "tasks": len(tasks),
        "archive": len(archive),
        "diversity": round(active, 2),
        "archive_diversity": round(remembered, 2),
    }


def note_arrival(state: State, peer: str, *, novel: bool) -> None:
    journal = state.outbox.journal()
    arrivals = dict(journal.arrivals)
    before = arrivals.pop(peer, Arrivals(received=0, novel=0))
    if len(arrivals) == records.MAX_ARRIVAL_PEERS:
        del arrivals[min(arrivals, key=lambda other: arrivals[other].received)]
    arrivals[peer] = Arrivals(received=before.received + 1, novel=before.novel + novel)
    state.outbox.put_journal(journal.model_copy(update={"arrivals": arrivals}))


def note_generation(
    state: State, sheet: Sheet, incumbents: list[str], pool: dict[str, Any]
) -> None:
    table = sheet.table()
    ranked = sorted(table, key=lambda model: -skills.fitness(table[model]))
    leaders = {model: table[model] for model in ranked[:_LEADERS]}
    entry = Entry(
        generation=sheet.generation,
        best_fitness=skills.fitness(table[ranked[0]]),
        mean_fitness=fmean(map(skills.fitness, table.values())),
        coverage=skills.standing(table, len(sheet.tasks))[1],
        top_five_coverage=skills.standing(leaders, len(sheet.tasks))[1],
        newcomers=len(table.keys() - set(incumbents)),
        **pool,
    )
    outbox = state.outbox
    journal = outbox.journal()
    entries = every_nth(
        [*journal.entries, entry], records.MAX_ENTRIES, lambda each: each.generation
    )
    outbox.put_journal(journal.model_copy(update={"entries": entries}))
    outbox.put_sample(_sample(state, sheet, ranked))


def _sample(state: State, sheet: Sheet, ranked: list[str]) -> Sample:
    """The fittest models beside the seeds, on the tasks that divide them if there are any."""
    seeds = [model for model in ranked if model in state.settings.family.ids]
    wanted = dict.fromkeys([*ranked[: records.SAMPLED_MODELS // 2], *seeds, *ranked])
    table = {model: sheet.results(model) for model in list(wanted)[: records.SAMPLED_MODELS]}
    rates = skills.pass_rates(table.values())
    # By id, so that other nodes and later generations tend to choose the same tasks.
    tasks = sorted(rates, key=lambda task: (rates[task] in (0, 1), task))[: records.SAMPLED_TASKS]
    replies = [
        Reply(task=task, model=model, text=text, solved=results[task])
        for task in tasks
        for model, results in table.items()
        if task in results and (text := state.population.reply(model, task)) is not None
    ]
    return Sample(generation=sheet.generation, replies=replies)
