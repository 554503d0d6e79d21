"""How children are bred, and the coefficients drawn for one child."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

# 1,024 products of two int8 values sum to at most 2**24, which float32 holds exactly.
Rank = Annotated[int, Field(ge=1, le=1024)]
Sigma = Annotated[float, Field(gt=0, le=10)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]

MAX_WEIGHT = 100
_SMALLEST_SUM = 0.2


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Linear(Value):
    """weight * first + (1 - weight) * second. In a mean of task vectors, the base cancels."""

    kind: Literal["linear"] = "linear"
    weight: float = Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)


class Spherical(Value):
    """The base plus the point at `t` on the arc from the first task vector to the second."""

    kind: Literal["spherical"] = "spherical"
    t: float = Field(ge=0, le=1)


class Singular(Value):
    """Normal noise on each matrix's `rank` largest singular values."""

    kind: Literal["singular"] = "singular"
    sigma: Sigma
    rank: Rank
    seed: Seed


class Gaussian(Value):
    """Normal noise on every weight."""

    kind: Literal["gaussian"] = "gaussian"
    sigma: Sigma
    seed: Seed


Crossover = Annotated[Linear | Spherical, Field(discriminator="kind")]
Mutation = Annotated[Singular | Gaussian, Field(discriminator="kind")]


class Variation(Value):
    """One crossover and the mutation that follows it."""

    crossover: Crossover
    mutation: Mutation | None = None

    @property
    def operator(self) -> str:
        return "+".join(step.kind for step in (self.crossover, self.mutation) if step)

    @property
    def needs_patch(self) -> bool:
        """Whether it involves reductions, whose last bits differ from machine to machine."""
        return isinstance(self.crossover, Spherical) or isinstance(self.mutation, Singular)


class Breeding(Value):
    """The operators' settings. The defaults are those of AC/DC (arXiv 2604.14969)."""

    crossover: Literal["linear", "spherical"] = "linear"
    """linear, or spherical, which needs a base model."""
    crossover_sigma: float = Field(default=0.5, ge=0, le=10)
    """In linear crossover, the spread of each parent's weight around 1."""
    mutation: Literal["singular", "gaussian", "none"] = "singular"
    """singular, gaussian or none."""
    singular_sigma: Sigma = 0.25
    """The noise on a singular value. It is absolute, so it suits some model sizes better."""
    rank: Rank = 256
    """How many of a matrix's singular values get noise. A patch grows in step with it."""
    gaussian_sigma: Sigma = 0.0003
    """The noise on each weight in gaussian mutation."""

    def draw(self, seed: int) -> Variation:
        random = np.random.default_rng(seed % 2**128)
        return Variation(crossover=self._crossover(random), mutation=self._mutation(random))

    def _crossover(self, random: np.random.Generator) -> Linear | Spherical:
        if self.crossover == "spherical":
            return Spherical(t=1 / (1 + math.exp(-random.random())))
        while True:
            first, second = random.normal(1, self.crossover_sigma, 2).tolist()
            # Unlike the paper, we redraw a sum near zero: dividing by it ruins the child.
            if first + second >= _SMALLEST_SUM and abs(first) <= MAX_WEIGHT * (first + second):
                return Linear(weight=first / (first + second))

    def _mutation(self, random: np.random.Generator) -> Singular | Gaussian | None:
        seed = int(random.integers(2**63))
        if self.mutation == "singular":
            return Singular(sigma=self.singular_sigma, rank=self.rank, seed=seed)
        if self.mutation == "gaussian":
            return Gaussian(sigma=self.gaussian_sigma, seed=seed)
        return None
