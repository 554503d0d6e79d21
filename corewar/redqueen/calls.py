"""Operator calls in flight, and their replies waiting to be scored.

Calls are not tied to rounds: they flow up to a horizon that the evolver moves, and a round takes
the next replies as they come. So one slow reply, or a long re-scoring, idles nothing.
"""

from collections import deque
from collections.abc import Callable

import anyio

from backends import BudgetError
from corewar.redqueen.attempt import LOST, Attempt, Operator, Request
from corewar.redqueen.journal import Journal


class Calls:
    def __init__(self, operator: Operator, journal: Journal, charged: int) -> None:
        """`charged` is the ledger's count, which includes calls that never came back."""
        self._operator = operator
        self._journal = journal
        self._waiting = deque(journal.waiting())
        self._started = journal.state().calls + sum(each.is_call for _, each in self._waiting)
        self._horizon = 0
        self._in_flight = 0
        self._refusal: BudgetError | None = None
        self._changed = anyio.Event()
        while self._started < charged:
            self._started += 1
            self.put(Attempt(operator=LOST, failure=LOST))

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def allow(self, horizon: int) -> None:
        """Let calls start until the folder has made `horizon` of them."""
        self._horizon = horizon
        self._notify()

    def put(self, attempt: Attempt) -> None:
        self._waiting.append((self._journal.receive(attempt), attempt))
        self._notify()

    async def take(self, most: int) -> list[tuple[int, Attempt]]:
        """The oldest replies. Raises BudgetError once a cap is reached and none is left."""
        await self._until(lambda: self._waiting or (self._refusal and not self._in_flight))
        if self._refusal and not self._waiting:
            raise self._refusal
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    async def run(self, request_for: Callable[[int], Request]) -> None:
        async with anyio.create_task_group() as group:
            while True:
                await self._until(self._may_start)
                group.start_soon(self._call, request_for(self._started))
                self._started += 1
                self._in_flight += 1

    def _may_start(self) -> bool:
        has_room = self._in_flight < self._operator.concurrency
        return has_room and self._started < self._horizon and not self._refusal

    async def _call(self, request: Request) -> None:
        try:
            self.put(await self._operator.propose(request))
        except BudgetError as error:
            self._refusal = error
        self._in_flight -= 1
        self._notify()

    async def _until(self, condition: Callable[[], object]) -> None:
        await anyio.lowlevel.checkpoint()
        while not condition():
            await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
