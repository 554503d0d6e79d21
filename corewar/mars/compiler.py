"""Compiles the kernel with Numba, once for each machine and version of the source."""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock, Timeout

from corewar import warrior
from corewar.mars.handlers import emit_call, handler_table, resume_address
from corewar.mars.precompile import fill_cache, is_the_compiling_process

logger = logging.getLogger(__name__)

numba: Any = import_module("numba")  # its annotations cover only part of what is used here

Function = TypeVar("Function", bound=Callable[..., object])

# The kernel allocates nothing, so it can do without reference counts (`_nrt`).
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PATIENCE = 300  # seconds to wait for another process's compilation, in case that one is frozen


def helper(function: Function) -> Function:
    """For a function that only compiled code calls."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def entry_point(signature: str) -> Callable[[Function], Function]:
    """Load the function from the cache, or compile it, at once. It runs without the GIL."""

    def load(function: Function) -> Function:
        # Numba notices changes to the function's own file only; a new name gets a new cache.
        function.__qualname__ += f"_{_source_digest()}"
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
        try:
            compiled.enable_caching()
        except RuntimeError:
            logger.warning(
                "No folder can hold the compiled simulator, so every start compiles it again. "
                "Set NUMBA_CACHE_DIR to a writable folder."
            )
        else:
            _ensure_cached(compiled.stats.cache_path, function.__module__, function.__qualname__)
        compiled.compile(signature)
        compiled.disable_compile()
        return cast(Function, compiled)

    return load


def _ensure_cached(folder: str, module: str, name: str) -> None:
    def is_cached() -> bool:
        return any(Path(folder).glob(f"*{name}*.py{sys.version_info[0]}{sys.version_info[1]}*.nbc"))

    if is_cached() or is_the_compiling_process():
        return
    logger.info("Compiling the simulator, which is needed only once")
    with suppress(Timeout), FileLock(Path(folder, "mars.lock"), _PATIENCE):
        if not is_cached():
            fill_cache(module)


def _source_digest() -> str:
    sources = [Path(warrior.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


def _handler_tables(_typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
        tables = [handler_table(builder, measuring) for measuring in (False, True)]
        addresses = [*tables, resume_address(builder)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return numba.types.UniTuple(numba.int64, 3)(), generate


def _call(_typing: Any, _resume: Any, _core: Any, _size: Any, _seat: Any, _clock: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return emit_call(builder, *arguments)

    return numba.int64(*[numba.int64] * 5), generate


# Emits all the handlers, and gives the addresses of the plain table, the measuring table and
# `resume`. Only the entry point should call it: Numba would compile a helper's code twice.
emit_handlers: Callable[[], tuple[int, int, int]] = numba.extending.intrinsic(_handler_tables)
# (resume, core, size, seat, clock) -> clock
call_resume: Callable[[int, int, int, int, int], int] = numba.extending.intrinsic(_call)
