"""Running a whole comparison without printing: real node processes, under one cost cap.

Invariant: the caps given to the nodes that are running, plus what all other nodes' ledgers hold,
never come to more than the cap. So it holds even if this process is killed.
"""

import json
import logging
import secrets
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio import to_thread

from common.cores import usable_cores
from common.errors import UserError
from common.files import csv_text, write_atomically
from node.compare.budget import (
    Standing,
    calls_left,
    find_prices,
    is_finished,
    node_folders,
    share_money,
    standings_of,
    total_spent,
)
from node.compare.folder import hold_folder, open_cache
from node.compare.formats import flat_scores, flat_tables, plan_json, results_json
from node.compare.measure import MERGES, RESUMED, RunResult, measure
from node.compare.plan import Member, Plan, Run
from node.compare.plots import write_plots
from node.compare.summary import Results, UnfinishedRun, summarise
from node.run.loopback import run_network
from node.run.tracking import Tracker, track
from node.storage.folder import KEY, has_joined, lock_folder

logger = logging.getLogger(__name__)

RESULTS = "results"  # a folder in the comparison's

_SECRET = "secret"
_ORPHAN_SECONDS = 30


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


class Runner:
    """Use it after `wait_for_orphans`, while holding the comparison's folder."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._prices = find_prices(plan)
        self._spent = total_spent(plan)

    async def finish(self, run: Run) -> bool:
        """Returns False if the cap stopped it."""
        plan, before = self._plan, standings_of(run)
        while any(standing.rounds < plan.rounds for standing in before):
            caps = self._caps(run, before)
            if caps is None:
                return False
            await self._start(run, caps)
            after = standings_of(run)
            self._spent += sum(each.cost for each in after) - sum(each.cost for each in before)
            if after == before:
                return plan.max_cost is None
            # One node may have run out while another left money over, so it is shared out again.
            before = after
        return True

    def _caps(self, run: Run, standings: Sequence[Standing]) -> list[float | None] | None:
        """Each node's --max-cost, or None if what is left would pay for no call."""
        if self._plan.max_cost is None:
            return [None] * len(run.members)
        prices = [self._prices[member.contender] for member in run.members]
        left = calls_left(self._plan, run, standings)
        money = self._plan.max_cost - self._spent
        wanted = [price.at_limit for price, n in zip(prices, left, strict=True) if price and n]
        if any(wanted) and money < min(filter(None, wanted)):
            return None
        shares = share_money(money, prices, left)
        return [standing.cost + share for standing, share in zip(standings, shares, strict=True)]

    async def _start(self, run: Run, caps: Sequence[float | None]) -> None:
        for member in run.members:
            member.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(member.folder / KEY, member.identity.seed.hex() + "\n")
        # All runs share an experiment and their keys, so only this keeps their networks apart.
        if not (run.folder / _SECRET).exists():
            write_atomically(run.folder / _SECRET, secrets.token_hex() + "\n")
        if any(has_joined(member.folder) for member in run.members):
            (run.folder / RESUMED).touch()
        arguments = [
            self._arguments(run, member, cap) for member, cap in zip(run.members, caps, strict=True)
        ]
        try:
            await run_network(
                run.folder, self._plan.experiment, arguments, gossip=run.condition.gossips
            )
        except* UserError as errors:
            raise UserError(
                f"{run.title}: {errors.exceptions[0]}\nThe same command resumes the comparison."
            ) from None

    def _arguments(self, run: Run, member: Member, cap: float | None) -> list[str]:
        # With one worker each genetic call sees the result of the last, on any machine.
        is_llm = member.contender.spec.is_llm
        flags = {
            "--backend": member.contender.text,
            "--rounds": self._plan.rounds,
            "--calls": member.calls,
            "--seed": run.seed,
            "--workers": max(1, usable_cores() // len(run.members)) if is_llm else 1,
            "--max-cost": cap,
            "--secret-file": run.folder / _SECRET,
        }
        return [f"{flag}={value}" for flag, value in flags.items() if value is not None]


async def wait_for_orphans(plan: Plan) -> None:
    """The nodes of a command that was killed go on for a moment, and may still be spending."""
    for folder in node_folders(plan):
        with anyio.move_on_after(_ORPHAN_SECONDS) as patience:
            while not _is_free(folder):  # noqa: ASYNC110 - another process holds it
                await anyio.sleep(0.1)
        if patience.cancelled_caught:
            raise UserError(f"A node is running in {folder}. Stop it, and try again.")


def _is_free(folder: Path) -> bool:
    try:
        with lock_folder(folder):
            return True
    except UserError:
        return False
