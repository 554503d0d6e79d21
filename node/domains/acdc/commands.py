"""`evaluate` and `ask`."""

import json
import logging
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from common.errors import UserError
from node.cli import arguments
from node.cli.arguments import ACDC, NETWORK, option
from node.cli.running import run
from node.cli.views import Folders, open_view
from node.logs import plain

if TYPE_CHECKING:
    from acdc.evaluation.session import Means
    from acdc.evaluation.summary import Summary
    from acdc.settings import Settings
    from node.run.tracking import Tracker
    from node.storage.experiment import Experiment

logger = logging.getLogger(__name__)

PEER_FOLDER = Path("acdc-evaluation")
TASK_FORCE = "Task force"
BENCHMARKS = "Benchmarks"
PICKING = "Picking one reply"


class Select(StrEnum):
    COVERAGE = "coverage"
    FITNESS = "fitness"
    RANDOM = "random"


class Preselect(StrEnum):
    NONE = "none"
    GENERAL = "general"
    ALL = "all"


class Pick(StrEnum):
    VOTE = "vote"
    KNOCKOUT = "knockout"
    JUDGE = "judge"
    REWARD = "reward"


_Evaluator = Annotated[
    str | None,
    option(
        ACDC, "KIND", "Runs the models: transformers, vllm or mlx. By default what is installed."
    ),
]
_MaxTokens = Annotated[
    int | None, option(ACDC, "N", "The length of every model's replies.", min=1, max=8192)
]
_Judge = Annotated[
    str | None,
    option(PICKING, "SPEC", "A language model that marks replies, and picks among them."),
]
_RewardModel = Annotated[
    str | None, option(PICKING, "M", "The hub name or folder of a model that scores replies.")
]
_FullReplies = Annotated[
    bool,
    option(PICKING, None, "Show the judge whole replies, not only answers.", "--full-replies"),
]
_Seed = Annotated[int, typer.Option(help="Fixes all that is sampled or drawn by lot.")]


def evaluate(
    folders: Folders = None,
    peer: arguments.Peers = None,
    secret_file: arguments.SecretFile = None,
    folder: Annotated[
        Path | None,
        option(NETWORK, "D", f"With --peer: where to save. By default {PEER_FOLDER}.", "--dir"),
    ] = None,
    size: Annotated[
        int | None,
        option(TASK_FORCE, "N", "Its members. By default the experiment's number.", min=1, max=64),
    ] = None,
    select: Annotated[Select, option(TASK_FORCE, None, "How they are chosen.")] = Select.COVERAGE,
    preselect: Annotated[
        Preselect, option(TASK_FORCE, None, "The seed models that take its first places.")
    ] = Preselect.NONE,
    benchmark: Annotated[
        list[str] | None,
        option(
            BENCHMARKS, "NAME", "An lm-eval task, or your CSV or JSONL of questions. Repeatable."
        ),
    ] = None,
    limit: Annotated[
        int | None, option(BENCHMARKS, "N", "Use a sample of so many questions from each.", min=1)
    ] = None,
    baseline: Annotated[
        list[str] | None, option(BENCHMARKS, "SPEC", "A model to compare with. Repeatable.")
    ] = None,
    generations: Annotated[
        int | None,
        option(
            BENCHMARKS,
            "N",
            "Also measure the task force as of up to N generations. This runs more models.",
            min=2,
            max=32,
        ),
    ] = None,
    pick: Annotated[
        list[Pick] | None,
        option(PICKING, None, "Measure only this way. By default all that can run. Repeatable."),
    ] = None,
    judge: _Judge = None,
    reward_model: _RewardModel = None,
    full_replies: _FullReplies = False,
    evaluator: _Evaluator = None,
    max_tokens: _MaxTokens = None,
    embedder: Annotated[
        str | None, option(ACDC, "SPEC", "Embeds tasks, for the report's map and Vendi score.")
    ] = None,
    gpus: arguments.Gpus = None,
    seed_copy: arguments.SeedCopies = None,
    sandbox: arguments.Sandbox = "auto",
    workers: arguments.Workers = None,
    max_cost: arguments.MaxCost = None,
    max_disk: arguments.MaxDisk = arguments.DEFAULT_MAX_DISK,
    max_memory: arguments.MaxMemory = None,
    seed: _Seed = 0,
    as_json: arguments.Json = False,
    wandb: arguments.Wandb = False,
) -> None:
    """Verify an AC/DC network's models, choose a task force, and measure it on benchmarks."""
    from acdc.evaluation import run as evaluation
    from acdc.evaluation.library import Sources
    from acdc.evaluation.session import open_session
    from acdc.reported import Reported
    from node.domains.acdc.evaluation_terminal import render
    from node.run.tracking import track

    if folders and folder:
        raise UserError("--dir goes with --peer. An evaluation of folders is saved in the first.")
    nodes = folders or [folder or PEER_FOLDER]
    source = open_view(folders, peer, secret_file, None if folders else nodes[0])
    allowance = arguments.read_allowance(workers, max_disk, max_memory)
    means = _means(
        evaluator,
        judge,
        gpus,
        seed_copy,
        sandbox,
        allowance,
        max_cost=max_cost,
        max_tokens=max_tokens,
        reward_model=reward_model,
        full_replies=full_replies,
        seed=seed,
    )
    plan = evaluation.Plan(
        size=size,
        select=select.value,
        preselect=preselect.value,
        benchmarks=tuple(benchmark or ()),
        limit=limit,
        baselines=tuple(map(allowance.backend, baseline or ())),
        picks=tuple(dict.fromkeys(each.value for each in pick or ())),
        generations=generations,
        embedder=allowance.backend(embedder) if embedder else None,
    )
    if (reward_model or full_replies) and not benchmark:
        flag = "--reward-model" if reward_model else "--full-replies"
        raise UserError(f"{flag} is for benchmarks. Name one with --benchmark.")
    means.check_picks(plan.picks or means.picks)

    async def command() -> None:
        async with source as network:
            experiment, settings = network.experiment, _settings(network.experiment)
            reported, digest = Reported.of(network.store, settings), network.store.digest()
            sources = Sources(reported.offers, network.blobs, nodes, means.options.seed_copies)
            async with open_session(nodes[0], experiment.id, settings, means) as session:
                config = {"experiment": experiment.id, **dict(evaluation.method_of(session, plan))}
                with track(wandb, "evaluate", config, session.folder) as tracker:
                    summary = await evaluation.evaluate(session, plan, reported, sources, digest)
                    _log(tracker, summary)
        if as_json:
            print(json.dumps(summary.model_dump(mode="json"), allow_nan=False))
        else:
            Console().print(render(summary))
        logger.info("Saved. Try: acdc-node ask %s QUESTION", shlex.quote(str(nodes[0])))

    run(command)


def ask(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder on which `evaluate` has run.")
    ],
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="In quotes.")],
    pick: Annotated[
        Pick | None,
        option(PICKING, None, "By default the reward model, or else the judge, or else a vote."),
    ] = None,
    judge: _Judge = None,
    reward_model: _RewardModel = None,
    full_replies: _FullReplies = False,
    evaluator: _Evaluator = None,
    max_tokens: _MaxTokens = None,
    gpus: arguments.Gpus = None,
    seed_copy: arguments.SeedCopies = None,
    workers: arguments.Workers = None,
    max_cost: arguments.MaxCost = None,
    max_disk: arguments.MaxDisk = arguments.DEFAULT_MAX_DISK,
    max_memory: arguments.MaxMemory = None,
    seed: _Seed = 0,
    as_json: arguments.Json = False,
) -> None:
    """Have the saved task force answer a question, and pick one answer."""
    from acdc.evaluation import asking
    from acdc.evaluation.cache import encodable
    from acdc.evaluation.library import Sources, as_offers
    from acdc.evaluation.saved import read_evaluation
    from acdc.evaluation.session import open_session
    from gossip.blobs import LocalBlobs
    from node.storage.folder import read_folder

    if not question.strip():
        raise UserError("The question is empty. Write it in quotes after the folder.")
    allowance = arguments.read_allowance(workers, max_disk, max_memory)
    means = _means(
        evaluator,
        judge,
        gpus,
        seed_copy,
        "none",
        allowance,
        max_cost=max_cost,
        max_tokens=max_tokens,
        reward_model=reward_model,
        full_replies=full_replies,
        seed=seed,
    )
    method = pick.value if pick else means.picks[-1]
    means.check_picks([method])
    if "judge" in means.picks and method not in ("judge", "knockout"):
        raise UserError(f"Picking by {method} leaves the judge unused. Drop --judge.")
    with read_folder(folder) as (experiment, _):
        settings = _settings(experiment)
    with read_evaluation(folder, experiment.id) as saved:
        if saved is None:
            raise UserError(
                f"{folder} has no task force yet. Choose one with: "
                f"acdc-node evaluate {shlex.quote(str(folder))}"
            )
        members = [member.id for member in saved.summary.task_force.members]
        offers = as_offers(saved.pedigrees())

    async def command() -> None:
        async with open_session(folder, experiment.id, settings, means) as session:
            blobs = LocalBlobs(session.database)
            sources = Sources(offers, blobs, [folder], means.options.seed_copies)
            verdict = await asking.ask(session, sources, members, encodable(question), method)
        if as_json:
            print(json.dumps(verdict.model_dump(mode="json")))
            return
        logger.info("The reply of %s was picked: %s.", verdict.name, verdict.reason)
        print(plain(verdict.reply.expandtabs(4)).strip("\n"))

    run(command)


def _means(
    evaluator: str | None,
    judge: str | None,
    gpus: str | None,
    seed_copies: list[Path] | None,
    sandbox: str,
    allowance: arguments.Allowance,
    **as_given: Any,
) -> "Means":
    from acdc.evaluation.session import Means
    from acdc.evaluators import default_evaluator
    from acdc.options import Options

    options = Options(
        evaluator or default_evaluator(),
        judge=allowance.backend(judge) if judge else None,
        gpus=arguments.read_gpus(gpus),
        seed_copies=tuple(seed_copies or ()),
        sandbox=sandbox,
    )
    return Means(options, allowance.workers, allowance.disk, allowance.memory, **as_given)


def _settings(experiment: "Experiment") -> "Settings":
    if experiment.schema.acdc is None:
        raise UserError(
            f"{experiment.title} is a Core War experiment, and has no language models to run. "
            "`aggregate` verifies its warriors, and `score` tests one on a held-out set."
        )
    return experiment.schema.acdc


def _log(tracker: "Tracker", summary: "Summary") -> None:
    figures: dict[str, object] = {"task_force/coverage": summary.task_force.coverage}
    for name, standing in {"reported": summary.reported, "verified": summary.verified}.items():
        figures |= {f"{name}/{key}": value for key, value in standing}
    rows = []
    for benchmark in (each for each in summary.benchmarks if not each.kept):
        for team in (*benchmark.teams, *(each.team for each in benchmark.generations)):
            for measure, share in team.scores.items():
                figures[f"{benchmark.name}/{team.name}/{measure}"] = share.value
                interval = share.value, share.low, share.high, share.total
                rows.append((benchmark.name, team.kind, team.name, measure, *interval))
    tracker.log({**figures, "cost": summary.cost})
    columns = ("name", "generation", "reported_fitness", "fitness", "cells")
    tracker.table("models", columns, ([getattr(m, c) for c in columns] for m in summary.models))
    if rows:
        headings = ("benchmark", "kind", "name", "measure", "value", "low", "high", "questions")
        tracker.table("benchmarks", headings, rows)
