"""The network's tasks and a task force of its models, as files."""

import logging
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acdc import skills
from acdc.evaluation.saved import read_evaluation
from acdc.evaluation.weights import Sources, as_offers, assemble_task_force, open_weights
from acdc.models import UnavailableError, open_workers
from acdc.reported import Reported
from acdc.settings import Settings
from acdc.tasks import write_folder

logger = logging.getLogger(__name__)


async def export(
    reported: Reported, experiment: str, settings: Settings, sources: Sources, folder: Path
) -> list[Path]:
    """The task force that `evaluate` saved; or else bred models, by their reported results."""
    table = {model: row for model, row in reported.table().items() if model in reported.offers}
    choose: skills.Choose = partial(skills.task_force, size=settings.population.task_force)
    for node in sources.nodes:
        with read_evaluation(node, experiment) as saved:
            if saved:
                logger.info("Writing the task force that `evaluate` saved in %s.", node)
                table, choose = {each.id: {} for each in saved.summary.task_force.members}, list
                offers = {**as_offers(saved.pedigrees()), **reported.offers}
                sources = replace(sources, offers=offers)
                break

    written = await _write_models(table, choose, settings, sources, folder / "models")
    if reported.tasks:
        write_folder(reported.tasks.values(), folder / "tasks")
        written.append(folder / "tasks")
    return written


async def _write_models(
    table: skills.Table, choose: skills.Choose, settings: Settings, sources: Sources, folder: Path
) -> list[Path]:
    if not table:
        return []
    await anyio.Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".fetching-") as scratch:
        async with open_workers(1) as workers:
            free = shutil.disk_usage(folder).free
            try:
                weights = await open_weights(
                    Path(scratch), settings, sources, workers, max_disk=free
                )
            except UnavailableError as error:
                logger.warning("No model is written. %s", error)
                return []

            async def write(model: str) -> None:
                if not await anyio.Path(folder, model[:12]).exists():
                    async with weights.borrow(model):
                        await weights.models.export(model, folder / model[:12])

            return [
                folder / model[:12] for model in await assemble_task_force(table, choose, write)
            ]
