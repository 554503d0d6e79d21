"""TCP sockets, and what a user should read when listening or dialling fails."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import ip_address

import anyio
import psutil
from anyio.abc import SocketListener, SocketStream

from gossip.adapter.connection import WrongPeerError
from gossip.adapter.limits import PEER_FAULTS
from gossip.adapter.streams import ForeignSpeechError, UnspokenError
from gossip.address import Address, Scope
from gossip.errors import (
    MismatchError,
    NetworkError,
    PortInUseError,
    ReplacedError,
    UnreachableError,
)


async def bind(address: Address) -> SocketListener:
    family = socket.AF_INET6 if address.kind == "ip6" else socket.AF_INET
    try:
        raw = socket.create_server((address.host, address.port), family=family, backlog=128)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortInUseError(
                f"Port {address.port} is in use, perhaps by another node. Stop that one, or listen "
                "on another port; port 0 picks a free one."
            ) from None
        raise NetworkError(
            f"Cannot listen on {address}: {_reason(error)}. Listen on an address of this machine "
            "and a port above 1023, such as /ip4/0.0.0.0/tcp/4001."
        ) from None
    return await SocketListener.from_socket(raw)


def on_each_interface(address: Address) -> list[Address]:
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


async def connect(address: Address, trust: Scope, patience: float) -> tuple[SocketStream, Scope]:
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
        raise ReplacedError(
            f"The node on {place} has another peer id than {address.peer}. It may have started "
            "in a new folder; ask for its current address."
        ) from None
    except ForeignSpeechError:
        raise MismatchError(
            f"What answers on {place} has another secret than this node, or is no node at all. "
            "Check the port, and that both use the same secret file or neither uses one."
        ) from None
    except UnspokenError as protocol:
        raise MismatchError(
            f"What answers on {place} does not speak {protocol}. It is another program, or a "
            "release of acdc-node with another protocol; upgrade the older of the two nodes."
        ) from None
    except PEER_FAULTS:
        raise UnreachableError(
            f"What answers on {place} broke off the connection. Check that it is a node, "
            "or try again."
        ) from None
    except OSError as error:
        raise UnreachableError(
            f"Cannot reach {place}: {_reason(error)}. Check the address, and that this machine "
            "is on a network that leads there."
        ) from None
