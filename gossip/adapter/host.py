"""Sockets: listening, dialling, and the table of connections.

This stands in for py-libp2p's Swarm and BasicHost. They never free an inbound connection's place,
share a port with another process without a word, refuse a peer for a minute after one failed
dial, hide why it failed, and end the process when a handler raises.
"""

import errno
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from ipaddress import ip_address

import anyio
import psutil
from anyio.abc import ByteStream, SocketAttribute, SocketListener, SocketStream, TaskGroup

from gossip.adapter.connection import Connection, Handler, Local, WrongPeerError
from gossip.adapter.library import Identify
from gossip.adapter.limits import PEER_FAULTS, Allowance, Supervisor
from gossip.adapter.settings import NetworkSettings, own_address
from gossip.adapter.streams import ForeignSpeechError, Stream
from gossip.address import Address
from gossip.errors import MismatchError, NetworkError, PortInUseError, UnreachableError
from gossip.identity import Identity
from gossip.scope import Scope

MAX_STRANGERS = 64  # inbound connections that have not said hello yet


class Host:
    def __init__(
        self,
        settings: NetworkSettings,
        identity: Identity,
        supervisor: Supervisor,
        tasks: TaskGroup,
    ) -> None:
        self.id = identity.id
        self.settings = settings
        self.supervisor = supervisor
        self.tasks = tasks
        self.handlers: dict[str, Handler] = {
            "/ipfs/id/1.0.0": self._identify,
            "/ipfs/ping/1.0.0": _echo,
        }
        self.local = Local(identity, settings, supervisor, self.handlers)
        self.bound: list[Address] = []
        self._members: list[Connection] = []
        self._strangers: list[Connection] = []
        self._arrivals = Allowance(rate=20, burst=200)

    @property
    def members(self) -> list[Connection]:
        """The open connections on our experiment, oldest first. A peer may have more than one."""
        self._members = [member for member in self._members if not member.is_closed]
        return list(self._members)

    def room(self, *, outbound: bool, replacing: str | None = None) -> int:
        """Free places. Each direction leaves a quarter to the other, so that those who dial us
        can never keep us from dialling the peers that we know."""
        limit = self.settings.max_connections
        members = [member for member in self.members if member.peer != replacing]
        alike = sum(bool(member.dialled) == outbound for member in members)
        return min(limit - len(members), limit - limit // 4 - alike)

    def admit(self, connection: Connection) -> None:
        self._members.append(connection)
        connection.greeted.set()

    def connection_to(self, peer: str | None) -> Connection | None:
        return next((member for member in reversed(self.members) if member.peer == peer), None)

    @property
    def addresses(self) -> list[Address]:
        """Where to dial this node, the most widely reachable first."""
        spelled_out = [each for address in self.bound for each in _on_each_interface(address)]
        spelled_out.sort(key=lambda address: (-Scope.of(ip_address(address.host)), address.kind))
        addresses = [*map(own_address, self.settings.announce), *spelled_out]
        return [replace(address, peer=self.id) for address in dict.fromkeys(addresses)]

    async def listen(self, address: Address) -> None:
        try:
            listener = await _bind(address)
        except OSError as error:
            raise _cannot_listen(address, error) from None
        self.bound.append(replace(address, port=listener.extra(SocketAttribute.local_port)))
        self.tasks.start_soon(self._accept_all, listener)

    async def _accept_all(self, listener: SocketListener) -> None:
        async with listener:
            while True:
                try:
                    transport = await listener.accept()
                except OSError:  # out of descriptors, or the dialler has already gone
                    await anyio.sleep(0.1)
                else:
                    self.tasks.start_soon(self._serve_socket, transport)

    async def _serve_socket(self, transport: SocketStream) -> None:
        async with transport:
            # The attribute is missing if the dialler has already gone.
            with suppress(OSError, anyio.TypedAttributeLookupError):
                remote = ip_address(transport.extra(SocketAttribute.remote_address)[0])
                await self.serve(transport, Scope.of_peer(remote))

    async def serve(self, transport: ByteStream, scope: Scope) -> None:
        """Take an inbound connection through its whole life."""
        if not self._arrivals.take_one():
            self.supervisor.dropped["flood"] += 1
            return
        connection = Connection(self.local, transport, scope, dialled=None)
        waiting = [c for c in self._strangers if not (c.is_closed or c.greeted.is_set())]
        if len(waiting) >= MAX_STRANGERS:
            waiting.pop(0).close("flood")  # the oldest, so that idle sockets lock nobody out
        self._strangers = [*waiting, connection]
        with self.supervisor.watching():
            await connection.run()

    async def dial(self, address: Address, trust: Scope) -> Connection:
        """Raises NetworkError."""
        with explained(address):
            transport, scope = await _connect(address, trust, self.settings.timing.stall)
            return await self.upgrade(transport, scope, address)

    async def upgrade(self, transport: ByteStream, scope: Scope, dialled: Address) -> Connection:
        connection = Connection(self.local, transport, scope, dialled)
        await self.tasks.start(connection.run)
        return connection

    async def _identify(self, _connection: Connection, stream: Stream) -> None:
        """Other libp2p implementations ask this before they gossip. Addresses go in the hello."""
        description = Identify(
            public_key=self.local.key_pair.public_key.serialize(),
            protocols=list(self.handlers),
            protocol_version="ipfs/0.1.0",
            agent_version="acdc-node",
        )
        await stream.send_frame(description.SerializeToString())


async def _echo(_connection: Connection, stream: Stream) -> None:
    with suppress(ConnectionError):
        while True:
            await stream.send(await stream.receive())


@asynccontextmanager
async def open_host(
    settings: NetworkSettings, identity: Identity, supervisor: Supervisor
) -> AsyncIterator[Host]:
    """Leaving it closes every socket at once. The body's exception comes out as it was raised."""
    failure = None
    try:
        async with anyio.create_task_group() as tasks:
            yield Host(settings, identity, supervisor, tasks)
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        failure = group.exceptions[0]
    if failure:
        raise failure


async def _bind(address: Address) -> SocketListener:
    family = socket.AF_INET6 if address.kind == "ip6" else socket.AF_INET
    raw = socket.create_server((address.host, address.port), family=family, backlog=128)
    return await SocketListener.from_socket(raw)


def _cannot_listen(address: Address, error: OSError) -> NetworkError:
    if error.errno == errno.EADDRINUSE:
        return PortInUseError(
            f"Port {address.port} is in use, perhaps by another node. Stop that one, or listen on "
            "another port; port 0 picks a free one."
        )
    return NetworkError(
        f"Cannot listen on {address}: {_reason(error)}. Listen on an address of this machine and "
        "a port above 1023, such as /ip4/0.0.0.0/tcp/4001."
    )


def _on_each_interface(address: Address) -> list[Address]:
    """A wildcard is no address to give to others."""
    if not ip_address(address.host).is_unspecified:
        return [address]
    family = socket.AF_INET6 if address.kind == "ip6" else socket.AF_INET
    down = {name for name, state in psutil.net_if_stats().items() if not state.isup}
    return [
        replace(address, host=entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == family and name not in down and Scope.of(ip_address(entry.address))
    ]


async def _connect(address: Address, trust: Scope, patience: float) -> tuple[SocketStream, Scope]:
    if address.ip:
        candidates = [address.ip]
    else:
        family = {"dns4": socket.AF_INET, "dns6": socket.AF_INET6}.get(address.kind, 0)
        with anyio.fail_after(patience):
            found = await anyio.getaddrinfo(address.host, 0, family=family, type=socket.SOCK_STREAM)
        candidates = list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))
    candidates = [ip for ip in candidates if Scope.of(ip) >= trust][:4]
    failure: OSError = PermissionError(errno.EPERM, "it is nearer than the peer that named it")
    for ip in candidates:
        try:
            with anyio.fail_after(patience / len(candidates)):
                return await anyio.connect_tcp(ip, address.port), Scope.of_peer(ip)
        except OSError as error:
            # anyio wraps the system's error in one without a number.
            is_wrapped = error.errno is None and isinstance(error.__cause__, OSError)
            failure = error.__cause__ if is_wrapped else error  # type: ignore[assignment]
    raise failure


def _reason(error: OSError) -> str:
    return os.strerror(error.errno).lower() if error.errno else "it failed"


@contextmanager
def explained(address: Address) -> Iterator[None]:
    """Turn the ways in which reaching a peer can fail into what a user should read."""
    place = f"{address.host} port {address.port}"
    try:
        yield
    except socket.gaierror:
        raise UnreachableError(
            f"The name {address.host} does not resolve. Check its spelling, and that this machine "
            "is online."
        ) from None
    except ConnectionRefusedError:
        raise UnreachableError(
            f"Nothing listens on {place} (connection refused). Check that the node there is "
            "running, and that this is the address it printed."
        ) from None
    except TimeoutError:
        raise UnreachableError(
            f"No answer from {place}. Check that the node there is running and awake, and that "
            "no firewall or router blocks the port."
        ) from None
    except WrongPeerError:
        raise MismatchError(
            f"The node on {place} has another peer id than {address.peer}. It may have started "
            "in a new folder; ask for its current address."
        ) from None
    except ForeignSpeechError:
        raise MismatchError(
            f"What answers on {place} has another secret than this node, or is no node at all. "
            "Check the port, and that both use the same secret file or neither uses one."
        ) from None
    except PEER_FAULTS:
        raise UnreachableError(
            f"What answers on {place} broke off the connection. Check that it is a node of this "
            "version, or try again."
        ) from None
    except OSError as error:
        raise UnreachableError(
            f"Cannot reach {place}: {_reason(error)}. Check the address, and that this machine "
            "is on a network that leads there."
        ) from None
