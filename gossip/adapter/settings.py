"""A node's own choices about the network. None of them comes from a peer."""

from dataclasses import dataclass, field

from gossip.address import Address, parse_address
from gossip.errors import NetworkError


@dataclass(frozen=True)
class Timing:
    """Seconds, all on this machine's monotonic clock."""

    stall: float = 10.0  # a dial, a handshake or a stream that makes no progress is given up
    keepalive: float = 5.0  # a silent peer is pinged this often, and dropped at the fourth time
    hello: float = 30.0  # a connection must have said hello by then
    redial: float = 8.0  # the longest wait between the early attempts to get a lost peer back
    catch_up: float = 2.0  # at most one routine catch-up starts in this time
    recheck: float = 15.0  # a peer is compared with again, even if nothing changed here
    introductions: float = 30.0  # one peer is asked for its peers
    reservation: float = 3600.0  # a reservation and a circuit last this long at a relay


@dataclass(frozen=True)
class NetworkSettings:
    listen: tuple[str, ...] = ()  # none: dial out only
    peers: tuple[str, ...] = ()
    announce: tuple[str, ...] = ()  # where others reach us, if not where we listen
    secret: bytes | None = field(default=None, repr=False)
    relay: bool = False
    mdns: bool = False
    max_connections: int = 64
    circuit_bytes: int = 1 << 30  # what a relay carries each way on one circuit
    timing: Timing = Timing()

    def __post_init__(self) -> None:
        for text in self.peers:
            peer_address(text)
        for text in self.listen:
            if own_address(text).ip is None:
                raise NetworkError(
                    f"Cannot listen on the name in {text!r}. Listen on an IP address, such as "
                    "/ip4/0.0.0.0/tcp/4001, and announce the name."
                )
        for text in self.announce:
            address = own_address(text)
            if address.port == 0 or (address.ip and address.ip.is_unspecified):
                raise NetworkError(
                    f"Nobody could dial the announced address {text!r}. Give the host and port "
                    "at which others reach this machine."
                )
        if not self.listen and (self.relay or self.announce):
            raise NetworkError("A node that relays or announces an address must also listen.")
        if self.max_connections < 1:
            raise NetworkError("A node needs at least one connection. Raise its limit.")


def peer_address(text: str) -> Address:
    address = Address.parse(parse_address(text))
    if address.peer is None:
        raise NetworkError(
            f"The address {text!r} does not say which node is there. Copy the whole address that "
            "the node printed, which ends in /p2p/12D3KooW..."
        )
    return address


def own_address(text: str) -> Address:
    address = Address.parse(parse_address(text))
    return Address(address.kind, address.host, address.port)
