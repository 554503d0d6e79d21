"""Running a whole comparison, as `compare` does, but without printing."""

import json
import logging
from pathlib import Path

from anyio import to_thread

from common.files import csv_text, write_atomically
from node.compare.budget import is_finished, standings_of, total_spent
from node.compare.folder import hold_folder, open_cache
from node.compare.formats import flat_scores, flat_tables, plan_json, results_json
from node.compare.measure import MERGES, RunResult, measure
from node.compare.plan import Plan
from node.compare.plots import write_plots
from node.compare.runner import Runner, wait_for_orphans
from node.compare.summary import Results, UnfinishedRun, summarise
from node.run.tracking import Tracker, track

logger = logging.getLogger(__name__)

RESULTS = "results"  # a folder in the comparison's


async def run_comparison(plan: Plan, *, wandb: bool = False) -> Results:
    """Run what is left, until the cap. All that is finished is summed up, and saved in RESULTS."""
    with hold_folder(plan), track(wandb, "compare", plan_json(plan), plan.folder) as tracker:
        results = await _run_all(plan, tracker)
        write_results(results, plan.folder / RESULTS)
        for name, columns, rows in flat_tables(results):
            tracker.table(name, columns, rows)
    return results


def write_results(results: Results, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_atomically(folder / "results.json", json.dumps(results_json(results), indent=1) + "\n")
    for name, columns, rows in flat_tables(results):
        write_atomically(folder / f"{name}.csv", csv_text(columns, rows))
    write_plots(results, folder)


async def _run_all(plan: Plan, tracker: Tracker) -> Results:
    await wait_for_orphans(plan)
    # Here the user sees why a first run pauses, which the nodes would only tell their logs.
    await to_thread.run_sync(plan.domain.warm_up, abandon_on_cancel=True)
    runner, runs, has_money = Runner(plan), plan.runs(), True
    finished, unfinished = [], []
    with open_cache(plan.folder) as cache:
        for number, run in enumerate(runs, 1):
            standings, title = standings_of(run), f"Run {number} of {len(runs)}: {run.title}"
            if has_money and not is_finished(plan, run, standings):
                logger.info("%s.", title)
                has_money = await runner.finish(run)
                standings = standings_of(run)
            if is_finished(plan, run, standings):
                finished.append(await measure(plan, run, cache))
                _announce(title, finished[-1], tracker)
                continue
            calls = sum(each.calls for each in standings)
            unfinished.append(UnfinishedRun(run, calls, sum(each.cost for each in standings)))
            if has_money:
                logger.warning(
                    "%s has other rounds or calls than planned, as if a node was run by hand. "
                    "Rename that folder to have it run again.",
                    run.folder,
                )
    if not has_money:
        logger.warning("The cost cap is reached. The same command with a higher one goes on.")
    return summarise(plan, finished, unfinished, total_spent(plan))


def _announce(title: str, result: RunResult, tracker: Tracker) -> None:
    reported, verified = (result.scores[merge]["qd_score"] for merge in MERGES)
    logger.info("%s: QD score %.2f reported, %.2f verified.", title, reported, verified)
    scores = flat_scores(result.scores)
    figures = {f"{result.run.folder.name}/{name}": each for name, each in scores.items()}
    tracker.log({"seed": result.run.seed, **figures})
