"""The tasks as an embedder reads them, and how varied it finds them."""

from collections.abc import Iterable, Mapping

import anyio
import numpy as np

from acdc.concurrency import Progress
from acdc.diversity import Matrix, vendi_score
from acdc.evaluation.saved import VECTOR
from acdc.evaluation.session import Session, identity
from acdc.evaluation.summary import Diversity, Variety
from acdc.evaluation.teams import spread
from acdc.reported import Reported
from acdc.scientist.similarity import summary
from backends import BudgetError, Spec, open_embedder

_BATCH = 32  # one call to a server
_MAX_GENERATIONS = 24


async def embed_tasks(
    session: Session, spec: Spec, reported: Reported
) -> tuple[Diversity | None, dict[str, str]]:
    """Also gives each task's key in the cache. At the cap on cost it gives nothing."""
    cache, embedder_identity = session.cache, identity(spec)
    texts = {task: summary(reported.tasks[task]) for task in sorted(reported.tasks)}
    keys = {task: cache.key("vector", embedder_identity, text) for task, text in texts.items()}
    missing = [task for task, key in keys.items() if key not in cache]
    progress = Progress("Tasks embedded", len(missing))
    async with open_embedder(spec, session.ledger) as embedder:
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            try:
                rows = await embedder.embed([texts[task] for task in batch])
            except BudgetError as error:
                session.warn(f"The tasks are not embedded. {error}")
                return None, {}
            for task, row in zip(batch, rows, strict=True):
                cache.put(keys[task], row.astype(VECTOR).tobytes())
                progress.advance()
    vectors = {task: np.frombuffer(cache.get(key), VECTOR) for task, key in keys.items()}
    if len(set(map(len, vectors.values()))) > 1:
        session.warn(
            f"The tasks are not embedded, as another model has taken the name {embedder.label}. "
            "Give it a name of its own."
        )
        return None, {}
    return await anyio.to_thread.run_sync(diversity_of, embedder.label, vectors, reported), keys


def diversity_of(embedder: str, vectors: Mapping[str, Matrix], reported: Reported) -> Diversity:
    def variety(generation: int, tasks: Iterable[str]) -> Variety:
        rows = np.array([vectors[task] for task in tasks if task in vectors], ndmin=2)
        count = len(rows) if rows.size else 0
        return Variety(generation=generation, tasks=count, vendi_score=vendi_score(rows[:count]))

    written = {task: reported.generation_of(task) or 0 for task in vectors}
    return Diversity(
        embedder=embedder,
        cumulative=[
            variety(generation, (task for task in written if written[task] <= generation))
            for generation in spread(sorted(set(written.values())), _MAX_GENERATIONS)
        ],
        active={
            node: variety(sheet.generation, sheet.tasks) for node, sheet in reported.sheets.items()
        },
    )
