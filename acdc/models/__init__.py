"""Models: how they are named, bred, fetched and kept. Only worker processes import torch."""

from acdc.errors import ModelError, UnavailableError
from acdc.models.pinning import SMOLLM2_FAMILY, pin_family
from acdc.models.store import ModelStore
from acdc.models.values import Family, Model, ModelId, Recipe
from acdc.models.workers import Workers, open_workers

__all__ = [
    "SMOLLM2_FAMILY",
    "Family",
    "Model",
    "ModelError",
    "ModelId",
    "ModelStore",
    "Recipe",
    "UnavailableError",
    "Workers",
    "open_workers",
    "pin_family",
]
