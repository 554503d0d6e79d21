"""Operator calls in flight, and their replies waiting to be scored.

Calls are not tied to rounds: they flow up to a horizon that the loop moves, and a round takes
the next replies as they come. So one slow reply, or a long re-scoring, idles nothing.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence

import anyio

from backends import BudgetError
from qd.search.journal import LOST, Attempt, Journal
from qd.search.operators import Operator, Pace
from qd.search.problem import Request


class Calls:
    def __init__(self, operators: Sequence[Operator], journal: Journal, charged: int) -> None:
        """`charged` is the ledger's count of calls for candidates, even those that were lost."""
        self._journal = journal
        self._waiting = deque(journal.waiting())
        self._started = journal.state().calls + sum(each.is_call for _, each in self._waiting)
        self._horizons: Mapping[Pace, float] = {}
        self._in_flight = dict.fromkeys(operators, 0)
        self._refusal: BudgetError | None = None
        self._changed = anyio.Event()
        while self._started < charged:
            self._started += 1
            self.put(Attempt(operator=LOST, failure=LOST))

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def allow(self, horizons: Mapping[Pace, float]) -> None:
        """Let the operators of each pace start calls until the folder has made that many."""
        self._horizons = horizons
        self._notify()

    def put(self, attempt: Attempt) -> None:
        self._waiting.append((self._journal.receive(attempt), attempt))
        self._notify()

    async def take(self, most: int) -> list[tuple[int, Attempt]]:
        """The oldest replies. Raises BudgetError once a cap is reached and none is left."""
        busy = self._in_flight.values()
        await self._until(lambda: self._waiting or (self._refusal and not any(busy)))
        if self._refusal and not self._waiting:
            raise self._refusal
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    async def run(self, request_for: Callable[[int], Request]) -> None:
        async with anyio.create_task_group() as group:
            while True:
                await self._until(self._ready)
                operator = self._ready()[0]
                group.start_soon(self._call, operator, request_for(self._started))
                self._started += 1
                self._in_flight[operator] += 1

    def _ready(self) -> list[Operator]:
        return [
            operator
            for operator, in_flight in self._in_flight.items()
            if in_flight < operator.concurrency
            and self._started < self._horizons.get(operator.pace, 0)
            and not self._refusal
        ]

    async def _call(self, operator: Operator, request: Request) -> None:
        try:
            self.put(await operator.propose(request))
        except BudgetError as error:
            self._refusal = error
        self._in_flight[operator] -= 1
        self._notify()

    async def _until(self, condition: Callable[[], object]) -> None:
        await anyio.lowlevel.checkpoint()
        while not condition():
            await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
