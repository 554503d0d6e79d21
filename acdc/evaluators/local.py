"""transformers and MLX, which run inside the workers."""

import gc
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acdc.models import ModelError, Workers
from backends import BackendError, Message, Prompt

if TYPE_CHECKING:
    from backends.local.engine import Engine

_NEEDS = {"transformers": ("torch", "local"), "mlx": ("mlx_lm", "mlx")}
_BATCH_SIZE = 32


class LocalEvaluator:
    def __init__(self, kind: str, workers: Workers, context: int) -> None:
        module, extra = _NEEDS[kind]
        if not importlib.util.find_spec(module):
            raise ModelError(f"The {kind} evaluator needs: pip install 'acdc-node[{extra}]'")
        if kind == "mlx" and workers.gpus:
            raise ModelError("--gpus names CUDA devices, and MLX finds its own. Leave it out.")
        # A CPU computes in float32; a GPU takes the weights as they are stored.
        is_on_gpu = bool(workers.gpus) or (kind == "mlx" and sys.platform == "darwin")
        self.memory_factor = 1.25 if is_on_gpu else 2.5
        self._kind = kind
        self._workers = workers
        self._context = context

    async def replies(
        self, model: Path, prompts: Sequence[str], max_tokens: int, system: str = ""
    ) -> list[str]:
        if not prompts:
            return []
        greedy = [
            Prompt(system, (Message("user", text),), max_tokens=max_tokens, temperature=0)
            for text in prompts
        ]
        return await self._workers.run(_generate, self._kind, model, greedy, self._context)


def _generate(kind: str, model: Path, prompts: list[Prompt], context: int) -> list[str]:
    try:
        return [reply.text for reply in _load(kind, model, context).generate(prompts, _BATCH_SIZE)]
    except BackendError as error:
        raise ModelError(str(error)) from None
    finally:
        _release(kind)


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


def _release(kind: str) -> None:
    """The worker's next job is another model or a merge, and needs the memory."""
    gc.collect()
    if kind == "mlx":
        import mlx.core as mx

        mx.clear_cache()
    else:
        import torch

        torch.cuda.empty_cache()
