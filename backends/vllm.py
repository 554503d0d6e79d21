"""`vllm serve` as a child. vLLM pins its own torch, so it lives in an environment of its own."""

import logging
import os
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from backends.child import child_environment
from backends.errors import BackendError
from backends.interface import Completion, Model, Prompt
from backends.server import Server

logger = logging.getLogger(__name__)

PROGRAM_VARIABLE = "ACDC_NODE_VLLM"


@dataclass(frozen=True)
class WatchedModel:
    model: Model
    server: Server

    async def send(self, prompt: Prompt) -> Completion:
        await self.server.ensure_running()
        return await self.model.send(prompt)


def find_vllm(program: str | None = None) -> Path:
    if sys.platform == "win32":  # nor would the guardian, which needs process groups
        raise BackendError(
            "vLLM does not run on Windows. Start it in WSL or elsewhere, and use vllm:MODEL@URL."
        )
    name = program or os.environ.get(PROGRAM_VARIABLE) or "vllm"
    if found := shutil.which(os.path.expanduser(name)):  # noqa: PTH111 (pathlib raises on ~nobody)
        return Path(found).absolute()
    raise BackendError(
        f"The program {name} was not found. Install vLLM in an environment of its own, as in "
        f"`uv tool install vllm`; put it on PATH, or set {PROGRAM_VARIABLE} to its path."
    )


@asynccontextmanager
async def run_vllm(
    model: str,
    program: str | None = None,
    arguments: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[Server]:
    """Serve `model` on loopback. `env` is added to the node's own environment."""
    path = find_vllm(program)
    key = secrets.token_hex(16)  # vLLM asks for it under /v1
    environment = child_environment()
    for name in ("VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME"):
        environment.pop(name, None)
    environment |= {
        # vLLM compiles kernels with tools that are installed beside it.
        "PATH": os.pathsep.join([str(path.resolve().parent), *os.get_exec_path()]),
        "VLLM_API_KEY": key,
        "VLLM_NO_USAGE_STATS": "1",
        **(env or {}),
    }
    logger.info("Starting vLLM, which can take minutes.")
    server = Server("vLLM", [str(path), "serve", model, *arguments], environment, key)
    try:
        await server.ensure_running()
        yield server
    finally:
        await server.stop()
