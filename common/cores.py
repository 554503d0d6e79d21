"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """Those that a job scheduler or `taskset` has left this process."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
