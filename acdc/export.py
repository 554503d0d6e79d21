"""The network's tasks and a task force of its models, as files."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import anyio

from acdc import skills
from acdc.models import ModelStore, UnavailableError, open_workers
from acdc.settings import Settings
from acdc.tasks import write_folder
from acdc.view import View
from gossip import Blobs

logger = logging.getLogger(__name__)


async def export(
    view: View, settings: Settings, blobs: Blobs, folder: Path, seed_copies: Sequence[Path]
) -> list[Path]:
    written = []
    if view.offers:
        written += await _write_task_force(view, settings, blobs, folder / "models", seed_copies)
    if view.tasks:
        write_folder(view.tasks.values(), folder / "tasks")
        written.append(folder / "tasks")
    return written


async def _write_task_force(
    view: View, settings: Settings, blobs: Blobs, folder: Path, seed_copies: Sequence[Path]
) -> list[Path]:
    """Greedy coverage by reported results, among the bred models that can still be had."""
    left = {model: row for model, row in view.table().items() if model in view.offers}
    covered: set[str] = set()
    written: list[Path] = []
    await anyio.Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".fetching-") as scratch:
        async with open_workers(1) as workers:
            models = ModelStore(
                Path(scratch),
                settings.family,
                settings.breeding,
                blobs,
                workers,
                max_disk=shutil.disk_usage(folder).free,
                memory_factor=0,
            )
            try:
                await models.obtain_seeds(seed_copies)
            except UnavailableError as error:
                logger.warning("No model is written. %s", error)
                return []
            while left and len(written) < settings.population.task_force:
                model = skills.best_addition(left, covered)
                results, place = left.pop(model), folder / model[:12]
                if place.exists() or await _write_model(view, models, model, place):
                    covered.update(skills.solved_tasks(results))
                    written.append(place)
    return written


async def _write_model(view: View, models: ModelStore, model: str, place: Path) -> bool:
    offers = view.offers[model]
    # Peers' accounts of one model differ only if one lies, and then the other must be tried.
    for pedigree in {each.model: each for each in offers.values()}.values():
        ancestors = {each.id: each for each in pedigree.ancestors}
        try:
            await models.obtain(pedigree.model, ancestors, list(offers))
        except UnavailableError as error:
            logger.warning("%s Taking the next best.", error)
        else:
            await models.export(model, place)
            return True
    return False
