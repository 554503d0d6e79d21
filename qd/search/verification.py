"""The network's two archives: what nodes report, and what replays of their claims confirm."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgpack

from common.cache import Cache
from gossip import Record, RecordStore, pack
from qd import Elite, Grid, coverage, merge, qd_score
from qd.archive import Figures
from qd.search.payloads import ARCHIVE, PANEL, Candidate, Entry, PanelClaim, Snapshot
from qd.search.problem import Problem

# An author has one claim a cell, so it takes this many liars to leave a cell unchecked.
REPLAYS_PER_CELL = 32


@dataclass(frozen=True)
class Result:
    cell: tuple[int, ...]
    fitness: float


@dataclass(frozen=True)
class Holder(Result):
    id: str
    author: str  # who bred it; an archive also holds peers' work
    signed_by: str  # who answers for the figure
    model: str


@dataclass(frozen=True)
class MergedArchive(Figures):
    cells: list[Holder]


@dataclass(frozen=True)
class VerifiedArchive(MergedArchive):
    digest: str
    claims: int
    replayed: int
    unchecked: int
    is_training_score: bool  # whether nodes evolve for this very score


@dataclass(frozen=True)
class Refuted:
    author: str
    id: str
    cell: tuple[int, ...]
    claimed: float
    replayed: Result


@dataclass(frozen=True)
class Axes:
    axes: Sequence[str]
    edges: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Merged:
    """A search's part of `aggregate --json`."""

    grid: Axes
    reported: MergedArchive
    verified: VerifiedArchive
    refuted: list[Refuted]


@dataclass
class Verification:
    elites: dict[int, Elite[Candidate]] = field(default_factory=dict)
    refuted: list[Refuted] = field(default_factory=list)
    claims: int = 0
    replayed: int = 0
    unchecked: int = 0  # claims that might have won a cell whose replays ran out


def summarise(store: RecordStore, problem: Problem, cache: sqlite3.Connection) -> Merged:
    grid, checked = problem.grid, verify(store, problem, cache)
    reported = merge(
        Elite(entry.cell, entry.fitness, entry.id, entry, record.author)
        for record in store.records(ARCHIVE)
        for entry in Snapshot.decode(record.payload).entries
    )
    cells = [[elite.cell, elite.id, elite.fitness] for elite in checked.elites.values()]
    counts = checked.claims, checked.replayed, checked.unchecked
    digest = hashlib.sha256(pack(cells)).hexdigest()
    return Merged(
        Axes(problem.axes, grid.edges),
        MergedArchive(*_figures(reported, grid)),
        VerifiedArchive(*_figures(checked.elites, grid), digest, *counts, problem.is_shared),
        checked.refuted,
    )


def verify(store: RecordStore, problem: Problem, cache: sqlite3.Connection) -> Verification:
    """A function of the store alone: a cached replay spends the budget as a fresh one does."""
    replays = Cache(cache, f"{problem.name}_replays", ["id"], ["cell", "fitness"])
    result, coordinates = Verification(), problem.grid.coordinates
    by_cell = defaultdict(list)
    for claim in map(claim_in, store.records(PANEL)):
        by_cell[claim.cell].append(claim)
    for cell, claims in sorted(by_cell.items()):
        result.claims += len(claims)
        for claim in sorted(claims, key=lambda claim: claim.rank)[:REPLAYS_PER_CELL]:
            candidate = claimed_candidate(store, claim)
            if not (known := replays.get(claim.id)):
                elite = problem.place(candidate, None)
                replays.put(claim.id, *(known := (elite.cell, elite.fitness)))
            true_cell, fitness = known
            result.replayed += 1
            if true_cell == cell and problem.agree(claim.fitness, fitness):
                result.elites[cell] = Elite(cell, fitness, claim.id, candidate, claim.author)
                break
            found = Result(coordinates(true_cell), fitness)
            result.refuted.append(
                Refuted(claim.author, claim.id, coordinates(cell), claim.fitness, found)
            )
        else:
            result.unchecked += max(0, len(claims) - REPLAYS_PER_CELL)
    # A seed has no author, so it sorts before a node that claims the same code.
    seeds = (Elite(e.cell, e.fitness, e.id, e.solution.candidate) for e in problem.seeded)
    result.elites = merge([*result.elites.values(), *seeds])
    return result


def claim_in(record: Record) -> Elite[None]:
    # The store has validated it, and doing so again is slow with tens of thousands.
    claim = msgpack.unpackb(record.payload, strict_map_key=False)
    cell = int(record.slot.removeprefix(PANEL))
    claimed_id = hashlib.sha256(claim["candidate"]["code"]).hexdigest()
    return Elite(cell, float(claim["fitness"]), claimed_id, None, record.author)


def claimed_candidate(store: RecordStore, claim: Elite[None]) -> Candidate:
    record = store.get(claim.author, f"{PANEL}{claim.cell}")
    assert record is not None
    return PanelClaim.decode(record.payload).candidate


def _figures(
    elites: Mapping[int, Elite[Entry] | Elite[Candidate]], grid: Grid
) -> tuple[float, float, list[Holder]]:
    holders = []
    for cell, elite in elites.items():
        # A claim's signer gets the credit, since a node claims only what it bred itself.
        author = elite.solution.author if isinstance(elite.solution, Entry) else elite.author
        credit = elite.id, author, elite.author, elite.solution.model
        holders.append(Holder(grid.coordinates(cell), elite.fitness, *credit))
    return qd_score(elites.values()), coverage(elites, grid.size), holders
