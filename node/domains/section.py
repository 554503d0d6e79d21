"""What a domain gives the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Credit:
    author: str | None  # None for what the experiment began with
    model: str
    counts: Sequence[int]  # one for each of the board's columns


@dataclass(frozen=True)
class Board:
    """Who, and which model, has cells to their name. It is sorted by its last column."""

    columns: Sequence[str]
    rows: Sequence[Credit]
    note: str


@dataclass(frozen=True)
class Arrivals:
    """How much of one node's work reached another, and how much of that was new there."""

    sender: str
    receiver: str
    received: int
    novel: int


@dataclass(frozen=True)
class Refutation:
    author: str
    by: str | None  # None if it was refuted here; another node's word is only a dispute
    subject: str
    claimed: str
    found: str


@dataclass(frozen=True)
class Verified:
    """For the headline, where the records alone verify nothing."""

    qd_score: float
    coverage: float
    note: str  # how and on what it was measured, in a dozen words


@dataclass(frozen=True)
class Section:
    entry: Path  # the ES module that draws it, with a template of the same name beside it
    data: Mapping[str, Any]  # JSON, for the domain's own scripts
    board: Board
    arrivals: Sequence[Arrivals] = ()
    refuted: Sequence[Refutation] = ()
    verified: Verified | None = None
