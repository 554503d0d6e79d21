"""A node's own settings. None of them ever comes from the network."""

from dataclasses import dataclass, field
from pathlib import Path

from acdc.options import Options as AcdcOptions
from backends import Spec


@dataclass(frozen=True)
class Reach:
    """How to find a network, and how to be found."""

    peers: tuple[str, ...] = ()
    listen: tuple[str, ...] | None = None  # None: where the folder listened before
    announce: tuple[str, ...] = ()
    secret: bytes | None = field(default=None, repr=False)
    relay: bool = False
    mdns: bool = False
    max_connections: int = 64


@dataclass(frozen=True)
class Caps:
    disk: int
    rounds: int | None = None
    minutes: float | None = None
    calls: int | None = None
    cost: float | None = None
    memory: int | None = None
    pause_on_battery: bool = False


@dataclass(frozen=True)
class DomainOptions:
    polish: bool = False
    acdc: AcdcOptions = field(default_factory=AcdcOptions)


@dataclass(frozen=True)
class JoinOptions:
    folder: Path
    experiment: Path | None
    backend: Spec
    reach: Reach
    caps: Caps
    domain: DomainOptions
    round_calls: int | None
    seed: int
    workers: int
    stay: bool
    wait_for: int
    metrics: tuple[str, int] | None
    wandb: bool
    parent: int | None
