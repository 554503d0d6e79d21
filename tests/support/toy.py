"""A whole domain in one file: five numbers that should lie close to their neighbours.

It is unlike Core War on purpose. Its fitness is negative and a little noisy, it has one to three
measures, and its sources may be long.
"""

import math
import random
from contextlib import suppress
from itertools import pairwise

from pydantic import BaseModel, Field

from backends import Message, Prompt
from node.domains.search.domain import SearchDomain
from qd import Grid
from qd.search.problem import Child, Description, Problem, Score

LENGTH = 5


class Settings(BaseModel, frozen=True, extra="forbid"):
    measures: int = Field(3, ge=1, le=3, description="How many of the numbers choose the cell.")


class Chain(Problem):
    name = "toy"
    noun = "chain"
    styles = ("near", "far")

    def __init__(self, measures):
        self.axes = [f"number {place + 1}" for place in range(measures)]
        self.grid = Grid(((-20.0, 20.0),) * measures)

    def read(self, text):
        numbers = [int(word) for word in text.partition("#")[0].split()]
        if len(numbers) != LENGTH or max(map(abs, numbers)) > 99:
            raise ValueError(f"give {LENGTH} whole numbers from -99 to 99")
        return " ".join(map(str, numbers)).encode()

    def check(self, code):
        if self.read(code.decode()) != code:
            raise ValueError("not canonical")

    def score(self, candidate, pool):
        numbers = [int(word) for word in candidate.code.split()]
        steps = [abs(a - b) for a, b in pairwise(numbers)]
        fitness = -100 * (1 + sum(steps)) + random.uniform(0, 1e-6)
        return Score(
            fitness, tuple(numbers[: len(self.axes)]), f"Its longest step is {max(steps)}."
        )

    def agree(self, claimed, replayed):
        return math.isclose(claimed, replayed, abs_tol=1e-3)

    def describe(self, candidate):
        with suppress(ValueError):
            if self.read(candidate.source) == candidate.code:
                return Description(candidate.source, is_source=True)
        return Description(candidate.code.decode())

    def prompt(self, request):
        text = f"Write {LENGTH} numbers that lie close together."
        if request.parent:
            candidate, score = request.parent.solution
            text += f" Improve on {candidate.code.decode()}. {score.feedback}"
        return Prompt("Reply with one fenced block.", (Message("user", text),))

    def breed(self, style, request):
        draw, parent = random.Random(request.seed), request.parent
        numbers = [draw.randint(-60, 60) for _ in range(LENGTH)]
        if parent:
            reach = 10 if style == "near" else 60
            old = map(int, parent.solution.candidate.code.split())
            numbers = [max(-99, min(99, each + draw.randint(-reach, reach))) for each in old]
        return Child(" ".join(map(str, numbers)).encode(), [parent.id] if parent else [])


class Toy(SearchDomain):
    Settings = Settings
    kind = "a toy"
    evolves = "chains of numbers"
    styles = Chain.styles

    def make_problem(self):
        return Chain(self.settings.measures)
