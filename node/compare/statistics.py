"""Figures over seeds. The seed is the only independent unit: nodes of one run are not."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit

CONFIDENCE = 0.95
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Sample:
    n: int
    mean: float | None
    sd: float | None = None  # of the sample, with n - 1
    low: float | None = None  # Student's interval for the mean, not clipped to the figure's range
    high: float | None = None


@dataclass(frozen=True)
class Difference(Sample):
    relative_gain: float | None = None  # the mean, as a share of the size of the baseline's mean

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0.

        Coverage moves in whole cells, so a few seeds may differ alike by chance, proving nothing.
        """
        if self.low is None or self.high is None or self.sd is None:
            return False
        return self.sd > _ROUNDING and (self.low > 0 or self.high < 0)


def describe(values: Iterable[float | None]) -> Sample:
    """None stands for a seed at which the figure is undefined. One seed has no spread."""
    known = [value for value in values if value is not None]
    count = len(known)
    if count < 2:
        return Sample(count, known[0] if known else None)
    mean, sd = fmean(known), stdev(known)
    margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * sd / math.sqrt(count)
    return Sample(count, mean, sd, low=mean - margin, high=mean + margin)


def paired(values: Mapping[int, float], baseline: Mapping[int, float]) -> Difference:
    """`values` less `baseline`, at the seeds that both have. From -10 to -5 is a gain of half."""
    seeds = sorted(values.keys() & baseline.keys())
    sample = describe(values[seed] - baseline[seed] for seed in seeds)
    base = abs(fmean(baseline[seed] for seed in seeds)) if seeds else 0.0
    gain = sample.mean / base if sample.mean is not None and base else None
    return Difference(**asdict(sample), relative_gain=gain)


def surviving_share(reported: Difference, verified: Difference) -> float | None:
    """The verified gain over the reported one. Both are relative, as their scales differ.

    None unless the reported gain is clear of zero: a ratio to noise says nothing.
    """
    gain = reported.relative_gain or 0.0
    if not reported.is_clear or gain <= 0 or verified.relative_gain is None:
        return None
    return verified.relative_gain / gain
