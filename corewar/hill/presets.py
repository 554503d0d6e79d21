"""The hills that have a preset."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from corewar.rules import Rules


@dataclass(frozen=True)
class HillPreset:
    rules: Rules
    duels: int  # in one score, over all the opponents
    edges: tuple[tuple[float, ...], ...]  # of the grid, for each of `measures.AXES`
    opponents: Path  # a folder of our own warriors, for a user who has no others


_WARRIORS = Path(__file__).with_name("warriors")

PRESETS: Mapping[str, HillPreset] = MappingProxyType(
    {
        "nano": HillPreset(
            Rules(core_size=80, cycles=800, processes=80, length=5, distance=5),
            duels=5000,
            edges=((1, 14, 21, 31), (26, 46, 66)),
            opponents=_WARRIORS / "nano",
        ),
        "tiny": HillPreset(
            Rules(core_size=800, cycles=8000, processes=800, length=20, distance=20),
            duels=3000,
            edges=((1, 15, 29), (11, 39, 65)),
            opponents=_WARRIORS / "tiny",
        ),
        "94nop": HillPreset(
            Rules(),
            duels=1500,
            edges=((0.1, 8, 22), (10, 38, 60)),
            opponents=_WARRIORS / "94nop",
        ),
    }
)
