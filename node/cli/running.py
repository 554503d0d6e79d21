"""Runs a command's coroutine, and stops it on a signal."""

import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import FrameType

STOP_SECONDS = 4


def run(command: Callable[[], Awaitable[None]], *, until_stopped: bool = False) -> None:
    """With `until_stopped`, a signal is the normal way to end, and so no failure."""
    import anyio
    import trio

    status: int | None = None

    async def supervise() -> None:
        token, scope = trio.lowlevel.current_trio_token(), anyio.CancelScope()

        def stop(number: int, _: FrameType | None) -> None:
            nonlocal status
            status = 0 if until_stopped else 128 + number
            if scope.cancel_called:
                os._exit(status)
            # All state is committed as it changes, so cutting a slow clean-up short loses nothing.
            deadline = threading.Timer(STOP_SECONDS, os._exit, [status])
            deadline.daemon = True
            deadline.start()
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(scope.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        with scope:
            await command()

    anyio.run(supervise, backend="trio")
    if status is not None:
        # Tearing down the interpreter takes long, while abandoned simulations still run in it.
        sys.stdout.flush()
        os._exit(status)
