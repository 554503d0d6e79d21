"""Finds the nodes of one experiment on the local network, by multicast DNS."""

import hashlib
import logging
from collections import deque
from functools import partial

import anyio
from anyio import to_thread
from zeroconf import Error, ServiceInfo, ServiceListener, Zeroconf

from gossip.adapter.greetings import usable
from gossip.adapter.host import Host
from gossip.address import Scope
from gossip.book import AddressBook, Lead

logger = logging.getLogger(__name__)

SERVICE = "_acdc-node._tcp.local."
_MAX_ADDRESSES = 4


async def discover(host: Host, book: AddressBook, experiment: str) -> None:
    try:
        await _discover(host, book, experiment)
    except (OSError, RuntimeError, Error) as error:
        logger.warning("mDNS cannot start (%r). Give this node a peer's address instead.", error)


async def _discover(host: Host, book: AddressBook, experiment: str) -> None:
    secret = hashlib.sha256(host.settings.secret).digest() if host.settings.secret else b""
    tag = hashlib.sha256(b"acdc-node/mdns/1" + bytes.fromhex(experiment) + secret).hexdigest()[:32]
    listener = _Listener(tag)
    zeroconf = Zeroconf()
    try:
        zeroconf.add_service_listener(SERVICE, listener)
        if ours := _advertisement(host, tag):
            # A peer id needs no probe for a clash of names.
            register = partial(zeroconf.register_service, ours, cooperating_responders=True)
            await to_thread.run_sync(register)
        while True:
            while listener.heard:
                for address in usable([listener.heard.popleft()], Scope.PRIVATE):
                    if not address.relay:
                        book.hear_of(Lead(address, Scope.PRIVATE))
            await anyio.sleep(0.5)
    finally:
        with anyio.move_on_after(2, shield=True):
            await to_thread.run_sync(zeroconf.close, abandon_on_cancel=True)


def _advertisement(host: Host, tag: str) -> ServiceInfo | None:
    addresses = [a for a in host.addresses if a.ip and Scope.PRIVATE.allows(a)][:_MAX_ADDRESSES]
    if not addresses:
        return None
    return ServiceInfo(
        SERVICE,
        f"{host.id}.{SERVICE}",
        port=addresses[0].port,
        server=f"{host.id}.local.",
        parsed_addresses=[address.host for address in addresses],
        properties={"network": tag} | {f"a{n}": str(a) for n, a in enumerate(addresses)},
    )


class _Listener(ServiceListener):
    """Runs in zeroconf's thread."""

    def __init__(self, tag: str) -> None:
        self.heard: deque[str] = deque(maxlen=256)
        self._tag = tag

    def add_service(self, zc: Zeroconf, type_: str, name: str) -> None:
        try:
            service = zc.get_service_info(type_, name, timeout=1000)
        except Error:
            return
        text = service.decoded_properties if service else {}
        if text.get("network") == self._tag:
            self.heard.extend(text.get(f"a{n}") or "" for n in range(_MAX_ADDRESSES))

    update_service = add_service

    def remove_service(self, zc: Zeroconf, type_: str, name: str) -> None:
        """The keepalive notices that by itself."""
