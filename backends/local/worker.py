"""The process that holds a local model, so that the node can always stop it at once.

The first request on its channel is the job. The later ones are prompts, or texts to embed.
"""

import ctypes
import logging
import time
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from backends.errors import BackendError
from backends.interface import Message, Prompt
from backends.local import auto, memory
from backends.spec import Spec
from backends.worker import Channel

if TYPE_CHECKING:
    from backends.local.engine import Engine
    from backends.local.weights import Weights

logger = logging.getLogger("backends.local.worker")

# Calls that are made together arrive a moment apart, and should share a batch.
_GATHERING_SECONDS = 0.1


def main() -> None:
    channel = Channel()
    logging.getLogger("backends").addHandler(channel)
    logging.getLogger("backends").setLevel(logging.INFO)
    job = channel.requests.get()
    spec = Spec(**job["spec"])
    memory.cap = spec.max_memory
    try:
        device, free_memory = _survey(spec)
        weights = _find(spec, device, free_memory)
        found = {"model": weights.model, "device": device, "missing": weights.missing}
        if job["task"] == "check":
            channel.write(id=job["id"], **found)
        elif job["task"] == "embed":
            _serve_embeddings(channel, spec, weights, {"id": job["id"], **found})
        else:
            _serve_prompts(channel, spec, weights, {"id": job["id"], **found})
    except BackendError as error:
        channel.write(error=str(error))


def _survey(spec: Spec) -> tuple[str, int]:
    if spec.kind == "mlx":
        # MLX's Linux wheel brings the reference BLAS. The system's, loaded first, takes its place.
        with suppress(OSError):
            ctypes.CDLL("libopenblas.so.0", ctypes.RTLD_GLOBAL)
        from backends.local.mlx import has_gpu

        return "gpu" if has_gpu() else "cpu", memory.available()
    from backends.local.transformers import free_memory, pick_device

    device = pick_device(spec.device)
    return device, free_memory(device)


def _find(spec: Spec, device: str, free_memory: int) -> "Weights":
    from backends.local.weights import find_weights

    if spec.model:
        return find_weights(spec.model, free_memory, spec.max_disk)
    threads = spec.threads if device == "cpu" else None
    *better, smallest = auto.fitting_models(spec.kind, free_memory, threads)
    for model in better:
        try:
            return find_weights(model, free_memory, spec.max_disk)
        except BackendError as error:
            logger.info("Trying a smaller model: %s", error)
    return find_weights(smallest, free_memory, spec.max_disk)


def _serve_prompts(channel: Channel, spec: Spec, weights: "Weights", ready: dict[str, Any]) -> None:
    engine: Engine
    if spec.kind == "mlx":
        from backends.local.mlx import MlxEngine

        engine = MlxEngine(weights.fetch())
    else:
        from backends.local.transformers import TransformersEngine

        engine = TransformersEngine(weights.fetch(), spec.device)
    engine.name = weights.version
    engine.thinking = spec.reasoning != "none" if spec.reasoning else None
    channel.write(**ready)
    while True:
        batch = [channel.requests.get()]
        time.sleep(_GATHERING_SECONDS)
        batch += [channel.requests.get() for _ in range(channel.requests.qsize())]
        _answer_batch(channel, engine, batch)


def _answer_batch(channel: Channel, engine: "Engine", batch: list[dict[str, Any]]) -> None:
    ids = [request["id"] for request in batch]
    prompts = [_prompt(**request["prompt"]) for request in batch]
    for index, reply in engine.stream(prompts, lambda index: ids[index] in channel.cancelled):
        channel.cancelled.discard(ids[index])
        channel.write(id=ids[index], reply=asdict(reply))


def _prompt(messages: list[dict[str, Any]], **fields: Any) -> Prompt:
    return Prompt(messages=tuple(Message(**message) for message in messages), **fields)


def _serve_embeddings(
    channel: Channel, spec: Spec, weights: "Weights", ready: dict[str, Any]
) -> None:
    from backends.local.transformers import SentenceEncoder

    encoder = SentenceEncoder(weights.fetch(), spec.device)
    channel.write(**ready)
    while True:
        request = channel.requests.get()
        channel.write(id=request["id"], vectors=encoder.encode(request["texts"]).tolist())
