"""The node's side of the process that holds a local model (see `backends.local.worker`)."""

import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from typing import IO, Any, Literal

import anyio

from backends.child import last_words
from backends.errors import BackendError, DeclinedError, TransientError
from backends.interface import Completion, Prompt, Reply, Usage
from backends.local.auto import pick_engine
from backends.spec import Spec
from backends.worker import Link, WorkerDiedError
from common.cores import usable_cores

Task = Literal["generate", "embed", "check"]

_DEATHS_IN_A_ROW = 3


class Worker:
    """A local model. If its process dies, the next request starts another."""

    def __init__(self, spec: Spec, task: Task, log: IO[bytes]) -> None:
        threads = spec.threads or _default_threads()
        self.spec = replace(spec, kind=pick_engine(spec.kind), threads=threads)
        self.device = ""
        self.bytes_to_download = 0
        self._task = task
        self._log = log
        self._link: Link | None = None
        self._starting = anyio.Lock()
        self._deaths = 0

    async def send(self, prompt: Prompt) -> Completion:
        reply = Reply(**(await self._request(prompt=asdict(prompt)))["reply"])
        if reply.finish == "refusal":
            raise DeclinedError("it does not fit the model's context or its chat template")
        usage = Usage(reply.input_tokens, reply.output_tokens)
        return Completion(reply.text, reply.model, reply.finish, usage)

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        return (await self._request(texts=texts))["vectors"], Usage()

    async def start(self) -> Link:
        async with self._starting:
            if self._link is None:
                self._link = await self._launch()
            return self._link

    async def stop(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.kill()

    async def _request(self, **fields: object) -> dict[str, Any]:
        link = await self.start()
        try:
            answer = await link.request(**fields)
        except WorkerDiedError:
            if link is self._link:
                self._deaths += 1
                await self.stop()
            if self._deaths >= _DEATHS_IN_A_ROW:
                raise self._keeps_dying() from None
            raise TransientError("the model's process died, and is started again") from None
        self._deaths = 0
        return answer

    async def _launch(self) -> Link:
        self._log.truncate(0)
        threads = {"OMP_NUM_THREADS": str(self.spec.threads)}
        link = await Link.start("backends.local.worker", threads, self._log)
        ready = None
        try:
            ready = await link.request(task=self._task, spec=asdict(self.spec))
        except WorkerDiedError:
            raise self._keeps_dying() from None
        finally:
            if ready is None:
                await link.kill()
        self.spec = replace(self.spec, model=ready["model"])
        self.device, self.bytes_to_download = ready["device"], ready["missing"]
        return link

    def _keeps_dying(self) -> BackendError:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 4096))
        return BackendError(
            f"The process of {self.spec.label} died ({last_words(self._log.read())}). If memory "
            "ran out, choose a smaller model or lower the option concurrency."
        )


@asynccontextmanager
async def open_worker(spec: Spec, task: Task) -> AsyncIterator[Worker]:
    with tempfile.TemporaryFile("a+b", buffering=0) as log:
        worker = Worker(spec, task, log)
        try:
            await worker.start()
            yield worker
        finally:
            await worker.stop()


def _default_threads() -> int:
    """Half the cores, like the rest of the node, unless the user has set OpenMP's variable."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(chosen) if chosen.isdecimal() else usable_cores() // 2)
