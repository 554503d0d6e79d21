from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Protocol

from acdc.evaluators.local import LocalEvaluator
from acdc.models import ModelError, Workers

KINDS = ("transformers", "vllm", "mlx")


class Evaluator(Protocol):
    @property
    def memory_factor(self) -> float:
        """The main memory that a worker needs for each stored byte of a model."""

    async def replies(
        self, model: Path, prompts: Sequence[str], max_tokens: int, system: str = ""
    ) -> list[str]:
        """A checkpoint's greedy reply to each prompt; an empty one if it overflows the context.

        Each call takes one worker. Raises `ModelError` if the model cannot be run.
        """


@asynccontextmanager
async def open_evaluator(
    kind: str, workers: Workers, context: int = 2048
) -> AsyncIterator[Evaluator]:
    """`context` bounds a prompt and its reply together, in tokens. No model is loaded yet."""
    if kind not in KINDS:
        raise ModelError(f"There is no evaluator {kind!r}. Use one of {', '.join(KINDS)}.")
    if kind == "vllm":
        from acdc.evaluators.vllm import VllmEvaluator

        async with aclosing(VllmEvaluator(workers, context)) as evaluator:
            yield evaluator
    else:
        yield LocalEvaluator(kind, workers, context)
