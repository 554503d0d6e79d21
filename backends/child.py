"""What every child process has in common: its start, its environment and its end."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO

import anyio
from anyio.abc import Process

from common.text import one_line

_SECRET_NAME = re.compile(r"API_KEY|SECRET|PASSWORD|(OPENAI|ANTHROPIC)_")
_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


def child_environment() -> dict[str, str]:
    """The node's environment without providers' keys. The hub's token stays, for downloads."""
    return {name: value for name, value in os.environ.items() if not _SECRET_NAME.search(name)}


async def start_python(
    arguments: Sequence[str], env: Mapping[str, str], stderr: IO[bytes] | None = None
) -> Process:
    """Start this Python, finding the modules that the node finds. It should `take_pipes`."""
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)  # noqa: ASYNC240
    return await anyio.open_process(
        [sys.executable, "-P", *arguments],
        stderr=stderr,
        env={**_QUIET, **child_environment(), **env, "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is the node's to handle
    )


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In the child: its pipes from and to the node, moved out of the libraries' reach.

    They print, and on Windows importing one can hang while a thread waits on standard input.
    """
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return pipes


async def kill(process: Process) -> None:
    with anyio.CancelScope(shield=True):
        with suppress(ProcessLookupError):
            process.kill()
        await process.aclose()


def last_words(output: bytes) -> str:
    """The line of a dead process's output that most likely gives the cause."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", output.decode(errors="replace"))
    lines = list(filter(None, map(one_line, text.splitlines()))) or ["it said nothing"]
    errors = [line for line in lines if re.search(r"error\b.*:|exception:", line, re.IGNORECASE)]
    # vLLM's own last error only points at its engine's.
    causes = [line for line in errors if "root cause above" not in line]
    return (causes or lines)[-1][-300:]
