import errno
import os
import signal
import time
from collections import Counter
from pathlib import Path

import anyio
import psutil
import pytest

from acdc.models import ModelError, open_workers
from operators.tensors.errors import MergeError
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def place() -> tuple[int, str, str]:
    print("noise on standard output")
    return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"]


def meet(folder: Path, count: int) -> tuple[int, str, str]:
    """Returns only if `count` calls run at once."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < count:
        time.sleep(0.01)
    return place()


def fail(kind):
    raise {
        "merge": MergeError("not finite"),
        "memory": MemoryError(),
        "disk": OSError(errno.ENOSPC, "No space left", "weights"),
        "bug": KeyError("a bug"),
    }[kind]


def sleep(seconds):
    time.sleep(seconds)


def spin():
    while True:
        pass


def long_text(length):
    return "x" * length


def die():
    os.kill(os.getpid(), signal.SIGKILL)


async def gather(workers, calls, *call):
    results = []

    async def run():
        results.append(await workers.run(*call))

    with anyio.fail_after(120):
        async with anyio.create_task_group() as tasks:
            for _ in range(calls):
                tasks.start_soon(run)
    return results


async def test_calls_spread_over_the_workers_and_queue_for_them(tmp_path):
    async with open_workers(2) as workers:
        places = set(await gather(workers, 6, meet, tmp_path, 2))
    assert [place[1:] for place in places] == [("", "1")] * 2
    assert not any(psutil.pid_exists(pid) for pid, _, _ in places)


async def test_each_gpu_gets_its_share_of_workers_and_cores(tmp_path):
    async with open_workers(8, gpus=[0, 3], per_gpu=2) as workers:
        places = set(await gather(workers, 8, meet, tmp_path, 4))
    assert Counter(place[1:] for place in places) == {("0", "2"): 2, ("3", "2"): 2}


async def test_no_gpu_gets_a_second_call_while_another_is_idle():
    async def hold(task_status):
        async with workers.borrow() as worker:
            task_status.started(worker)
            await anyio.sleep_forever()

    async with open_workers(1, [0, 1], per_gpu=3) as workers, anyio.create_task_group() as tasks:
        assert (await tasks.start(hold)).gpu == "0"
        for _ in range(3):
            async with workers.borrow() as second:
                assert (second.gpu, second.device) == ("1", "cuda")
        tasks.cancel_scope.cancel()


async def test_a_limit_leaves_the_other_workers_unstarted():
    async with open_workers(4) as workers:
        workers.limit(1)
        assert len(set(await gather(workers, 4, place))) == 1


async def test_only_a_call_that_computes_is_seen_to_get_on(workers):
    pid, _, _ = await workers.run(place)
    assert workers.cpu_seconds == 0
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(workers.run, spin)
        before = sum(psutil.Process(pid).cpu_times()[:2])
        await until(lambda: workers.cpu_seconds > before)
        tasks.cancel_scope.cancel()
    assert workers.cpu_seconds == 0


async def test_cancelling_kills_the_process_and_the_next_call_gets_another(workers):
    pid, _, _ = await workers.run(place)
    with anyio.move_on_after(0.05):
        await workers.run(sleep, 1000)
    assert not psutil.pid_exists(pid)
    assert (await workers.run(place))[0] != pid


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ((fail, "merge"), MergeError, "not finite"),
        ((fail, "memory"), ModelError, "ran out of memory"),
        ((fail, "disk"), OSError, r"Errno 28\] No space left: 'weights'"),
        ((fail, "bug"), RuntimeError, "in fail"),
        ((die,), ModelError, "lack of memory"),
    ],
)
async def test_a_failure_reaches_the_caller_and_the_worker_goes_on(workers, call, error, text):
    with pytest.raises(error, match=text):
        await workers.run(*call)
    assert await workers.run(long_text, 3_000_000) == "x" * 3_000_000


@pytest.mark.parametrize("options", [(0,), (1, [0], 0), (1, [0, 0])])
async def test_senseless_options_are_refused(options):
    with pytest.raises(ModelError):
        async with open_workers(*options):
            pass
