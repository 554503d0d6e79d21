"""The far end of a `Worker`: runs the node's calls, and exits when the node does."""

import os
import queue
import sys
import threading
from typing import BinaryIO

from acdc.models.worker_messages import LENGTH_BYTES, answer


def serve() -> None:
    # Libraries print; that must neither corrupt the results nor reach the node's own output.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_calls, args=(sys.stdin.buffer, calls), daemon=True).start()
    while True:
        results.write(answer(calls.get()))
        results.flush()


def _read_calls(pipe: BinaryIO, calls: queue.SimpleQueue[bytes]) -> None:
    while length := pipe.read(LENGTH_BYTES):
        calls.put(pipe.read(int.from_bytes(length, "little")))
    # The pipe closes however the node ends, even by kill -9, and on every platform.
    os._exit(0)
