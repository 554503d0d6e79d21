"""Crossover and mutation of model checkpoints. Only `operators.tensors.merging` needs torch."""

from operators.tensors.checkpoint import Checkpoint
from operators.tensors.errors import CheckpointError, MergeError
from operators.tensors.settings import Breeding, Variation

__all__ = ["Breeding", "Checkpoint", "CheckpointError", "MergeError", "Variation"]
