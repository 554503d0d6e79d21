"""ASGI middleware that runs inside vLLM's own environment, so it imports nothing of ours.

vLLM's key covers only its inference routes. The route that swaps weights can call any method of
the engine, and would otherwise be open to the machine's other users and to web pages.
"""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import Any


class RequireKey:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app
        self._expected = f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(
        self, scope: dict[str, Any], receive: object, send: Callable[[object], Awaitable[None]]
    ) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        if is_open or hmac.compare_digest(given, self._expected):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body", "body": b""})
