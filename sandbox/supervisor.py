"""Process 1 of every sandbox. It is passed as text to the Python inside, and never imported.

It starts the untrusted code, relays its streams, and watches the totals that per-process limits
miss. When it exits, the kernel kills all else in the sandbox; and it exits when its standard
input closes, so nothing outlives the node, however the node dies. Nothing inside can signal a
process 1, or reach into one that is not dumpable.

In:  bytes for the runner, passed on unread.
Out: frames of a kind byte, a four-byte length and data. See `sandbox.session`.
"""

import ctypes
import os
import resource
import select
import signal
import sys
import time

PR_SET_DUMPABLE = 4
OUT_OF_MEMORY = 99  # the runner's exit status after a MemoryError
WATCH_SECONDS = 0.02
INODE_BYTES = 1024
ENVIRONMENT = {
    "HOME": "/tmp",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # or each thread reserves 64 MB of the address-space limit
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": "/packages",
    "PYTHONUTF8": "1",
}


def read_file(path: str) -> bytes:
    """Empty if the process has gone, or hides the file."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - pathlib would add a third to the start-up
            return file.read()
    except OSError:
        return b""


def numbered(path: str) -> list[str]:
    try:
        return [name for name in os.listdir(path) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def others() -> list[str]:
    return [pid for pid in numbered("/proc") if pid != "1"]


def kilobytes(table: bytes, *names: bytes) -> int:
    rows = (row.split() for row in table.splitlines() if row.startswith(names))
    return 1024 * sum(int(row[1]) for row in rows)


def memory_of(pid: str, exactly: bool) -> int:
    # A process whose first thread has ended shows its memory only under the others.
    for thread in numbered(f"/proc/{pid}/task"):
        folder = f"/proc/{pid}/task/{thread}"
        status = read_file(f"{folder}/status")
        if resident := kilobytes(status, b"VmRSS:"):
            share = kilobytes(read_file(f"{folder}/smaps_rollup"), b"Pss:") if exactly else 0
            return (share or resident) + kilobytes(status, b"VmPTE:", b"VmSwap:")
    return 0


def broken_limit(seconds: float, memory: int) -> bytes:
    pids = others()
    ticks = sum(
        int(field)
        for pid in pids
        for field in read_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()[11:15]
    )
    reaped = os.times()
    if ticks / os.sysconf("SC_CLK_TCK") + reaped.children_user + reaped.children_system > seconds:
        return b"time"
    disk = os.statvfs("/tmp")
    files = (disk.f_files - disk.f_ffree) * INODE_BYTES
    # Counting shared pages once is slow, so it is done only when the quick count is over.
    for exactly in (False, True):
        if files + sum(memory_of(pid, exactly) for pid in pids) <= memory:
            return b""
    return b"memory"


def outcome_of(status: int) -> bytes:
    code = os.waitstatus_to_exitcode(status)
    if code in (OUT_OF_MEMORY, -signal.SIGKILL):
        return b"memory"
    return {0: b"ok", -signal.SIGXCPU: b"time"}.get(code, b"error")


def become(runner: str, limits: dict[int, int], streams: list[int]) -> None:
    """Run `runner` in a fresh interpreter, with `streams` as its descriptors 1 to 4."""
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, stream in enumerate([os.dup(stream) for stream in streams], start=1):
        os.dup2(stream, number)
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        allowed = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(kind, (allowed, allowed))
    os.execve(sys.executable, [sys.executable, "-S", "-B", "-u", "-c", runner], ENVIRONMENT)


class Relay:
    """Moves bytes both ways without ever blocking, so the watch is never held up."""

    def __init__(self, sources: dict[int, bytes], answers: int, output_bytes: int) -> None:
        self.sources = sources
        self.answers = answers
        self.room = output_bytes
        self.queued = {1: bytearray(), answers: bytearray()}
        for sink in self.queued:
            os.set_blocking(sink, False)

    def send(self, kind: bytes, data: bytes) -> None:
        self.queued[1] += kind + len(data).to_bytes(4, "big") + data

    def pump(self, timeout: float) -> bool:
        """Returns whether the code had anything to say."""
        sinks = [sink for sink, data in self.queued.items() if data]
        readable, writable, _ = select.select([0, *self.sources], sinks, [], timeout)
        for source in readable:
            data = os.read(source, 65536)
            if source == 0:
                if not data:
                    sys.exit()
                self.queued[self.answers] += data
            elif not data:
                del self.sources[source]
            elif self.room >= 0:
                self.send(self.sources[source], data[: self.room])
                self.room -= len(data)
        for sink in writable:
            try:
                del self.queued[sink][: os.write(sink, self.queued[sink])]
            except BlockingIOError:
                continue
            except BrokenPipeError:
                self.queued[sink].clear()
        return any(readable)


def supervise(relay: Relay, child: int, seconds: float, memory: int, deadline: float) -> bytes:
    next_watch = time.monotonic() + WATCH_SECONDS
    while relay.room >= 0:
        relay.pump(WATCH_SECONDS if relay.sources else WATCH_SECONDS / 10)
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            while relay.room >= 0 and relay.pump(0):
                pass
            return outcome_of(status) if relay.room >= 0 else b"output"
        if time.monotonic() > next_watch:
            if broken := b"time" if next_watch > deadline else broken_limit(seconds, memory):
                return broken
            next_watch = time.monotonic() + WATCH_SECONDS
    return b"output"


def main() -> None:
    runner = sys.argv[1]
    seconds, lifetime = map(float, sys.argv[2:4])
    user, memory, processes, output_bytes, open_files, disk = map(int, sys.argv[4:])
    if os.getuid() == 0:  # the kernel does not limit root's processes
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if os.getpid() != 1 or ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        sys.exit("the supervisor cannot protect itself")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    limits = {
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: disk,
        resource.RLIMIT_MSGQUEUE: 0,
        resource.RLIMIT_NOFILE: open_files,
        resource.RLIMIT_NPROC: processes + 1,
    }
    stdout, stderr, requests, answers = (os.pipe() for _ in range(4))
    theirs = [stdout[1], stderr[1], requests[1], answers[0]]
    child = os.fork()
    if child == 0:
        become(runner, limits, theirs)
    for stream in theirs:
        os.close(stream)

    relay = Relay({stdout[0]: b"o", stderr[0]: b"e", requests[0]: b"r"}, answers[1], output_bytes)
    relay.send(b"s", b"")
    deadline = time.monotonic() + lifetime
    relay.send(b"x", supervise(relay, child, seconds, memory, deadline))
    relay.sources.clear()
    while relay.queued[1] and time.monotonic() < deadline + 1:
        # The node may be slow to read, and the code must not run on unwatched.
        for pid in others():
            try:
                os.kill(int(pid), signal.SIGKILL)
            except ProcessLookupError:
                continue
        relay.pump(WATCH_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main()
