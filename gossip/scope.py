"""How near an address is. A peer may point us only to addresses as far away as it is itself, so
nobody on the internet can make a node knock on its own machine's or its own network's ports."""

from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address

from gossip.address import Address


class Scope(IntEnum):
    ANYTHING = 0  # only what the user typed gets this trust; link-local addresses need it
    LOOPBACK = 1
    PRIVATE = 2
    PUBLIC = 3

    @classmethod
    def of(cls, ip: IPv4Address | IPv6Address) -> "Scope":
        if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
            ip = ip.ipv4_mapped
        if ip.is_link_local or ip.is_multicast or ip.is_unspecified:
            return cls.ANYTHING
        if ip.is_loopback:
            return cls.LOOPBACK
        return cls.PUBLIC if ip.is_global else cls.PRIVATE

    @classmethod
    def of_peer(cls, ip: IPv4Address | IPv6Address) -> "Scope":
        return cls.of(ip) or cls.PRIVATE

    def allows(self, address: Address) -> bool:
        """A name passes here, and is judged by what it resolves to when it is dialled."""
        return address.port != 0 and (address.ip is None or Scope.of(address.ip) >= self)
