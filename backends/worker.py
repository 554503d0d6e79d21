"""Talking to a worker: a Python process that does heavy work, and that the node can stop at once.

The node holds a `Link`, and the worker a `Channel`. They speak JSON, an object a line. A line to
the worker is a request with an `id`, or the `cancel` of one. A line back is the answer with that
`id`, a `log`, or an `error` that ends all of its work. The worker exits when its input closes,
which happens however the node dies, even by kill -9, and on every platform.
"""

import itertools
import json
import logging
import os
import queue
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from backends.child import child_environment
from backends.errors import BackendError

logger = logging.getLogger(__name__)

_BROKEN_PIPE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)
_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


class WorkerDiedError(Exception):
    """The process ended, or was killed, before it answered."""


class Link:
    """The node's end. Whichever request is waiting reads for all, so no task runs behind them."""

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

    @classmethod
    async def start(cls, module: str, env: Mapping[str, str], log: IO[bytes] | None = None) -> Self:
        """Run a module's `main`, which opens a `Channel`. It gets this Python and its modules."""
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)  # noqa: ASYNC240
        process = await anyio.open_process(
            [sys.executable, "-P", "-c", f"from {module} import main; main()"],
            stderr=log,
            env={**_QUIET, **child_environment(), **env, "PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C is the node's to handle
        )
        return cls(process)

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
        except _BROKEN_PIPE:
            raise WorkerDiedError from None
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(0.5, shield=True), suppress(*_BROKEN_PIPE):
                await self._write(cancel=key)
            raise
        finally:
            del self._answers[key]

    async def kill(self) -> None:
        with anyio.CancelScope(shield=True):
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.aclose()

    async def _write(self, **message: object) -> None:
        async with self._writing:
            # The first line end closes whatever a cancelled write has left unfinished.
            await self._input.send(f"\n{json.dumps(message)}\n".encode())

    async def _read(self) -> None:
        self._line_read = line_read = anyio.Event()
        try:
            message = json.loads(await self._output.receive_until(b"\n", sys.maxsize))
        finally:
            self._line_read = None
            line_read.set()
        if "log" in message:
            logger.info("%s", message["log"])
        elif "error" in message:
            self._error = message["error"]
        elif message["id"] in self._answers:
            self._answers[message["id"]] = message


class Channel(logging.Handler):
    """The worker's end. As a handler, it sends log records to the node's log."""

    def __init__(self) -> None:
        super().__init__()
        self.requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.cancelled: set[int] = set()
        # The pipes move out of the libraries' reach. They print, and on Windows importing one can
        # hang while a thread waits on standard input.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        threading.Thread(target=self._listen, daemon=True).start()

    def write(self, **message: object) -> None:
        self._output.write(f"{json.dumps(message)}\n".encode())
        self._output.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.write(log=record.getMessage())

    def _listen(self) -> None:
        try:
            for line in self._input:
                try:
                    request = json.loads(line)
                except ValueError:  # blank, or cut short by a cancellation
                    continue
                if "cancel" in request:
                    self.cancelled.add(request["cancel"])
                else:
                    self.requests.put(request)
        finally:
            os._exit(0)
