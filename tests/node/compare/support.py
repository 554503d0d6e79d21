"""Plans and made-up results, for what needs no node to run."""

from pathlib import Path

from node.compare.folder import settle_plan
from node.compare.measure import NodeResult, RunResult
from node.compare.plan import name_contenders
from node.domains.search.domain import Generality
from node.storage.experiment import Experiment

A, B = "genetic:balanced", "genetic:bomber"


def contenders(*texts):
    return name_contenders(texts, Experiment.of_preset())


def plan_of(*texts, folder=Path("nowhere"), **options):
    return settle_plan(folder, texts or (A, B), **options)


def node_result(plan, member, *, generality=(), **figures):
    usual = {"failed": 0, "lost": 0, "cost": 0.0, "received": 0, "novel": 0, "opponents": 2}
    return NodeResult(
        id=member.identity.id,
        backend=member.contender.name,
        calls=plan.rounds * member.calls,
        own_champion=True,
        champions=tuple(Generality(each, each / 2, 100 * each) for each in generality),
        **usual | figures,
    )


def run_result(plan, run, reported=1.0, verified=1.0, *, nodes=None, resumed=False):
    """The coverages are a hundredth of the QD scores."""
    figures = zip(run.members, nodes or [{}] * len(run.members), strict=True)
    scores = {"reported": reported, "verified": verified}
    nodes = tuple(node_result(plan, member, **each) for member, each in figures)
    return RunResult(
        run,
        calls=plan.rounds * plan.calls,
        cost=0.0,
        resumed=resumed,
        refuted=0,
        scores={
            merge: {"qd_score": each, "coverage": each / 100} for merge, each in scores.items()
        },
        nodes=nodes,
    )


def find(rows, **wanted):
    (row,) = (row for row in rows if all(row[key] == value for key, value in wanted.items()))
    return row
