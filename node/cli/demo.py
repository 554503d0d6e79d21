"""`demo`."""

import itertools
import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import UserError
from node.cli import arguments
from node.cli.arguments import CAPS, Preset
from node.cli.running import run

if TYPE_CHECKING:
    from node.storage.experiment import Experiment

logger = logging.getLogger(__name__)

REPORT = "report.html"

# What fits about a minute for corewar, and a few for acdc-small, on two cores.
_DEFAULTS = {
    "corewar": {"nodes": 4, "rounds": 4, "calls": 6},
    "acdc": {"nodes": 2, "rounds": 3},
}


def demo(
    preset: Annotated[Preset | None, typer.Option(help="By default dei.")] = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this in place of a preset.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(min=1, max=64, help="By default 4, or 2 for acdc.")
    ] = None,
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC", help="Given to the nodes in turn. By default the genetic styles."
        ),
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="Rounds for each node.", rich_help_panel=CAPS)
    ] = None,
    minutes: arguments.Minutes = None,
    max_cost: Annotated[
        float | None, arguments.cost_option("Never spend more than this, over all nodes and runs.")
    ] = None,
    calls: arguments.Calls = None,
    seed: arguments.Seed = 0,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="D", help="By default a new acdc-demo folder.")
    ] = None,
    as_json: arguments.Json = False,
) -> None:
    """Run a small network of node processes on this machine, and write its report."""
    from anyio import to_thread

    from common.cores import usable_cores
    from corewar.genetic import STYLES
    from corewar.mars import warm_up
    from node.aggregate.view import view_folders
    from node.aggregate.watch import look_once
    from node.render.terminal import Terminal
    from node.report.document import Files
    from node.run.loopback import run_network

    if rounds and minutes:
        raise UserError("Give --rounds or --minutes, not both.")
    specs = [arguments.read_backend(text) for text in backend or ()]
    folder = folder or _unused_folder()
    chosen = _experiment(folder, preset, experiment)
    defaults = _DEFAULTS[chosen.schema.domain]
    nodes = nodes or max(defaults["nodes"], len(specs))
    if nodes < len(specs):
        raise UserError(f"{len(specs)} backends need as many nodes. Raise --nodes, or drop some.")
    styles = ["genetic"] if chosen.schema.acdc else [f"genetic:{style}" for style in STYLES]
    backends = list(itertools.islice(itertools.cycle(backend or styles), nodes))
    llm_nodes = [n for n, text in enumerate(backends) if arguments.read_backend(text).is_llm]
    caps = _cost_caps(folder, llm_nodes, max_cost)
    flags = {
        "--rounds": None if minutes else rounds or defaults["rounds"],
        "--minutes": minutes,
        "--calls": calls or defaults.get("calls"),
        "--seed": seed,
        "--workers": max(1, usable_cores() // nodes),
        "--evaluator": "transformers" if chosen.schema.acdc else None,
    }
    common = [f"{flag}={value}" for flag, value in flags.items() if value is not None]

    async def command() -> None:
        if chosen.schema.corewar:
            # Here the user sees why a first run pauses, which the nodes would only tell their logs.
            await to_thread.run_sync(warm_up, abandon_on_cancel=True)
        logger.info("Starting %d nodes in %s, on loopback only.", nodes, folder)
        if not llm_nodes:
            logger.info("They use the genetic operator, which is no LLM. `--backend auto` is one.")
        each = [[*common, f"--backend={text}"] for text in backends]
        for place, cap in caps.items():
            each[place].append(f"--max-cost={cap}")
        folders = await run_network(folder, chosen, each)
        async with view_folders(folders) as view:
            look = look_once(view, folders)
        report = folder / REPORT
        Files(html=report).write(look)
        Terminal(as_json=as_json).show(look)
        quoted = shlex.quote(str(folder))
        logger.info("For the results as files: acdc-node export %s/node-* --to FOLDER", quoted)
        logger.info("Open the report in a browser: %s", report)

    folder.mkdir(parents=True, exist_ok=True)
    run(command)


def _cost_caps(folder: Path, llm_nodes: list[int], max_cost: float | None) -> dict[int, float]:
    """By a node's place. Earlier runs in the folder may have had other nodes."""
    from node.run.loopback import node_folder
    from node.storage.spending import any_has_cost_cap, share_evenly

    earlier = sorted(folder.glob("node-*"))
    if max_cost is not None:
        caps = share_evenly(max_cost, [node_folder(folder, n) for n in llm_nodes], earlier)
        return dict(zip(llm_nodes, caps, strict=True))
    if llm_nodes and any_has_cost_cap(earlier):
        raise UserError(f"{folder} has run under a --max-cost. Give it again, or a higher one.")
    return {}


def _unused_folder() -> Path:
    names = itertools.chain(["acdc-demo"], (f"acdc-demo-{n}" for n in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


def _experiment(folder: Path, preset: Preset | None, file: Path | None) -> "Experiment":
    from node.domains.registry import new_experiment
    from node.storage.experiment import Experiment
    from node.storage.folder import DATABASE, EXPERIMENT

    if preset and file:
        raise UserError("Give --preset or --experiment, not both.")
    if (folder / DATABASE).exists():
        raise UserError(
            f"{folder} is one node's folder, and a demo has several. Choose another --dir."
        )
    named = Experiment.read(file) if file else None
    if not (folder / EXPERIMENT).exists():
        return named or new_experiment((preset or Preset.DEI).value)
    held = Experiment.read(folder / EXPERIMENT)
    if (named and named.id != held.id) or (preset and preset != held.schema.name):
        raise UserError(f"{folder} holds a run of {held.title}. Choose another --dir.")
    return held
