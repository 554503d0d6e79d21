"""How far a run has come, read from its nodes' own folders: nothing else keeps that."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from backends import Ledger
from gossip import read_records
from node.compare.plan import Member, Plan, Run
from node.progress import PROGRESS, Progress
from node.storage.folder import DATABASE, has_joined, read_folder
from node.storage.spending import spent_in


@dataclass(frozen=True)
class Standing:
    """One node's. The ledger's figures include calls whose end is unknown, at their worst cost."""

    calls: int = 0
    cost: float = 0.0
    rounds: int = 0  # published; a node that was killed may have done one more


def standing_of(member: Member) -> Standing:
    if not has_joined(member.folder):
        return Standing()
    with read_folder(member.folder) as (_, database):
        ledger, progress = Ledger(database), own_progress(member, database)
        return Standing(
            ledger.calls - ledger.side_calls, ledger.cost, progress.rounds if progress else 0
        )


def standings_of(run: Run) -> list[Standing]:
    return [standing_of(member) for member in run.members]


def is_finished(plan: Plan, run: Run, standings: list[Standing]) -> bool:
    """Exactly the planned rounds and calls, so that one taken further by hand never counts."""
    return all(
        (standing.rounds, standing.calls) == (plan.rounds, plan.rounds * member.calls)
        for member, standing in zip(run.members, standings, strict=True)
    )


def node_folders(plan: Plan) -> list[Path]:
    """Every node's, also of seeds and conditions that this command leaves out."""
    return sorted(each.parent for each in plan.folder.glob(f"seed-*/*/node-*/{DATABASE}"))


def total_spent(plan: Plan) -> float:
    return spent_in(node_folders(plan))


def own_progress(member: Member, database: sqlite3.Connection) -> Progress | None:
    wanted = member.identity.id, PROGRESS
    records = (each for each in read_records(database) if (each.author, each.slot) == wanted)
    return next((Progress.decode(each.payload) for each in records), None)
