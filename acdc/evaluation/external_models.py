"""The models from outside the network: judges, and the baselines that are backends."""

import os
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

import anyio

from acdc.evaluation.cache import Cache, folder_stamp
from acdc.tasks.judge import read_verdict
from backends import Backend, BudgetError, Prompt, Reply, Spec
from backends.endpoint import server_url
from backends.local.process import open_worker
from backends.vllm import find_vllm


async def resolve(spec: Spec) -> Spec:
    """Check that a local model can run, without loading it, and say which one `auto` is."""
    if server_url(spec):
        return spec
    if spec.kind == "vllm":
        find_vllm(spec.command)
        return spec
    async with open_worker(spec, "check") as worker:
        return worker.spec


def identity(spec: Spec) -> object:
    """All that shapes a backend's replies. Its key, price and speed do not."""
    folder = os.path.expanduser(spec.model or "")  # noqa: PTH111 (pathlib raises on odd names)
    is_folder = not server_url(spec) and os.path.isdir(folder)  # noqa: PTH112
    stamp = folder_stamp(Path(folder)) if is_folder else None
    return spec.label, spec.model, server_url(spec), spec.args, stamp


def is_lost(reply: Reply) -> bool:
    """Whether the call was given up, which says nothing about the model."""
    return reply.finish == "stop" and not reply.text and not reply.input_tokens


async def complete(backend: Backend, prompt: Prompt) -> Reply:
    """A backend makes room for thinking only once it has seen a reply cut short by it."""
    reply = await backend.complete(prompt)
    was_thinking = not reply.text.strip() or "<think>" in reply.text
    return await backend.complete(prompt) if reply.finish == "length" and was_thinking else reply


class CachedJudge:
    """A backend that is paid once for each verdict, however often a run is repeated."""

    def __init__(self, backend: Backend, spec: Spec, cache: Cache) -> None:
        self.label = backend.label
        self.concurrency = backend.concurrency
        self.identity = backend.label, identity(spec)
        self.over_budget: str | None = None
        self._backend = backend
        self._cache = cache
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    async def complete(self, prompt: Prompt) -> Reply:
        """For graders, which ask for a mark."""
        return await self.consult(prompt, lambda reply: read_verdict(reply) is not None)

    async def consult(self, prompt: Prompt, is_readable: Callable[[Reply], bool]) -> Reply:
        """Only a readable reply is stored, so the next run asks for the others again."""
        key = self._cache.key("judged", self.identity, prompt)
        async with self._turns.setdefault(key, anyio.Lock()):
            if stored := self._cache.get(key):
                return Reply(stored, self.label, "stop")
            try:
                reply = await complete(self._backend, prompt)
            except BudgetError as error:
                self.over_budget = str(error)
                raise
            if is_readable(reply):
                self._cache.put(key, reply.text)
            return reply
