"""Chat Completions and embeddings through OpenAI's SDK: OpenAI, vLLM, or any compatible server."""

import hashlib
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, Field, FiniteFloat

from backends.api.negotiation import Setting
from backends.api.transport import NO_KEY, TokenCount, Transport
from backends.endpoint import Endpoint
from backends.errors import DeclinedError, RejectedError
from backends.interface import Completion, Finish, Prompt, Usage
from backends.spec import Spec

_FINISHES: dict[str | None, Finish] = {"length": "length", "content_filter": "refusal"}


class _TokenDetails(BaseModel):
    cached_tokens: TokenCount | None = None
    cache_write_tokens: TokenCount | None = None
    reasoning_tokens: TokenCount | None = None


class _Usage(BaseModel):
    prompt_tokens: TokenCount | None = None
    completion_tokens: TokenCount | None = None
    total_tokens: TokenCount | None = None
    prompt_tokens_details: _TokenDetails | None = None
    completion_tokens_details: _TokenDetails | None = None

    def billed(self) -> Usage | None:
        tokens_in = self.prompt_tokens
        if not tokens_in or (self.completion_tokens is None and self.total_tokens is None):
            return None
        # Some providers bill thinking but leave it out of completion_tokens.
        tokens_out = max(self.completion_tokens or 0, (self.total_tokens or 0) - tokens_in)
        details = self.prompt_tokens_details or _TokenDetails()
        read = min(details.cached_tokens or 0, tokens_in)
        written = min(details.cache_write_tokens or 0, tokens_in - read)
        return Usage(tokens_in, tokens_out, read, written)


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Chat(BaseModel):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


class _Vector(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Embeddings(BaseModel):
    data: list[_Vector]
    usage: _Usage | None = None


class OpenAIDialect:
    def __init__(self, spec: Spec, endpoint: Endpoint) -> None:
        self._spec = spec
        self._model = spec.model or ""
        self._endpoint = endpoint
        self._transport = Transport(spec, endpoint, "OPENAI_API_KEY", ("authorization", "Bearer "))
        url = endpoint.url.rstrip("/").removesuffix("/chat/completions")
        self._client = openai.AsyncOpenAI(
            base_url=url if urlsplit(url).path else f"{url}/v1",
            api_key=endpoint.key or NO_KEY,
            max_retries=0,
            timeout=self._transport.timeout,
            http_client=self._transport.client,
        )
        # The SDK imports its resources at first use, which would stall the event loop.
        self._chat = self._client.chat.completions.with_raw_response
        self._embeddings = self._client.embeddings.with_raw_response

    async def aclose(self) -> None:
        await self._client.close()

    def settings(self, prompt: Prompt) -> dict[str, Setting]:
        spec = self._spec
        settings = self._constraints(prompt)
        if self._endpoint.is_provider:
            settings["prompt caching"] = Setting(_caching_forms(prompt), "prompt_cache")
            # A project can default to a faster tier, at a price above the listed one.
            settings["service_tier"] = Setting([{"service_tier": "default"}], "service_tier")
        if prompt.seed is not None:
            settings["seed"] = Setting([{"seed": prompt.seed}], "seed")
        if prompt.temperature is not None:
            settings["temperature"] = Setting(
                [{"temperature": prompt.temperature}], "temperature", spec.temperature is not None
            )
        if spec.reasoning:
            settings["reasoning"] = Setting(self._reasoning_forms(), "reasoning|template_kw", True)
        # OpenAI's newer models refuse the old name; many other servers ignore the new one.
        names = ["max_completion_tokens", "max_tokens"][:: 1 if self._endpoint.is_provider else -1]
        forms = [{name: prompt.token_limit} for name in names]
        settings["max_tokens"] = Setting(forms, "max_(completion_)?tokens", required=True)
        return settings

    def _constraints(self, prompt: Prompt) -> dict[str, Setting]:
        if prompt.grammar:
            form: dict[str, Any] = {"grammar": prompt.grammar}
            if self._spec.kind == "vllm":
                form = {"structured_outputs": form}
            return {"a grammar": Setting([form], "grammar|structured_outputs")}
        if prompt.json_schema:
            schema = {"name": "reply", "schema": prompt.json_schema}
            form = {"response_format": {"type": "json_schema", "json_schema": schema}}
            return {"a JSON schema": Setting([form], "response_format|schema|grammar")}
        return {}

    def _reasoning_forms(self) -> list[dict[str, Any]]:
        effort = {"reasoning_effort": self._spec.reasoning}
        if not (self._endpoint.is_local or self._spec.kind == "vllm"):
            return [effort]
        # Open models are switched through their chat template.
        switch = {"chat_template_kwargs": {"enable_thinking": self._spec.reasoning != "none"}}
        return [effort | switch, effort, switch]

    async def post(self, prompt: Prompt, parts: Sequence[Mapping[str, Any]]) -> Completion:
        body = dict(ChainMap(*map(dict, parts)))
        messages = body.pop("messages", prompt.chat())
        request = self._chat.create(model=self._model, messages=messages, extra_body=body)
        chat = await self._transport.exchange(request, openai.APIError, _Chat)
        choice = chat.choices[0] if chat.choices else _Choice(message=_Message())
        message, usage = choice.message, chat.usage or _Usage()
        content = message.content or message.refusal or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        thinking_tokens = (usage.completion_tokens_details or _TokenDetails()).reasoning_tokens
        return Completion(
            self._endpoint.redact_whole(text),
            self._endpoint.redact_whole(chat.model or ""),
            "refusal" if message.refusal else _FINISHES.get(choice.finish_reason, "stop"),
            usage.billed(),
            thought=bool(thinking_tokens or message.reasoning or message.reasoning_content),
        )

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        request = self._embeddings.create(
            model=self._model, input=list(texts), encoding_format="float"
        )
        try:
            reply = await self._transport.exchange(request, openai.APIError, _Embeddings)
        except RejectedError as rejection:
            raise DeclinedError(str(rejection)) from None
        vectors = [row.embedding for row in sorted(reply.data, key=lambda row: row.index)]
        return vectors, (reply.usage or _Usage()).billed()


def _caching_forms(prompt: Prompt) -> list[dict[str, Any]]:
    """Newer models charge for cache writes, so they are told to keep the system prompt alone."""
    routed = {"prompt_cache_key": hashlib.sha256(prompt.system.encode()).hexdigest()[:32]}
    messages: list[Any] = prompt.chat()
    if prompt.system:
        part = {"type": "text", "text": prompt.system}
        messages[0]["content"] = [part | {"prompt_cache_breakpoint": {"mode": "explicit"}}]
    return [routed | {"messages": messages, "prompt_cache_options": {"mode": "explicit"}}, routed]
