"""`compare`."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console, RenderableType

from common.errors import UserError
from node.cli import arguments
from node.cli.arguments import option
from node.cli.running import run

logger = logging.getLogger(__name__)


def compare(
    backend: Annotated[
        list[str], option(None, "SPEC", "One for each node of the diverse network. Repeatable.")
    ],
    experiment: Annotated[
        Path | None, option(None, "FILE", "A Core War experiment. By default a new dei one.")
    ] = None,
    rounds: Annotated[
        int | None, option(None, "R", "Rounds in a run. By default 10.", min=1)
    ] = None,
    calls: Annotated[
        int | None,
        option(
            None,
            "T",
            "Calls in a round, over all of a condition's nodes. By default the experiment's "
            "for one node, times the number of backends.",
            min=1,
        ),
    ] = None,
    seeds: Annotated[
        int | None, option(None, "N", "Runs of each condition. By default 5.", min=1, max=1000)
    ] = None,
    against: Annotated[
        Path | None, option(None, "FOLDER", "Held-out warriors, to measure generality on.")
    ] = None,
    conditions: Annotated[
        str | None,
        option(
            None,
            "LIST",
            "Some of solo, homogeneous, diverse and isolated, with commas between. By default all.",
        ),
    ] = None,
    max_cost: arguments.MaxCost = None,
    dry_run: Annotated[
        bool, option(None, None, "Estimate the cost, and write and pay nothing.", "--dry-run")
    ] = False,
    folder: Annotated[
        Path, option(None, "D", "For the runs and results. The same folder resumes.", "--dir")
    ] = Path("acdc-compare"),
    as_json: arguments.Json = False,
    wandb: arguments.Wandb = False,
) -> None:
    """Compare lone nodes, homogeneous networks and a diverse one, at equal numbers of calls."""
    from node.compare.comparison import carry_out, describe_plan, estimate
    from node.compare.cost import find_prices
    from node.compare.folder import hold_folder, settle_plan
    from node.compare.plan import read_kinds
    from node.compare.tables import flat_tables
    from node.compare.terminal import render_estimate, render_results
    from node.run.tracking import track

    plan = settle_plan(
        folder,
        backend,
        experiment_file=experiment,
        rounds=rounds,
        calls=calls,
        seeds=seeds,
        kinds=None if conditions is None else read_kinds(conditions),
        max_cost=max_cost,
        against=against,
    )
    held_out = plan.domain.held_out(plan.against) if plan.against else None
    prices = find_prices(plan)
    outlook = estimate(plan, prices, held_out)
    if dry_run:
        _print(outlook, render_estimate(outlook), as_json=as_json)
        return
    _agree_to_pay(outlook, folder)

    async def command() -> None:
        from node.compare.output import RESULTS, write_results  # matplotlib is slow to import

        with hold_folder(plan), track(wandb, "compare", describe_plan(plan), folder) as tracker:
            results = await carry_out(plan, prices, held_out, tracker)
            write_results(results, folder / RESULTS)
            for name, (columns, rows) in flat_tables(results).items():
                tracker.table(name, columns, rows)
        _print(results, render_results(results), as_json=as_json)
        logger.info("The JSON, CSV files and plots are in %s.", folder / RESULTS)

    run(command)


def _agree_to_pay(outlook: dict[str, Any], folder: Path) -> None:
    from node.compare.terminal import dollars

    estimate, cap = outlook["estimate"], outlook["max_cost"]
    if not estimate["runs"]:
        return
    logger.info(
        "Runs to do in %s: %d, with %d calls. Ctrl-C stops them, and the same command resumes.",
        *(folder, estimate["runs"], estimate["calls"]),
    )
    if estimate["cost"] is None:
        unknown = [each["name"] for each in estimate["backends"] if each["cost"] is None]
        logger.warning("There is no estimate, as no price is known for %s.", ", ".join(unknown))
    elif estimate["cost"]:
        logger.info(
            "They should cost about %s, or %s if every reply hits its token limit.",
            *(dollars(estimate["cost"]), dollars(estimate["cost_at_limit"])),
        )
    else:
        logger.info("They cost nothing.")
    if cap is not None and estimate["cost"]:
        room = max(0, cap - outlook["cost"])
        level = logging.WARNING if room < estimate["cost"] else logging.INFO
        logger.log(level, "The cap of %s leaves %s for them.", dollars(cap), dollars(room))
    # A price that is unknown may be high.
    is_paid = any(each["calls"] and each["cost"] != 0 for each in estimate["backends"])
    if not is_paid or cap is not None:
        return
    if sys.stdin is None or not sys.stdin.isatty():
        logger.warning("There is no --max-cost, so only the number of calls limits the bill.")
    elif not _confirms("There is no --max-cost. Go on?"):
        raise UserError("Nothing was run. Give --max-cost to set a cap.")


def _confirms(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        return False


def _print(values: dict[str, Any], text: RenderableType, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(values), flush=True)
    else:
        Console().print(text)
