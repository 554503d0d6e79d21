"""Long lists of work: a bounded number at once, and a word on how far it has come."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

logger = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 128  # backends and sandboxes set their own limits; some grade what overlaps together
_REPORT_SECONDS = 30


class Progress:
    def __init__(self, what: str, total: int) -> None:
        self._what = what
        self._total = total
        self._done = 0
        self._reported = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() >= self._reported + _REPORT_SECONDS:
            self._reported = time.monotonic()
            logger.info("%s: %d of %d.", self._what, self._done, self._total)


async def concurrently(
    do: Callable[[T], Awaitable[R]], items: Collection[T], what: str = "", at_once: int = AT_ONCE
) -> dict[T, R]:
    """Each item's result. Items are begun in order; with `what`, the progress is logged."""
    waiting, progress, results = iter(items), Progress(what, len(items)), {}

    async def take_turns() -> None:
        for item in waiting:
            results[item] = await do(item)
            if what:
                progress.advance()
            await anyio.lowlevel.checkpoint()  # stored work never waits, and Ctrl-C must get in

    async with task_group() as group:
        for _ in range(min(at_once, len(items))):
            group.start_soon(take_turns)
    return {item: results[item] for item in items}


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first error bare: one full disk fails every child alike."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__
