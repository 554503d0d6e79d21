"""When to catch up with whom, and `gossip.catch_up` carried over streams."""

import math
import random
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import anyio

from gossip.adapter.connection import Connection
from gossip.adapter.host import Host
from gossip.adapter.limits import metered
from gossip.adapter.requests import PROTOCOL, Requests
from gossip.catch_up import answer, reconcile
from gossip.store import RecordStore

LONGEST = 600.0  # what it brought stays, and the next goes on from there


@dataclass
class _Standing:
    """Where we stand with one connection."""

    turn: anyio.Lock = field(default_factory=anyio.Lock)
    compared: float = -math.inf  # when either side last did
    revision: int = -1  # ours, when we last did
    stalls: int = 0


class CatchingUp:
    def __init__(self, host: Host, requests: Requests, store: RecordStore) -> None:
        self._host = host
        self._store = store
        self._standings: WeakKeyDictionary[Connection, _Standing] = WeakKeyDictionary()
        for name in ("compare", "inventory", "get", "put"):
            requests.answers[name] = partial(self._answer, name)

    def _answer(self, name: str, connection: Connection, argument: object) -> object:
        self._standings[connection].compared = anyio.current_time()
        return answer(self._store, name, argument)

    def welcome(self, connection: Connection) -> None:
        self._standings[connection] = _Standing(compared=anyio.current_time())
        if connection.dialled:
            connection.spawn(self._with, connection)

    async def run(self) -> None:
        """Take the peer longest out of touch, among those for whom either side may have news."""
        timing = self._host.settings.timing
        while True:
            await anyio.sleep(timing.catch_up * random.uniform(0.75, 1.25))
            now, members = anyio.current_time(), self._host.members
            for member in sorted(members, key=lambda member: self._standings[member].compared):
                standing = self._standings[member]
                has_news = standing.revision != self._store.revision
                wait = timing.catch_up / 2 if has_news else timing.recheck
                if now - standing.compared >= wait and not standing.turn.locked():
                    member.spawn(self._with, member)
                    break

    async def with_everyone(self) -> int:
        finished = set()

        async def attempt(member: Connection) -> None:
            with self._host.supervisor.watching():
                await self._with(member)
                finished.add(member.peer)

        with anyio.move_on_after(LONGEST):
            async with anyio.create_task_group() as attempts:
                for member in self._host.members:
                    attempts.start_soon(attempt, member)
        return len(finished)

    async def _with(self, connection: Connection) -> None:
        standing = self._standings[connection]
        stalls = standing.stalls
        async with standing.turn:
            if standing.stalls != stalls:
                raise ConnectionError("the peer stalled the catch-up that we waited for")
            standing.revision = self._store.revision
            try:
                with anyio.fail_after(LONGEST):
                    await self._exchange(connection)
            except TimeoutError:
                standing.stalls += 1
                raise
            finally:
                standing.compared = anyio.current_time()

    async def _exchange(self, connection: Connection) -> None:
        cpu = self._host.local.cpu
        exchange = reconcile(self._store, random.random())
        request = next(exchange)
        async with await connection.open(PROTOCOL) as stream:
            while True:
                reply = await stream.ask(request)
                await cpu.recovered()
                try:
                    with metered(cpu):
                        request = exchange.send(reply)
                except StopIteration:
                    return
