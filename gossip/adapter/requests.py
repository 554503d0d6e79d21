"""Requests and replies: on one stream, any number of `[name, argument]`, each answered in turn."""

from collections.abc import Callable

from gossip.adapter.connection import Connection
from gossip.adapter.host import Host
from gossip.adapter.limits import metered
from gossip.adapter.streams import Stream
from gossip.codec import pack
from gossip.errors import ProtocolError
from gossip.wire import MAX_MESSAGE, decode

PROTOCOL = "/acdc-node/requests/1"
_OPEN_TO_STRANGERS = ("hello", "experiment")
_MAX_FROM_STRANGER = 32 << 10


class Requests:
    def __init__(self, host: Host) -> None:
        self.answers: dict[str, Callable[[Connection, object], object]] = {}
        self._cpu = host.local.cpu
        host.handlers[PROTOCOL] = self._serve

    async def _serve(self, connection: Connection, stream: Stream) -> None:
        while True:
            limit = MAX_MESSAGE if connection.greeted.is_set() else _MAX_FROM_STRANGER
            try:
                frame = await stream.read_frame(limit)
            except ConnectionError:
                return
            await connection.cpu.recovered()
            await self._cpu.recovered()
            with metered(connection.cpu, self._cpu):
                request = decode(frame)
            match request:
                case [str(name), argument] if name in self.answers:
                    # Waiting, not refusing: a request may overtake the reply to our own hello.
                    if name not in _OPEN_TO_STRANGERS:
                        await connection.greeted.wait()
                    with metered(connection.cpu, self._cpu):
                        reply = pack(self.answers[name](connection, argument))
                    await stream.send_frame(reply)
                case _:
                    raise ProtocolError("no such request")


async def ask(
    connection: Connection, name: str, argument: object, limit: int = MAX_MESSAGE
) -> object:
    async with await connection.open(PROTOCOL) as stream:
        return await stream.ask((name, argument), limit)
