# ruff: noqa: E402 (torch is an extra)
import pytest

from tests.support.requirements import require_module

require_module("torch")

import torch

from operators.tensors.singular import quantise, singular_change

pytestmark = pytest.mark.slow


def with_values(rows, columns, values):
    generator = torch.Generator().manual_seed(rows + columns)
    left, right = (
        torch.linalg.qr(torch.randn(side, len(values), generator=generator)).Q
        for side in (rows, columns)
    )
    return (left * values) @ right.T


def by_full_svd(matrix, noise):
    left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    rank = len(noise)
    change = (values[:rank] + noise).clamp(min=0) - values[:rank]
    return (left[:, :rank] * change) @ right[:rank]


@pytest.mark.parametrize("shape", [(1300, 100), (100, 1300), (100, 100)])
@pytest.mark.parametrize("largest", [5, 3000])  # float32 alone gets the second quite wrong
def test_the_change_is_that_of_a_full_svd(shape, largest):
    values = torch.cat([torch.tensor([largest]), torch.linspace(3, 0.1, 99)])
    matrix = with_values(*shape, values)
    noise = torch.randn(80, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    left, right = singular_change(matrix, noise)
    expected = by_full_svd(matrix, noise)
    assert (noise < -values[:80]).any(), "some singular values should stop at zero"
    assert (left @ right - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("values", [[0.0], [2.0, 1.0]])
def test_directions_that_a_matrix_lacks_are_left_alone(values):
    matrix = with_values(20, 10, torch.tensor(values))
    left, right = singular_change(matrix, torch.ones(10, dtype=torch.float64))
    change = torch.linalg.svdvals(left @ right)
    rank = sum(value > 0 for value in values)
    assert change.tolist() == pytest.approx([1] * rank + [0] * (10 - rank), abs=1e-5)


def test_quantising_is_off_by_half_a_step_at_most():
    factor = torch.randn(50, 30, generator=torch.Generator().manual_seed(0))
    factor[7] = 0
    steps, scale = quantise(factor, dim=1)
    assert steps.dtype == torch.int8
    assert ((steps * scale - factor).abs() <= 0.501 * scale).all()
