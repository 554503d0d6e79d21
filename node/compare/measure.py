"""The figures of one finished run, from its nodes' folders alone."""

import sqlite3
from dataclasses import dataclass, replace
from statistics import fmean

from corewar.generality import Generality
from corewar.redqueen.attempt import DUPLICATE, LOST
from corewar.redqueen.journal import Journal
from node.aggregate.summary import aggregate
from node.aggregate.view import view_folders
from node.compare.held_out import HeldOut
from node.compare.plan import Member, Plan, Run
from node.compare.runner import RESUMED
from node.compare.standing import own_progress
from node.storage.folder import read_folder
from qd import Insertion

MERGES = ("reported", "verified")
METRICS = ("qd_score", "coverage")

# Leaving out a node that has no champion would flatter the backends that fail most.
_NO_CHAMPION = Generality(generality=0.0, beaten=0.0, score=0.0, opponents=0)


@dataclass(frozen=True)
class NodeResult:
    id: str
    backend: str
    calls: int
    failed: int  # calls whose reply held no warrior
    lost: int  # calls that were in flight at a stop
    cost: float
    received: int
    novel: int
    opponents: int  # in its last round
    own_champion: bool  # whether it bred its last champion, which may have been an arrival
    champions: tuple[Generality, ...]  # one for each round; empty without a held-out set


@dataclass(frozen=True)
class RunResult:
    run: Run
    scores: dict[str, dict[str, float]]  # by merge, then by metric
    refuted: int
    resumed: bool
    nodes: tuple[NodeResult, ...]

    @property
    def calls(self) -> int:
        return sum(node.calls for node in self.nodes)

    @property
    def cost(self) -> float:
        return sum(node.cost for node in self.nodes)

    @property
    def opponents(self) -> float:
        return fmean(node.opponents for node in self.nodes)


async def measure(
    plan: Plan, run: Run, held_out: HeldOut | None, cache: sqlite3.Connection
) -> RunResult:
    """Every condition is merged as `aggregate` merges folders, whether its nodes met or not."""
    async with view_folders([member.folder for member in run.members]) as view:
        summary = aggregate(replace(view, cache=cache))
    return RunResult(
        run,
        {merge: {metric: summary[merge][metric] for metric in METRICS} for merge in MERGES},
        refuted=len(summary["refuted"]),
        resumed=(run.folder / RESUMED).exists(),
        nodes=tuple([await _measure_node(plan, each, held_out, cache) for each in run.members]),
    )


async def _measure_node(
    plan: Plan, member: Member, held_out: HeldOut | None, cache: sqlite3.Connection
) -> NodeResult:
    with read_folder(member.folder) as (_, database):
        journal, progress = Journal(database), own_progress(member, database)
        state = journal.state()
        # The journal has every round's, where the published ring has only the latest.
        champions = {number: each.candidate for number, each in journal.champions().items()}
    assert progress
    by_round: tuple[Generality, ...] = ()
    if held_out:
        scores = await held_out.score(champions.values(), cache)
        by_round = tuple(
            scores[champions[number].id] if number in champions else _NO_CHAMPION
            for number in range(plan.rounds)
        )
    counts, last = state.counts, champions.get(plan.rounds - 1)
    return NodeResult(
        id=member.identity.id,
        backend=member.contender.name,
        calls=progress.calls,
        failed=state.calls - sum(counts[outcome] for outcome in (*Insertion, DUPLICATE, LOST)),
        lost=counts[LOST],
        cost=progress.cost,
        received=counts["received"],
        novel=counts["novel"],
        opponents=len(plan.settings.opponents) + len(state.pool),
        own_champion=last is not None and last.author == member.identity.id,
        champions=by_round,
    )
