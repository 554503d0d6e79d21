"""Pins that ship with the package, so that `init` need not download the models to hash them."""

import json
from importlib.resources import files

from acdc.models.values import Family, SeedModel

_INSTRUCT, _BASE = map(
    SeedModel.model_validate, json.loads(files(__package__).joinpath("smollm2.json").read_text())
)
SMOLLM2_FAMILY = Family(seeds=(_INSTRUCT, _BASE), base=_BASE)
