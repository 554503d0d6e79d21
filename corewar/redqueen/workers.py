"""The node's share of the cores. The simulator releases the GIL, so threads are enough."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import anyio
from anyio import to_thread

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._limiter = anyio.CapacityLimiter(count)

    @property
    def idle(self) -> bool:
        return self._limiter.available_tokens > 0

    async def run(self, job: Callable[[], Result]) -> Result:
        # Jobs change nothing, so Ctrl-C need not wait for them.
        return await to_thread.run_sync(job, abandon_on_cancel=True, limiter=self._limiter)

    async def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        results: dict[int, Result] = {}

        async def run_one(index: int) -> None:
            results[index] = await self.run(lambda: job(items[index]))

        async with anyio.create_task_group() as group:
            for index in range(len(items)):
                group.start_soon(run_one, index)
        return [results[index] for index in range(len(items))]
