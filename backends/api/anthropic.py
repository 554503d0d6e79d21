"""The Messages API through Anthropic's SDK: Anthropic, or any compatible server."""

from collections.abc import Mapping, Sequence
from typing import Any

import anthropic
from pydantic import BaseModel

from backends.api.negotiation import Setting
from backends.api.transport import NO_KEY, TokenCount, Transport
from backends.endpoint import Endpoint
from backends.interface import THINKING_TOKENS, Completion, Finish, Prompt, Usage
from backends.spec import Spec

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_SMALLEST_THINKING_BUDGET = 1024


class _Usage(BaseModel):
    input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None
    cache_read_input_tokens: TokenCount | None = None
    cache_creation_input_tokens: TokenCount | None = None

    def billed(self) -> Usage | None:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        tokens_in = (self.input_tokens or 0) + read + written
        if not tokens_in or self.output_tokens is None:
            return None
        return Usage(tokens_in, self.output_tokens, read, written)


class _Block(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: list[_Block]
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicDialect:
    def __init__(self, spec: Spec, endpoint: Endpoint) -> None:
        self._spec = spec
        self._endpoint = endpoint
        self._transport = Transport(spec, endpoint, "ANTHROPIC_API_KEY", ("x-api-key", ""))
        self._client = anthropic.AsyncAnthropic(
            # The SDK adds /v1 itself, but people give the URL that they use for OpenAI's.
            base_url=endpoint.url.rstrip("/").removesuffix("/messages").removesuffix("/v1"),
            api_key=endpoint.key or NO_KEY,
            max_retries=0,
            timeout=self._transport.timeout,
            http_client=self._transport.client,
            open_telemetry=False,
        )
        self._messages = self._client.messages.with_raw_response

    async def aclose(self) -> None:
        await self._client.close()

    def settings(self, prompt: Prompt) -> dict[str, Setting]:
        spec = self._spec
        settings = {}
        if prompt.json_schema:
            forms = _schema_forms(prompt.json_schema)
            settings["a JSON schema"] = Setting(forms, "format|schema|grammar")
        # Anthropic has retired temperature, so it gets one only when the user insists.
        insisted = spec.temperature is not None
        if prompt.temperature is not None and (insisted or not self._endpoint.is_provider):
            forms = [{"temperature": prompt.temperature}]
            settings["temperature"] = Setting(forms, "temperature", insisted)
        if spec.reasoning:
            forms = _thinking_forms(spec.reasoning, prompt.token_limit)
            settings["reasoning"] = Setting(forms, "thinking|effort", required=True)
        if prompt.system:
            block = {"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}
            forms = [{"system": [block]}, {"system": prompt.system}]
            settings["system prompt"] = Setting(forms, "cache_control|system", required=True)
        settings["max_tokens"] = Setting([{"max_tokens": prompt.token_limit}], "max_tokens", True)
        return settings

    async def post(self, prompt: Prompt, parts: Sequence[Mapping[str, Any]]) -> Completion:
        body: dict[str, Any] = {}
        for part in parts:
            for name, value in part.items():
                body[name] = body[name] | value if name in body else value
        max_tokens = body.pop("max_tokens")
        # The API refuses an empty turn, which a model's own empty reply would make.
        messages: list[Any] = [
            {"role": turn.role, "content": turn.text if turn.text.strip() else "(empty)"}
            for turn in prompt.messages
        ]
        request = self._messages.create(
            model=self._spec.model or "", messages=messages, max_tokens=max_tokens, extra_body=body
        )
        message = await self._transport.exchange(request, anthropic.APIError, _Message)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Completion(
            self._endpoint.redact_whole(text),
            self._endpoint.redact_whole(message.model or ""),
            _FINISHES.get(message.stop_reason, "stop"),
            (message.usage or _Usage()).billed(),
            thought=any(block.type.endswith("thinking") for block in message.content),
        )


def _schema_forms(schema: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        schema = anthropic.transform_schema(schema)
    except (ValueError, AssertionError):  # the SDK cannot express it, so neither can the API
        return []
    return [{"output_config": {"format": {"type": "json_schema", "schema": schema}}}]


def _thinking_forms(reasoning: str, token_limit: int) -> list[dict[str, Any]]:
    """Newer models take an effort, older ones a budget of tokens."""
    if reasoning == "none":
        return [{"thinking": {"type": "disabled"}}]
    effort = "low" if reasoning == "minimal" else reasoning
    budget = max(_SMALLEST_THINKING_BUDGET, min(THINKING_TOKENS[reasoning], token_limit * 3 // 4))
    return [
        {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}},
        {"thinking": {"type": "enabled", "budget_tokens": budget}},
    ]
