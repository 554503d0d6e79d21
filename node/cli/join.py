"""`init` and `join`."""

import shlex
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from common.errors import UserError
from node.cli import arguments
from node.cli.arguments import ACDC, CAPS, MONITORING, NETWORK, Preset, option
from node.cli.running import run
from node.logs import start_logging


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write the experiment.")],
    preset: Annotated[Preset, typer.Option(help="The values to start from.")] = Preset.DEI,
    base_model: Annotated[
        str | None, option(ACDC, "M", "The hub name or folder of the seeds' common base.")
    ] = None,
    seed_model: Annotated[
        list[str] | None,
        option(ACDC, "M", "A fine-tune of it; the general one first. Repeatable."),
    ] = None,
    tasks: Annotated[
        Path | None, option(ACDC, "FOLDER", "Start from these tasks (task.py and task.json each).")
    ] = None,
) -> None:
    """Write an experiment file, to edit and then found a network with."""
    from node.domains.registry import new_experiment
    from node.storage.experiment_file import write_experiment

    if file.exists():
        raise UserError(f"{file} exists, and a network may depend on it. Choose another name.")
    experiment = new_experiment(preset.value, file.stem, base_model, seed_model or (), tasks)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_experiment(experiment, file)
    command = ["acdc-node", "join", "--experiment", str(file)]
    for model in (base_model, *(seed_model or ())):
        if model and Path(model).is_dir():
            command += ["--seed-copy", model]
    if experiment.schema.acdc:
        command += ["--evaluator", "transformers"]
    print(f"Wrote {file}. Edit it if you like, then found its network with:\n{shlex.join(command)}")


def join(
    peer: arguments.Peers = None,
    experiment: Annotated[
        Path | None, option(None, "FILE", "By default the folder's, the peer's, or a new dei one.")
    ] = None,
    backend: Annotated[
        str,
        option(
            None,
            "SPEC",
            "What writes candidates: openai:MODEL, openai:MODEL@URL (Ollama or another server), "
            "anthropic:MODEL, vllm:MODEL, mlx:MODEL, transformers:MODEL, auto (a local model), "
            "genetic or genetic:STYLE (no LLM), or none.",
        ),
    ] = "genetic",
    folder: Annotated[
        Path, option(None, "D", "The node's folder. The same folder resumes.", "--dir")
    ] = Path("acdc-data"),
    calls: arguments.Calls = None,
    seed: arguments.Seed = 0,
    stay: Annotated[
        bool, option(None, None, "Keep serving peers when done or out of budget.", "--stay")
    ] = False,
    polish: Annotated[
        bool, option(None, None, "Tune elites on idle cores while an LLM replies.", "--polish")
    ] = False,
    listen: Annotated[
        list[str] | None,
        option(
            NETWORK,
            "ADDR",
            "Where to accept peers, or `none`. By default where the folder last did, "
            "or else on every IPv4 address.",
        ),
    ] = None,
    announce: Annotated[
        list[str] | None, option(NETWORK, "ADDR", "The outside address of a forwarded port.")
    ] = None,
    secret_file: arguments.SecretFile = None,
    relay: Annotated[
        bool, option(NETWORK, None, "Carry traffic between peers behind NAT.", "--relay")
    ] = False,
    mdns: Annotated[
        bool, option(NETWORK, None, "Find peers on the local network.", "--mdns")
    ] = False,
    max_connections: Annotated[
        int, option(NETWORK, "N", "The most peers to be connected with.", min=1, max=1024)
    ] = 64,
    wait_for: Annotated[
        int, option(NETWORK, "N", "Begin once the network has N nodes, with this one.", min=1)
    ] = 1,
    rounds: Annotated[
        int | None, option(CAPS, "R", "Stop when the folder has done this many.", min=0)
    ] = None,
    minutes: arguments.Minutes = None,
    workers: arguments.Workers = None,
    max_calls: Annotated[
        int | None,
        option(CAPS, "N", "Never make more calls, over every run in the folder.", min=0),
    ] = None,
    max_cost: arguments.MaxCost = None,
    max_disk: arguments.MaxDisk = arguments.DEFAULT_MAX_DISK,
    max_memory: arguments.MaxMemory = None,
    pause_on_battery: Annotated[
        bool, option(CAPS, None, "Evolve only on mains power.", "--pause-on-battery")
    ] = False,
    evaluator: Annotated[
        str | None, option(ACDC, "KIND", "Breed and score models: transformers, vllm or mlx.")
    ] = None,
    judge: Annotated[str | None, option(ACDC, "SPEC", "By default the backend.")] = None,
    embedder: Annotated[str | None, option(ACDC, "SPEC", "Embeds tasks, to judge novelty.")] = None,
    role: Annotated[
        list[str] | None, option(ACDC, "R", "Be only a breeder or a scientist. Repeatable.")
    ] = None,
    gpus: arguments.Gpus = None,
    seed_copy: arguments.SeedCopies = None,
    sandbox: arguments.Sandbox = "auto",
    log_format: Annotated[LogFormat, option(MONITORING, None, "json is an object a line.")] = (
        LogFormat.TEXT
    ),
    metrics: Annotated[
        str | None, option(MONITORING, "[HOST:]PORT", "Serve Prometheus metrics.")
    ] = None,
    wandb: arguments.Wandb = False,
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,  # stop when it is gone
) -> None:
    """Run a node. With --peer it joins that peer's network; without, it founds one."""
    start_logging(as_json=log_format is LogFormat.JSON)
    from acdc.options import Options
    from node.run.options import Caps, DomainOptions, JoinOptions, Reach

    allowance = arguments.read_allowance(workers, max_disk, max_memory)
    spec = allowance.backend(backend)
    if polish and not spec.is_llm:
        raise UserError("--polish works while an LLM replies. Name one with --backend.")
    where = None if listen is None else arguments.read_addresses([a for a in listen if a != "none"])
    options = JoinOptions(
        folder=folder,
        experiment=experiment,
        backend=spec,
        reach=Reach(
            peers=arguments.read_addresses(peer),
            listen=where,
            announce=arguments.read_addresses(announce),
            secret=arguments.read_secret(secret_file),
            relay=relay,
            mdns=mdns,
            max_connections=max_connections,
        ),
        caps=Caps(
            rounds=rounds,
            minutes=minutes,
            calls=max_calls,
            cost=max_cost,
            disk=allowance.disk,
            memory=allowance.memory,
            pause_on_battery=pause_on_battery,
        ),
        domain=DomainOptions(
            polish=polish,
            acdc=Options(
                evaluator=evaluator,
                judge=allowance.backend(judge) if judge else None,
                embedder=allowance.backend(embedder) if embedder else None,
                roles=tuple(role or ()),
                gpus=arguments.read_gpus(gpus),
                seed_copies=tuple(seed_copy or ()),
                sandbox=sandbox,
            ),
        ),
        round_calls=calls,
        seed=seed,
        workers=allowance.workers,
        stay=stay,
        wait_for=wait_for,
        metrics=arguments.read_endpoint("--metrics", metrics) if metrics else None,
        wandb=wandb,
        parent=parent,
    )
    from node.run import runtime

    run(partial(runtime.join, options), until_stopped=True)
