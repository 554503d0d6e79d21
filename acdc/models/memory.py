"""Whether a machine can run a family's models, told from the pins before any download."""

import logging

from acdc.models import jobs
from acdc.models.disk import readable
from acdc.models.errors import ModelError
from acdc.models.workers import Worker, Workers
from backends.local import memory

logger = logging.getLogger(__name__)

_LIBRARY_BYTES = 500 * 10**6  # torch and transformers, loaded
_MERGE_SHARE = 0.3  # of the weights: the embedding in float32, and its factors
_GPU_HEADROOM = 1.2


async def fit_workers(workers: Workers, weights: int, factor: float, cap: int | None) -> None:
    """Leave as many workers as memory allows, each scoring with `factor` bytes a stored byte."""
    for gpu in workers.gpus:
        await _check_gpu(gpu, int(weights * _GPU_HEADROOM) * workers.per_gpu)
    each = _LIBRARY_BYTES + int(weights * max(factor, _MERGE_SHARE))
    available = memory.available()
    allowed = available if cap is None else min(cap, available)
    if each > allowed:
        remedy = "Raise --max-memory" if each <= available else "Use --gpus or a larger machine"
        raise ModelError(
            f"These models need about {readable(each)} of memory, and there is "
            f"{readable(allowed)}. {remedy}. A scientist needs no model."
        )
    if allowed // each < workers.size:
        workers.limit(allowed // each)
        logger.info("Memory allows %d workers at once, of %s each", workers.size, readable(each))


async def _check_gpu(gpu: str, needed: int) -> None:
    probe = Worker(gpu, threads=1)
    try:
        free = await probe.call(jobs.gpu_memory)
    finally:
        await probe.stop()
    if free < needed:
        raise ModelError(
            f"These models need about {readable(needed)} on GPU {gpu}, which has "
            f"{readable(free)} free. Use a larger GPU, or fewer workers on each."
        )
