"""A whole comparison: what is left of it and what that should cost, then doing it."""

import logging
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

from anyio import to_thread

from node.compare import paper
from node.compare.cost import Prices, calls_left
from node.compare.folder import FORMAT, open_cache
from node.compare.measure import MERGES, METRICS, RunResult, measure
from node.compare.plan import Contender, Plan, Run
from node.compare.runner import Runner, wait_for_orphans
from node.compare.standing import Standing, is_finished, standings_of, total_spent
from node.compare.statistics import CONFIDENCE
from node.compare.summary import Json, name_run, summarise
from node.domains.search.domain import HeldOut
from node.run.tracking import Tracker

logger = logging.getLogger(__name__)


def describe_plan(plan: Plan) -> Json:
    """It names no URL, path or key, so it may be published."""
    return {
        "format": FORMAT,
        "release": version("acdc-node"),
        "experiment": plan.experiment.id,
        "name": plan.experiment.schema.name,
        "backends": [{"name": each.name, "llm": each.spec.is_llm} for each in plan.contenders],
        "rounds": plan.rounds,
        "calls": plan.calls,
        "seeds": plan.seeds,
        "max_cost": plan.max_cost,
    }


def estimate(plan: Plan, prices: Prices, held_out: HeldOut | None) -> Json:
    """What `--dry-run` prints. A cost is None if a price that it needs is unknown."""
    calls: Counter[Contender] = Counter()
    runs = 0
    for run in plan.runs():
        standings = standings_of(run)
        runs += not is_finished(plan, run, standings)
        for member, left in zip(run.members, calls_left(plan, run, standings), strict=True):
            calls[member.contender] += left
    backends: list[Json] = [
        {
            "name": contender.name,
            "calls": calls[contender],
            "cost": price and calls[contender] * price.usual,
            "cost_at_limit": price and calls[contender] * price.at_limit,
        }
        for contender, price in prices.items()
    ]
    is_known = None not in prices.values()
    costs = {
        key: sum(each[key] for each in backends) if is_known else None
        for key in ("cost", "cost_at_limit")
    }
    return {
        **describe_plan(plan),
        "cost": total_spent(plan),
        "conditions": [
            {
                "kind": each.kind,
                "backend": each.backend,
                "node_count": len(each.nodes),
                "calls": plan.rounds * plan.calls,
            }
            for each in plan.conditions()
        ],
        "estimate": {"runs": runs, "calls": calls.total(), **costs, "backends": backends},
        "departures": paper.planned_departures(plan, held_out),
    }


async def carry_out(plan: Plan, prices: Prices, held_out: HeldOut | None, tracker: Tracker) -> Json:
    """Run what is left, until the cap, and sum up all that is finished. Hold the folder first."""
    await wait_for_orphans(plan)
    # Here the user sees why a first run pauses, which the nodes would only tell their logs.
    await to_thread.run_sync(plan.domain.warm_up, abandon_on_cancel=True)
    runner, runs, has_money = Runner(plan, prices), plan.runs(), True
    results, unfinished = [], []
    with open_cache(plan.folder) as cache:
        for number, run in enumerate(runs, 1):
            standings, title = standings_of(run), f"Run {number} of {len(runs)}: {run.title}"
            if has_money and not is_finished(plan, run, standings):
                logger.info("%s.", title)
                has_money = await runner.finish(run)
                standings = standings_of(run)
            if is_finished(plan, run, standings):
                results.append(await measure(plan, run, held_out, cache))
                _announce(title, results[-1], tracker)
            else:
                unfinished.append(_unfinished(plan, run, standings))
                if has_money:
                    logger.warning(
                        "%s has other rounds or calls than planned, as if a node was run by hand. "
                        "Rename that folder to have it run again.",
                        run.folder,
                    )
    if not has_money:
        logger.warning("The cost cap is reached. The same command with a higher one goes on.")
    return {
        **describe_plan(plan),
        "cost": total_spent(plan),
        "confidence": CONFIDENCE,
        "held_out": held_out and _describe_set(held_out),
        **summarise(plan, results),
        "unfinished": unfinished,
        "departures": [
            *paper.planned_departures(plan, held_out),
            *paper.observed_departures(plan, results),
        ],
        "paper": paper.describe(),
    }


def _announce(title: str, result: RunResult, tracker: Tracker) -> None:
    reported, verified = (result.scores[merge]["qd_score"] for merge in MERGES)
    logger.info("%s: QD score %.2f reported, %.2f verified.", title, reported, verified)
    figures = {
        f"{result.run.folder.name}/{merge}_{metric}": result.scores[merge][metric]
        for merge in MERGES
        for metric in METRICS
    }
    tracker.log({"seed": result.run.seed, **figures})


def _unfinished(plan: Plan, run: Run, standings: Sequence[Standing]) -> Json:
    return {
        **name_run(plan, run),
        "calls": sum(each.calls for each in standings),
        "cost": sum(each.cost for each in standings),
    }


def _describe_set(held_out: HeldOut) -> Json:
    return {
        "warriors": held_out.size,
        "left_out": held_out.left_out,
        "seen": held_out.seen,
        "digest": held_out.digest,
    }
