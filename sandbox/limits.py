"""What a run may use, and how it ended."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["ok", "error", "time", "memory", "output"]


class SandboxError(Exception):
    """The sandbox failed, not the code in it. The message gives the cause and a remedy."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 30  # by the clock, waits for answers aside, and of CPU time in all
    memory: int = 512 * 2**20  # bytes, for all processes together
    processes: int = 50  # threads count
    output_bytes: int = 2**20  # standard output, standard error and requests together
    open_files: int = 64  # per process
    disk: int = 16 * 2**20  # bytes in /tmp, the only place to write
    wait_seconds: float = 600  # for the answers to all requests together

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 2**48:
                raise ValueError(f"the sandbox limit {name} must be positive, not {value}")


@dataclass(frozen=True)
class Result:
    """`outcome` is the limit that ended the run, or else whether the code exited with 0."""

    outcome: Outcome
    stdout: bytes
    stderr: bytes
