"""The volunteer's machine: its battery, its processes, and what this node takes of it."""

from contextlib import suppress
from pathlib import Path

import psutil
from rich.filesize import decimal

from common.errors import UserError
from node.run.options import Caps
from node.storage.folder import DATABASE


def is_on_battery() -> bool:
    battery = psutil.sensors_battery() if hasattr(psutil, "sensors_battery") else None
    return battery is not None and battery.power_plugged is False


def is_alive(pid: int) -> bool:
    """`os.getppid` would not do: on Windows it never changes, and names the venv's launcher."""
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def memory_in_use() -> int:
    """The resident bytes of this process and its descendants, less mapped files where known."""
    me = psutil.Process()
    total = 0
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


def check_caps(folder: Path, caps: Caps) -> None:
    """The last guard. Domains plan their large files and models to stay within the caps."""
    if caps.memory is not None and (used := memory_in_use()) > caps.memory:
        raise UserError(
            f"Stopped: the node uses {decimal(used)} of memory, over its cap of "
            f"{decimal(caps.memory)}. Raise --max-memory, or use fewer --workers."
        )
    if (size := sum(file.stat().st_size for file in folder.glob(f"{DATABASE}*"))) > caps.disk:
        raise UserError(
            f"Stopped: the node's database takes {decimal(size)}, over the disk cap of "
            f"{decimal(caps.disk)}. Raise --max-disk to resume."
        )
