"""What a breeder tells people about a generation. No node acts on any of it."""

from statistics import fmean

import anyio

from acdc import skills
from acdc.coevolution.state import State
from acdc.diversity import diversity
from acdc.records import (
    MAX_ARRIVAL_PEERS,
    MAX_ENTRIES,
    SAMPLED_MODELS,
    SAMPLED_TASKS,
    Arrivals,
    Entry,
    Reply,
    Sample,
    Sheet,
)
from acdc.tasks import Task
from gossip.payload import every_nth

_LEADERS = 5  # the paper follows the coverage of the five fittest


class Chronicler:
    def __init__(self, state: State) -> None:
        self._state = state

    async def measure_pool(self, tasks: list[Task]) -> dict[str, float]:
        """The pool's fields of an `Entry`. They take a second or two for thousands of tasks."""
        archive = list(self._state.pool.archive().values())
        active, remembered = await anyio.to_thread.run_sync(
            lambda: (diversity(tasks), diversity(archive))
        )
        return {
            "tasks": len(tasks),
            "archive": len(archive),
            "diversity": round(active, 2),
            "archive_diversity": round(remembered, 2),
        }

    def note_arrival(self, peer: str, *, novel: bool) -> None:
        journal = self._state.outbox.journal()
        arrivals = dict(journal.arrivals)
        before = arrivals.pop(peer, Arrivals(received=0, novel=0))
        if len(arrivals) == MAX_ARRIVAL_PEERS:
            del arrivals[min(arrivals, key=lambda other: arrivals[other].received)]
        arrivals[peer] = Arrivals(received=before.received + 1, novel=before.novel + novel)
        self._state.outbox.put_journal(journal.model_copy(update={"arrivals": arrivals}))

    def note_generation(self, sheet: Sheet, incumbents: list[str], pool: dict[str, float]) -> None:
        table = {model: sheet.results(model) for model in sheet.population}
        ranked = sorted(table, key=lambda model: -skills.fitness(table[model]))
        leaders = {model: table[model] for model in ranked[:_LEADERS]}
        entry = Entry.model_validate(
            {
                "generation": sheet.generation,
                "best_fitness": skills.fitness(table[ranked[0]]),
                "mean_fitness": fmean(map(skills.fitness, table.values())),
                "coverage": skills.standing(table, len(sheet.tasks))[1],
                "top_five_coverage": skills.standing(leaders, len(sheet.tasks))[1],
                "newcomers": len(table.keys() - set(incumbents)),
                **pool,
            }
        )
        outbox = self._state.outbox
        journal = outbox.journal()
        entries = every_nth([*journal.entries, entry], MAX_ENTRIES, lambda each: each.generation)
        outbox.put_journal(journal.model_copy(update={"entries": entries}))
        outbox.put_sample(self._sample(sheet, ranked))

    def _sample(self, sheet: Sheet, ranked: list[str]) -> Sample:
        """The fittest models beside the seeds, on the tasks that divide them if there are any."""
        state = self._state
        seeds = [model for model in ranked if model in state.settings.family.ids]
        wanted = dict.fromkeys([*ranked[: SAMPLED_MODELS // 2], *seeds, *ranked])
        table = {model: sheet.results(model) for model in list(wanted)[:SAMPLED_MODELS]}
        rates = skills.pass_rates(table.values())
        # By id, so that other nodes and later generations tend to choose the same tasks.
        tasks = sorted(rates, key=lambda task: (rates[task] in (0, 1), task))[:SAMPLED_TASKS]
        replies = [
            Reply(task=task, model=model, text=text, solved=results[task])
            for task in tasks
            for model, results in table.items()
            if task in results and (text := state.population.reply(model, task)) is not None
        ]
        return Sample(generation=sheet.generation, replies=replies)
