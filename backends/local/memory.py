"""How much memory a model needs, and how much there is."""

from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

cap: int | None = None  # the node's, set once in the process that holds its model


def needed(weights: int) -> int:
    """The weights, a batch's attention cache, and the framework itself."""
    return int(1.25 * weights) + 500 * 10**6


def available() -> int:
    """psutil sees the whole machine, so a container's limit is read besides."""
    limits = [int(psutil.virtual_memory().available)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits if cap is None else [*limits, cap])
