"""A saved evaluation's own findings."""

from typing import Any

from node.domains.acdc.report.benchmarks import table_data
from node.domains.acdc.report.curves import task_force_by_generation
from node.domains.acdc.report.evidence import MAX_BENCHMARKS, VERIFIED, Evidence
from node.domains.section import Verified

_MAX_WARNINGS = 20


def headline(evidence: Evidence) -> Verified | None:
    if not evidence.saved:
        return None
    summary = evidence.saved.summary
    scored = len(evidence.tables[VERIFIED])
    note = f"As evaluate saved it in the folder: {scored:,} models, {len(summary.tasks):,} tasks."
    return Verified(summary.verified.qd_score, summary.verified.coverage, note)


def findings(evidence: Evidence) -> dict[str, Any]:
    if not evidence.saved:
        return {"found": False, "problem": evidence.problem}
    # An evaluation passes over the models that no node retains, so those are not newer.
    summary, reported = evidence.saved.summary, evidence.reported.retained()
    return {
        "found": True,
        **summary.model_dump(mode="json", include={"method", "reported", "verified", "task_force"}),
        "models": len(evidence.tables[VERIFIED]),
        "tasks": len(summary.tasks),
        "newer": {
            "models": len(reported.offers.keys() - {model.id for model in summary.models}),
            "tasks": len(reported.tasks.keys() - {task.id for task in summary.tasks}),
        },
        "progress": task_force_by_generation(evidence, max(1, len(evidence.task_force))),
        "benchmarks": [table_data(each) for each in summary.benchmarks[:MAX_BENCHMARKS]],
        "diversity": _diversity(evidence),
        "benchmarks_left_out": len(summary.benchmarks[MAX_BENCHMARKS:]),
        "warnings": summary.warnings[:_MAX_WARNINGS],
    }


def _diversity(evidence: Evidence) -> dict[str, Any] | None:
    if not (evidence.saved and (diversity := evidence.saved.summary.diversity)):
        return None
    nodes = [node for node in evidence.breeders if node in diversity.active]
    active = [{"node": node, **dict(diversity.active[node])} for node in nodes]
    return diversity.model_dump(exclude={"active"}) | {"active": active}
