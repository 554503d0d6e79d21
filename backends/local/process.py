"""The node's side of a worker process (see `worker`)."""

import itertools
import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from typing import IO, Any, Literal

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from backends.child import kill, last_words, start_python
from backends.errors import BackendError, DeclinedError, TransientError
from backends.interface import Completion, Prompt, Reply, Usage
from backends.local.auto import pick_engine
from backends.spec import Spec
from common.cores import usable_cores

logger = logging.getLogger(__name__)

Task = Literal["generate", "embed", "check"]

_DEATHS_IN_A_ROW = 3
_LONGEST_LINE = 2**26
_BROKEN_PIPE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)


class _Link:
    """One process. Whichever request is waiting reads for all, so no task runs behind them."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self.process = process
        self._input = process.stdin
        self._output = BufferedByteReceiveStream(process.stdout)
        self._ids = itertools.count()
        self._answers: dict[int, dict[str, Any] | None] = {}
        self._writing = anyio.Lock()
        self._line_read: anyio.Event | None = None  # there while some request is reading
        self._error: str | None = None

    async def request(self, **fields: object) -> dict[str, Any]:
        key = next(self._ids)
        self._answers[key] = None
        try:
            await self._write(id=key, **fields)
            while (answer := self._answers[key]) is None:
                if self._error:
                    raise BackendError(self._error)
                await (self._line_read.wait() if self._line_read else self._read())
            return answer
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(0.5, shield=True), suppress(*_BROKEN_PIPE):
                await self._write(cancel=key)
            raise
        finally:
            del self._answers[key]

    async def _write(self, **message: object) -> None:
        async with self._writing:
            # The first line end closes whatever a cancelled write has left unfinished.
            await self._input.send(f"\n{json.dumps(message)}\n".encode())

    async def _read(self) -> None:
        self._line_read = line_read = anyio.Event()
        try:
            message = json.loads(await self._output.receive_until(b"\n", _LONGEST_LINE))
        finally:
            self._line_read = None
            line_read.set()
        if "log" in message:
            logger.info("%s", message["log"])
        elif "error" in message:
            self._error = message["error"]
        elif message["id"] in self._answers:
            self._answers[message["id"]] = message


class Worker:
    """A local model. If its process dies, the next request starts another."""

    def __init__(self, spec: Spec, task: Task, log: IO[bytes]) -> None:
        threads = spec.threads or _default_threads()
        self.spec = replace(spec, kind=pick_engine(spec.kind), threads=threads)
        self.device = ""
        self.bytes_to_download = 0
        self._task = task
        self._log = log
        self._link: _Link | None = None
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

    async def start(self) -> _Link:
        async with self._starting:
            if self._link is None:
                self._link = await self._launch()
            return self._link

    async def stop(self) -> None:
        link, self._link = self._link, None
        if link:
            await kill(link.process)

    async def _request(self, **fields: object) -> dict[str, Any]:
        link = await self.start()
        try:
            answer = await link.request(**fields)
        except _BROKEN_PIPE:
            if link is self._link:
                self._deaths += 1
                await self.stop()
            if self._deaths >= _DEATHS_IN_A_ROW:
                raise self._keeps_dying() from None
            raise TransientError("the model's process died, and is started again") from None
        self._deaths = 0
        return answer

    async def _launch(self) -> _Link:
        self._log.truncate(0)
        threads = {"OMP_NUM_THREADS": str(self.spec.threads)}
        process = await start_python(["-m", "backends.local.worker"], threads, self._log)
        link = _Link(process)
        ready = None
        try:
            ready = await link.request(task=self._task, spec=asdict(self.spec))
        except _BROKEN_PIPE:
            raise self._keeps_dying() from None
        finally:
            if ready is None:
                await kill(process)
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
