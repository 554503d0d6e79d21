"""Fills the cache from a process of its own, as LLVM never gives back the memory that it uses."""

import os
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path


def is_the_compiling_process() -> bool:
    return getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", None) == __name__


def fill_cache(module: str) -> None:
    """If this fails the cache stays empty, and the caller compiles and meets the error itself."""
    packages = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, module],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, packages))},
    ) as process:
        process.wait()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the pipe closes however the parent ends
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    import_module(sys.argv[1])
