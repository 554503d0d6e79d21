"""The far end of a `Worker`: runs the node's calls, and exits when the node does.

Calls and results are pickled, but only ever cross the pipes between a node and its own child.
"""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import BinaryIO

from acdc.models.errors import ModelError, UnavailableError
from operators.tensors import CheckpointError, MergeError

LENGTH_BYTES = 8
_EXPECTED = (ModelError, UnavailableError, CheckpointError, MergeError, OSError)


def frame(value: object) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(LENGTH_BYTES, "little") + data


def serve() -> None:
    # Libraries print; that must neither corrupt the results nor reach the node's own output.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_calls, args=(sys.stdin.buffer, calls), daemon=True).start()
    while True:
        results.write(frame(_outcome(calls.get())))
        results.flush()


def _read_calls(pipe: BinaryIO, calls: queue.SimpleQueue[bytes]) -> None:
    while length := pipe.read(LENGTH_BYTES):
        calls.put(pipe.read(int.from_bytes(length, "little")))
    # The pipe closes however the node ends, even by kill -9, and on every platform.
    os._exit(0)


def _outcome(call: bytes) -> tuple[object, Exception | None]:
    try:
        function, arguments = pickle.loads(call)
        return function(*arguments), None
    except _EXPECTED as error:
        return None, error
    except Exception as error:  # noqa: BLE001 (the supervisor: the node raises it again)
        if isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__:
            return None, ModelError("A worker ran out of memory. Use fewer workers at once.")
        return None, RuntimeError(f"A worker failed:\n{traceback.format_exc()}")
