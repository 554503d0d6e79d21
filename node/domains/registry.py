"""The one place that names the domains: their presets, and how to build each."""

from collections.abc import Sequence
from pathlib import Path

from acdc import settings as acdc_settings
from acdc.domain import Acdc
from acdc.options import Options as AcdcOptions
from common.errors import UserError
from corewar.redqueen import settings as corewar_settings
from corewar.redqueen.domain import CoreWar
from node.domains.interface import Domain
from node.run.options import DomainOptions
from node.storage.experiment import Experiment


def new_experiment(
    preset: str,
    name: str | None = None,
    base_model: str | None = None,
    seed_models: Sequence[str] = (),
    tasks: Path | None = None,
) -> Experiment:
    if preset not in ("dei", "drq"):
        settings = acdc_settings.preset(preset, base_model, seed_models, tasks)
        return Experiment.new(name or preset, settings)
    if base_model or seed_models or tasks:
        raise UserError(
            f"The {preset} preset evolves Core War warriors, and takes no models or tasks. "
            "Add --preset acdc or --preset acdc-small."
        )
    return Experiment.new(name or preset, corewar_settings.preset(preset))


def domain_of(experiment: Experiment, options: DomainOptions | None = None) -> Domain:
    options, schema = options or DomainOptions(), experiment.schema
    if schema.corewar:
        if options.acdc != AcdcOptions():
            raise UserError(
                f"{experiment.title} is a Core War experiment. Leave out the options for acdc: "
                "--evaluator, --judge, --embedder, --role, --gpus, --seed-copy and --sandbox."
            )
        return CoreWar(schema.corewar, polish=options.polish)
    assert schema.acdc
    if options.polish:
        raise UserError(f"{experiment.title} has no warriors to tune. Leave out --polish.")
    return Acdc(schema.acdc, options.acdc)
