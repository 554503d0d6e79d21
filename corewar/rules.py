"""The parameters of a core."""

from dataclasses import dataclass

# An address must fit 16 bits; the other limits bound what one battle may cost.
LIMITS = {
    "core_size": (2, 65_535),
    "cycles": (1, 100_000_000),
    "processes": (1, 1_000_000),
    "length": (1, 1_000),
    "distance": (1, 65_535),
}


@dataclass(frozen=True)
class Rules:
    """The defaults are those of the ICWS'94 hill. Raises ValueError for an impossible core."""

    core_size: int = 8000
    cycles: int = 80000
    processes: int = 8000
    length: int = 100
    distance: int = 100

    def __post_init__(self) -> None:
        for name, (lowest, highest) in LIMITS.items():
            value = getattr(self, name)
            if not lowest <= value <= highest:
                raise ValueError(f"{name} is {value}; it must be from {lowest} to {highest}")
        if self.distance < self.length:
            raise ValueError(
                f"distance ({self.distance}) must be at least length ({self.length}), "
                "or warriors could overlap"
            )
        if self.core_size < 2 * self.distance:
            raise ValueError(
                f"core_size ({self.core_size}) must be at least twice distance ({self.distance})"
            )

    @property
    def pspace_size(self) -> int:
        """As in pMARS: the core size over its largest divisor up to 16."""
        return next(self.core_size // n for n in range(16, 0, -1) if self.core_size % n == 0)
