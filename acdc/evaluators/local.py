"""transformers and MLX, which run inside the workers."""

import gc
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from acdc.evaluators.interface import Evaluator, Keep
from acdc.models import ModelError, Workers
from backends import BackendError, Prompt

if TYPE_CHECKING:
    from backends.local.engine import Engine

_NEEDS = {"transformers": ("torch", "local"), "mlx": ("mlx_lm", "mlx")}
_BATCH_SIZE = 32


class LocalEvaluator(Evaluator):
    def __init__(self, kind: str, workers: Workers, context: int) -> None:
        require_extra(kind, f"The {kind} evaluator")
        if kind == "mlx" and workers.gpus:
            raise ModelError("--gpus names CUDA devices, and MLX finds its own. Leave it out.")
        # A CPU computes in float32; a GPU takes the weights as they are stored.
        is_on_gpu = bool(workers.gpus) or (kind == "mlx" and sys.platform == "darwin")
        self.memory_factor = 1.25 if is_on_gpu else 2.5
        self._kind = kind
        self._workers = workers
        self._context = context

    async def answer(self, model: Path, prompts: Sequence[Prompt], keep: Keep) -> None:
        if not prompts:
            return
        # Prompts of like length waste the least on padding.
        order = sorted(range(len(prompts)), key=lambda index: len(str(prompts[index].chat())))
        async with self._workers.borrow() as worker:
            for start in range(0, len(order), _BATCH_SIZE):
                places = order[start : start + _BATCH_SIZE]
                batch, is_last = [prompts[index] for index in places], places[-1] == order[-1]
                replies = await worker.call(
                    _generate, self._kind, model, batch, self._context, is_last
                )
                for index, reply in zip(places, replies, strict=True):
                    keep(index, reply)


def require_extra(kind: str, user: str) -> None:
    module, extra = _NEEDS[kind]
    if not importlib.util.find_spec(module):
        raise ModelError(f"{user} needs the {extra} extra. In a checkout: pip install '.[{extra}]'")


@contextmanager
def model_errors() -> Iterator[None]:
    """Evaluators share their engines with the backends, but promise a `ModelError`."""
    try:
        yield
    except BackendError as error:
        raise ModelError(str(error)) from None


@contextmanager
def loaded_until(is_last: bool, kind: str, unload: Callable[[], None]) -> Iterator[None]:
    """A model stays loaded between its batches. After the last, the next job needs the memory."""
    has_more = False
    try:
        with model_errors():
            yield
        has_more = not is_last
    finally:
        if not has_more:
            unload()
            _release_memory(kind)


def _generate(
    kind: str, model: Path, prompts: list[Prompt], context: int, is_last: bool
) -> list[str]:
    with loaded_until(is_last, kind, _load.cache_clear):
        return [reply.text for reply in _load(kind, model, context).generate(prompts, _BATCH_SIZE)]


@cache
def _load(kind: str, model: Path, context: int) -> "Engine":
    engine: Engine
    if kind == "mlx":
        from backends.local.mlx import MlxEngine

        engine = MlxEngine(model)
    else:
        from backends.local.transformers import TransformersEngine

        engine = TransformersEngine(model)
    engine.limit_context(context)
    return engine


def _release_memory(kind: str) -> None:
    gc.collect()
    if kind == "mlx":
        import mlx.core as mx

        mx.clear_cache()
    else:
        import torch

        torch.cuda.empty_cache()
