"""The corewar domain, as the runtime meets it."""

import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

import anyio

from backends import open_backend
from corewar.genetic import DEFAULT_STYLE
from corewar.mars import warm_up
from corewar.redqueen import merged, payloads
from corewar.redqueen.attempt import Operator
from corewar.redqueen.evolver import RedQueen
from corewar.redqueen.export import write_warriors
from corewar.redqueen.genetic_operator import GeneticOperator
from corewar.redqueen.llm_operator import LlmOperator
from corewar.redqueen.scorer import Scorer
from corewar.redqueen.settings import AXES, Settings
from corewar.redqueen.workers import Workers
from gossip import Blobs, RecordStore, Slot
from qd import Elite, coverage, qd_score
from qd.search.resources import Resources

logger = logging.getLogger(__name__)


class CoreWar:
    def __init__(self, settings: Settings, *, polish: bool = False) -> None:
        self._scorer = Scorer(settings)
        self._polish = polish

    def slots(self) -> Mapping[str, Slot]:
        return dict(payloads.slots(self._scorer.settings))

    @asynccontextmanager
    async def evolve(self, resources: Resources) -> AsyncIterator[RedQueen | None]:
        spec, scorer, workers = resources.backend, self._scorer, Workers(resources.workers)
        if spec.kind == "none":
            yield None
            return
        async with AsyncExitStack() as stack:
            operator: Operator
            if spec.is_llm:
                backend = await stack.enter_async_context(open_backend(spec, resources.ledger))
                operator = LlmOperator(backend, scorer.settings)
            else:
                style = spec.model or DEFAULT_STYLE
                operator = GeneticOperator(style, scorer.rules, resources.ledger, workers)
                logger.info(
                    "Evolving with %s, which is no LLM. `--backend auto` runs a local model.",
                    operator.label,
                )
            await workers.run(warm_up)
            label = operator.label + (" + polish" if self._polish else "")
            evolver = RedQueen(scorer, operator, workers, resources, label)
            group = await stack.enter_async_context(anyio.create_task_group())
            group.start_soon(evolver.make_calls)
            if self._polish:
                polisher = GeneticOperator(DEFAULT_STYLE, scorer.rules, resources.ledger, workers)
                for lane in range(workers.count):
                    group.start_soon(evolver.polish, polisher, lane)
            yield evolver
            group.cancel_scope.cancel()

    def summarise(self, store: RecordStore, cache: sqlite3.Connection) -> dict[str, Any]:
        settings = self._scorer.settings
        reported = merged.reported(store)
        verification = merged.verify(store, self._scorer, cache)
        return {
            "grid": {"axes": list(AXES[settings.measures]), "edges": settings.edges},
            # An archive also holds peers' champions, so its entries name who bred each.
            "reported": self._figures(reported, lambda elite: elite.solution.author),
            "verified": {
                **self._figures(verification.elites, lambda elite: elite.author),
                "digest": verification.digest(),
                "claims": verification.claims,
                "replayed": verification.replayed,
                "unchecked": verification.unchecked,
            },
            "refuted": verification.refuted,
        }

    async def export(
        self, store: RecordStore, blobs: Blobs, folder: Path, nodes: Sequence[Path] = ()
    ) -> list[Path]:
        with closing(sqlite3.connect(":memory:")) as cache:
            elites = merged.verify(store, self._scorer, cache).elites
        return write_warriors(store, elites, self._scorer, folder)

    def _figures(
        self, elites: Mapping[int, Elite[Any]], author_of: Callable[[Elite[Any]], str]
    ) -> dict[str, Any]:
        return {
            "qd_score": qd_score(elites.values()),
            "coverage": coverage(elites, self._scorer.grid.size),
            "cells": [
                {
                    "cell": list(self._scorer.grid.coordinates(cell)),
                    "fitness": elite.fitness,
                    "id": elite.id,
                    "author": author_of(elite),
                    "signed_by": elite.author,
                    "model": elite.solution.model,
                }
                for cell, elite in elites.items()
            ],
        }
