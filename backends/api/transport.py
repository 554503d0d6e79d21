"""One HTTP exchange through either SDK, with its failures sorted by what to do about them."""

import email.utils
import json
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing
from typing import Annotated, Any, TypeVar

import anyio
import httpx2
import pydantic

from backends.endpoint import Endpoint
from backends.errors import BackendError, DeclinedError, RejectedError, TransientError
from backends.spec import Spec
from common.text import one_line

Body = TypeVar("Body", bound=pydantic.BaseModel)
TokenCount = Annotated[int, pydantic.Field(ge=0, le=10**8)]

# The SDKs insist on a key, and without one they would fetch the provider's from the environment.
NO_KEY = "none"
DEFAULT_TIMEOUT = 600.0
MAX_RESPONSE_BYTES = 16 * 2**20

_OUT_OF_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit|funds)|credit.balance|billing_(error|hard_limit|not_active)"
    r"|spend(ing)?.limit|api usage limits",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"(invalid|incorrect).{0,3}api.key|api.key.(not valid|invalid)", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model"
    r"|model\b.{0,100}(not found|not exist)",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content.(filter|policy|management)|invalid_prompt|usage polic|moderation|flagged", re.I
)
# A rate limit that this one request can never fit under.
_OVER_RATE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
_PLAIN_HEADERS = frozenset(
    {"host", "accept", "content-type", "content-length", "user-agent", "anthropic-version"}
)


class Transport:
    """Holds the HTTP client that an SDK sends through. The SDK closes it."""

    def __init__(
        self, spec: Spec, endpoint: Endpoint, sdk_key_env: str, key_header: tuple[str, str]
    ) -> None:
        """`key_header` is the name of the header that carries a key, and what precedes the key."""
        self.endpoint = endpoint
        self._spec = spec
        self._stands_for_provider = endpoint.is_provider or endpoint.key_env == sdk_key_env
        self._key_header = key_header
        self._seconds = spec.timeout or DEFAULT_TIMEOUT
        self.timeout = httpx2.Timeout(None, connect=min(10.0, self._seconds / 2))
        try:
            self.client = httpx2.AsyncClient(
                follow_redirects=False,  # a redirect would carry the key to a URL nobody named
                trust_env=not endpoint.is_local,  # a proxy cannot reach this machine's servers
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"request": [self._withhold_headers], "response": [_bound_size]},
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL):
            # The cause is left out: it may quote a proxy's password.
            raise BackendError(
                "The proxy or the certificates that the environment names cannot be used. Check "
                "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE. A SOCKS proxy needs the "
                "package socksio."
            ) from None

    async def exchange(
        self, request: Awaitable[Any], sdk_error: type[Exception], shape: type[Body]
    ) -> Body:
        """Run an SDK's raw-response call, and check the body, which the SDKs take on trust."""
        host = self.endpoint.host
        try:
            with anyio.fail_after(self._seconds):
                response: httpx2.Response = (await request).http_response
                await response.aread()
        except TimeoutError:
            raise TransientError(
                f"no answer from {host} in {self._seconds:g} s (the option timeout sets that)",
                maybe_billed=True,
                maybe_the_prompt=True,
            ) from None
        except (sdk_error, httpx2.HTTPError) as error:
            # The SDK's exception holds the server's words, and so perhaps the key.
            if isinstance(failed := getattr(error, "response", None), httpx2.Response):
                raise self._sort_response(failed) from None
            raise self._sort_connection(error.__cause__ or error) from None
        try:
            return shape.model_validate(json.loads(response.text))
        except (ValueError, RecursionError):
            raise TransientError(
                f"{host} sent something that is not this API's reply: {self._words(response)}",
                maybe_billed=True,
                maybe_the_prompt=True,
                unreachable=True,
            ) from None

    def _sort_connection(self, error: BaseException) -> TransientError:
        host = self.endpoint.host
        cause = self._quotable(str(error)) or type(error).__name__
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return TransientError(f"cannot connect to {host} ({cause})", unreachable=True)
        return TransientError(f"the connection to {host} broke ({cause})", maybe_billed=True)

    def _sort_response(self, response: httpx2.Response) -> Exception:
        status, details = response.status_code, response.text[:4000]
        said = f"{self.endpoint.host} said {status}: {self._words(response)}"
        if status < 500 and (status == 402 or _OUT_OF_QUOTA.search(details)):
            return BackendError(
                f"The account's credit or quota is used up ({said}). Top it up, or raise its limit."
            )
        if status == 413 or (status == 429 and _OVER_RATE_LIMIT.search(details)):
            return DeclinedError(f"{said}. A lower max_tokens option may help.")
        if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
            return TransientError(
                said,
                retry_after=_retry_after(response.headers),
                maybe_billed=status in (408, 504, 524),  # a gateway left; the model may not have
                maybe_the_prompt=status == 500,
            )
        if status != 401 and _FILTERED.search(details):
            return DeclinedError(said)
        if status == 404 or _NO_MODEL.search(details):
            return BackendError(
                f"The model {self._spec.model} was not found ({said}). Check its name, that your "
                "account may use it, and the URL's path."
            )
        if status in (401, 403) or _BAD_KEY.search(details):
            return BackendError(self._key_remedy(said))
        if status in (400, 422):
            return RejectedError(said, details)
        return BackendError(f"{said}. Check that the URL is the API's own address.")

    def _key_remedy(self, said: str) -> str:
        if variable := self.endpoint.key_env:
            return f"The key in {variable} was refused ({said}). Export a valid key there."
        return (
            f"The server wants a key ({said}). Export it in a variable, and name that with "
            "?key_env=NAME: no key goes to a URL unasked."
        )

    def _words(self, response: httpx2.Response) -> str:
        """The message in an error body, however the server has wrapped it."""
        try:
            body = json.loads(response.text)
        except (ValueError, RecursionError):
            body = response.text
        for wrapper in ("error", "message", "detail"):
            if isinstance(body, dict):
                body = body.get(wrapper, body)
        return self._quotable(str(body)) or "(nothing)"

    def _quotable(self, text: str) -> str:
        return self.endpoint.redact(one_line(text[:4000]))[:300].rstrip(".")

    async def _withhold_headers(self, request: httpx2.Request) -> None:
        """The SDKs add account names and custom headers from the environment, for the provider."""
        if self._stands_for_provider:
            return
        for name in set(request.headers) - _PLAIN_HEADERS:
            if not name.startswith("x-stainless-"):
                del request.headers[name]
        if self.endpoint.key:
            name, scheme = self._key_header
            request.headers[name] = scheme + self.endpoint.key


class _BoundedStream(httpx2.AsyncByteStream):
    """A body, counted once it is decompressed."""

    def __init__(self, response: httpx2.Response) -> None:
        self._source = httpx2.Response(200, headers=response.headers, stream=response.stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._source.aiter_bytes()) as chunks:
            async for chunk in chunks:
                if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                    raise httpx2.ReadError("the reply is too large")
                yield chunk

    async def aclose(self) -> None:
        await self._source.aclose()


async def _bound_size(response: httpx2.Response) -> None:
    response.stream = _BoundedStream(response)
    response.headers.pop("content-encoding", None)


def _retry_after(headers: httpx2.Headers) -> float:
    """Seconds, from `Retry-After` as a number or a date, or from OpenAI's milliseconds."""
    value = headers.get("retry-after", "0")
    try:
        seconds = float(headers.get("retry-after-ms", 0)) / 1000 or float(value)
    except ValueError:
        try:
            seconds = email.utils.parsedate_to_datetime(value).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0
