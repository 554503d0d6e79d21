"""vLLM: a server to each worker, whose weights are swapped in place.

A start takes minutes. `reload_weights` takes seconds, but keeps the config that the server
started with, so a model with another config (only a seed can have one) gets a new server.

vLLM would run a founder's chat template without limits. So the worker renders it, as for the other
evaluators, and the server gets tokens.
"""

import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import anyio
import httpx2

from acdc.concurrency import concurrently
from acdc.evaluators import vllm_guard
from acdc.evaluators.interface import Evaluator, Keep
from acdc.evaluators.local import model_errors, require_extra
from acdc.models import ModelError, Workers
from acdc.models.folders import explained
from acdc.models.workers import Worker
from backends import Prompt
from backends.vllm import find_vllm, run_vllm
from operators.tensors.checkpoint import read_json

logger = logging.getLogger(__name__)

_SERVED_NAME = "candidate"
_GUARD = "acdc_node_guard"
_GPU_SHARE = 0.8  # the rest is for merging
_REQUESTS_AT_ONCE = 128
_FAILED_SWAPS_IN_A_ROW = 2
_TIMEOUT_SECONDS = 1800
_TOP_K = 50  # as the other evaluators sample
_PLAIN_TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
_IRRELEVANT = {"transformers_version", "use_cache", "bos_token_id", "eos_token_id", "pad_token_id"}


class _ServerError(Exception):
    """A new server may do better."""


class VllmEvaluator(Evaluator):
    memory_factor = 0.5

    def __init__(self, workers: Workers, context: int) -> None:
        with model_errors():
            find_vllm()
        require_extra("transformers", "The vllm evaluator")
        if not workers.gpus:
            raise ModelError("The vllm evaluator needs --gpus, as in --gpus 0.")
        self._workers = workers
        self._context = context
        self._servers: dict[Worker, _Server] = {}
        self._failed_swaps = 0
        # vLLM sizes its cache from the GPU's free memory, which another start would upset.
        self._starting: defaultdict[str | None, anyio.Lock] = defaultdict(anyio.Lock)

    async def answer(self, model: Path, prompts: Sequence[Prompt], keep: Keep) -> None:
        if not prompts:
            return
        with explained():
            config = read_json(model / "config.json")
        config = {key: value for key, value in config.items() if key not in _IRRELEVANT}
        context = min(self._context, config.get("max_position_embeddings") or self._context)
        async with self._workers.borrow() as worker:
            unanswered = {}
            for index, tokens in enumerate(await worker.call(_encode, model, [*prompts], context)):
                if 0 < len(tokens) < context:
                    unanswered[index] = _request(prompts[index], tokens, context)
                else:
                    keep(index, "")
            server = self._servers.setdefault(worker, _Server())
            for _ in range(2):
                try:
                    await self._load(server, worker, model, config, context)
                    await server.answer(unanswered, keep)
                    return
                except _ServerError as error:
                    await server.stop()
                    cause = str(error)
        raise ModelError(
            f"vLLM failed twice ({cause}). If memory ran out, use fewer workers on each GPU."
        )

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await concurrently(_Server.stop, self._servers.values())

    async def _load(
        self, server: "_Server", worker: Worker, model: Path, config: dict[str, Any], context: int
    ) -> None:
        if server.model == model:
            return
        if server.config == config and self._failed_swaps < _FAILED_SWAPS_IN_A_ROW:
            if await server.swap(model):
                self._failed_swaps = 0
                return
            self._failed_swaps += 1
            if self._failed_swaps == _FAILED_SWAPS_IN_A_ROW:
                logger.warning("This vLLM cannot swap weights, so each model needs a new server.")
        arguments = [
            *("--max-model-len", str(context)),
            *("--gpu-memory-utilization", f"{_GPU_SHARE / self._workers.per_gpu:.3f}"),
        ]
        await server.stop()
        async with self._starting[worker.gpu]:
            await server.start(model, config, arguments, worker.environment)


class _Server:
    def __init__(self) -> None:
        self.model: Path | None = None
        self.config: dict[str, Any] | None = None
        self._client: httpx2.AsyncClient
        self._stack = AsyncExitStack()

    async def start(
        self, model: Path, config: dict[str, Any], arguments: list[str], environment: dict[str, str]
    ) -> None:
        modules = self._stack.enter_context(tempfile.TemporaryDirectory())
        shutil.copyfile(vllm_guard.__file__, Path(modules, f"{_GUARD}.py"))
        template = Path(modules, "plain.jinja")
        template.write_text(_PLAIN_TEMPLATE)  # noqa: ASYNC240
        arguments = [
            *arguments,
            *("--chat-template", str(template)),  # or it tries the model's own as it starts
            *("--served-model-name", _SERVED_NAME),
            *("--load-format", "safetensors"),
            *("--middleware", f"{_GUARD}.RequireKey"),
            "--no-enable-prefix-caching",  # it would outlive the weights that filled it
        ]
        environment = environment | {"VLLM_SERVER_DEV_MODE": "1", "PYTHONPATH": modules}
        with model_errors():
            server = await self._stack.enter_async_context(
                run_vllm(str(model), arguments=arguments, env=environment)
            )
        self._client = await self._stack.enter_async_context(
            httpx2.AsyncClient(
                base_url=server.url,
                headers={"Authorization": f"Bearer {server.key}"},
                timeout=_TIMEOUT_SECONDS,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
                trust_env=False,
            )
        )
        self.model, self.config = model, config

    async def stop(self) -> None:
        self.model = self.config = None
        with anyio.CancelScope(shield=True):
            await self._stack.aclose()

    async def swap(self, model: Path) -> bool:
        self.model = None  # until it is known which weights are in
        call = {"method": "reload_weights", "kwargs": {"weights_path": str(model)}}
        if (await self._post("/collective_rpc", call)).is_success:
            self.model = model
        return self.model is not None

    async def answer(self, unanswered: dict[int, dict[str, object]], keep: Keep) -> None:
        async def answer_one(index: int) -> None:
            keep(index, await self._ask(unanswered[index]))
            del unanswered[index]

        await concurrently(answer_one, list(unanswered), at_once=_REQUESTS_AT_ONCE)

    async def _ask(self, request: dict[str, object]) -> str:
        response = await self._post("/v1/completions", request)
        if not response.is_success:
            raise _ServerError(f"status {response.status_code}: {response.text!r:.200}")
        return str(response.json()["choices"][0]["text"])

    async def _post(self, route: str, body: object) -> httpx2.Response:
        try:
            return await self._client.post(route, json=body)
        except httpx2.TransportError as error:
            raise _ServerError(f"no answer: {type(error).__name__}") from None


def _encode(model: Path, prompts: list[Prompt], context: int) -> list[list[int]]:
    """In a worker."""
    import transformers

    from backends.local.chat import encode_chat
    from backends.local.weights import loading

    with model_errors():
        with loading(model):
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                model, local_files_only=True, trust_remote_code=False
            )
        return [encode_chat(model.name, tokenizer, prompt, context) for prompt in prompts]


def _request(prompt: Prompt, tokens: list[int], context: int) -> dict[str, object]:
    request: dict[str, object] = {
        "model": _SERVED_NAME,
        "prompt": tokens,
        "max_tokens": min(prompt.token_limit, context - len(tokens)),
        "temperature": prompt.temperature,
    }
    return request | {"seed": prompt.seed, "top_k": _TOP_K} if prompt.temperature else request
