"""Normal noise that is the same on every machine.

NumPy and torch may change their samplers between versions, and use logarithms whose last bit
depends on the platform. NumPy does promise PCG64's raw bits, so 16 of them pick one of 65,536
quantiles, which are rounded far more coarsely than any platform's error.
"""

import hashlib
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_LEVELS = 2**16
_STEPS_PER_SIGMA = 2**12
_DRAWS_PER_WORD = 4


def standard_normal(seed: int, name: str, start: int, count: int) -> NDArray[np.float32]:
    """Draws `start` to `start + count` of the stream for one seed and tensor."""
    words = np.random.PCG64(tensor_seed(seed, name))
    skipped, first = divmod(start, _DRAWS_PER_WORD)
    words.advance(skipped)
    raw = words.random_raw((first + count) // _DRAWS_PER_WORD + 1)
    return _quantiles().take(raw.astype("<u8", copy=False).view("<u2")[first : first + count])


def tensor_seed(seed: int, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest(), "little")


@cache
def _quantiles() -> NDArray[np.float32]:
    quantile = NormalDist().inv_cdf
    exact = np.array([quantile((level + 0.5) / _LEVELS) for level in range(_LEVELS)])
    return np.array(np.rint(exact * _STEPS_PER_SIGMA) / _STEPS_PER_SIGMA, dtype=np.float32)
