"""The layout of a patch: the results of every step that only a child's author computes."""

from collections.abc import Iterable

from operators.tensors.files import FLOATS, TensorSpec
from operators.tensors.settings import Singular, Spherical, Variation


def shares_layout(spec: TensorSpec, variation: Variation) -> list[TensorSpec]:
    """The two task vectors' coefficients, which depend on the angle between them."""
    if not isinstance(variation.crossover, Spherical) or not is_merged(spec):
        return []
    return [TensorSpec(f"{spec.name}/shares", "F32", (2,))]


def factors_layout(spec: TensorSpec, variation: Variation) -> list[TensorSpec]:
    """The change is (left @ right) * row_scale * column_scale."""
    mutation = variation.mutation
    is_matrix = len(spec.shape) == 2 and "norm" not in spec.name
    if not isinstance(mutation, Singular) or not is_merged(spec) or not is_matrix:
        return []
    rank = min(mutation.rank, *spec.shape)
    return [
        TensorSpec(f"{spec.name}/left", "I8", (spec.rows, rank)),
        TensorSpec(f"{spec.name}/row_scale", "F32", (spec.rows, 1)),
        TensorSpec(f"{spec.name}/right", "I8", (rank, spec.columns)),
        TensorSpec(f"{spec.name}/column_scale", "F32", (1, spec.columns)),
    ]


def patch_layout(layout: Iterable[TensorSpec], variation: Variation) -> list[TensorSpec]:
    return [
        entry
        for spec in layout
        for entry in shares_layout(spec, variation) + factors_layout(spec, variation)
    ]


def is_merged(spec: TensorSpec) -> bool:
    """Integer tensors, such as masks, are copied from the template instead."""
    return spec.dtype in FLOATS and spec.elements > 0
