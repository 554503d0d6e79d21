"""Singular-value mutation, as a low-rank change."""

import torch
from torch import Tensor

_BLOCK_ELEMENTS = 2**20
# Below this share of the largest singular value, the Gram matrix says nothing of a direction.
_NULL = 1e-6
# Well under the 1% or so that int8 factors cost.
_MAX_VECTOR_ERROR = 0.002
_INT8_MAX = 127


def singular_change(matrix: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """U diag(s' - s) and Vᵀ, where s' = max(0, s + noise) for the largest singular values s.

    The singular vectors of the shorter side are the eigenvectors of its Gram matrix, which costs
    far less than an SVD. Squaring loses half the digits, so float64 takes over where they matter.
    """
    is_tall = matrix.shape[0] >= matrix.shape[1]
    tall = matrix if is_tall else matrix.T
    rank = len(noise)
    squares, vectors = torch.linalg.eigh(_lower_gram(tall, torch.float32))
    if not _vector_error(squares, rank) < _MAX_VECTOR_ERROR:
        squares, vectors = torch.linalg.eigh(_lower_gram(tall, torch.float64))
    values = squares[-rank:].flip(0).clamp(min=0).sqrt()
    short_side = vectors[:, -rank:].flip(1).float()
    known = values > _NULL * values[0]
    change = torch.where(known, torch.maximum(noise.to(values), -values), 0).float()
    long_side = tall @ (short_side * torch.where(known, 1 / values, 0).float())
    left, right = (long_side, short_side) if is_tall else (short_side, long_side)
    return left.mul_(change), right.T


def quantise(factor: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """int8 values and their scale, which is shared along `dim`."""
    scale = factor.abs().amax(dim, keepdim=True) / _INT8_MAX
    steps = factor / scale.clamp(min=torch.finfo(torch.float32).tiny)
    return steps.round_().to(torch.int8), scale


def _vector_error(squares: Tensor, rank: int) -> float:
    """The root mean square, over the top vectors, of LAPACK's bound: ε ‖G‖ / gap."""
    gaps = torch.cat([squares[:1].clamp(min=0), squares.diff()])[-rank:]
    return float((torch.finfo(squares.dtype).eps * squares[-1] / gaps).square().mean().sqrt())


def _lower_gram(tall: Tensor, dtype: torch.dtype) -> Tensor:
    """tallᵀ tall on and below the diagonal, which is all that `eigh` reads."""
    rows, side = tall.shape
    gram = torch.zeros(side, side, dtype=dtype, device=tall.device)
    band, step = max(side // 4, 64), max(_BLOCK_ELEMENTS // side, 1024)
    for first_row in range(0, rows, step):
        block = tall[first_row : first_row + step].to(dtype)
        for start in range(0, side, band):
            stop = start + band
            gram[start:stop, :stop].addmm_(block[:, start:stop].T, block[:, :stop])
    return gram
