"""From a SPEC to a running backend."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from backends.caller import Caller
from backends.endpoint import Endpoint, find_endpoint, is_local, server_url
from backends.errors import BackendError
from backends.interface import Backend, Model, Usage
from backends.ledger import Ledger
from backends.metered import MeteredBackend
from backends.prices import find_price
from backends.spec import Spec

if TYPE_CHECKING:
    from backends.api.anthropic import AnthropicDialect
    from backends.api.openai import OpenAIDialect

logger = logging.getLogger(__name__)

_CONCURRENCY = {"openai": 4, "anthropic": 4, "vllm": 16, "transformers": 8, "mlx": 4}


@asynccontextmanager
async def open_backend(spec: Spec, ledger: Ledger) -> AsyncIterator[Backend]:
    """Load or connect to the model. Raises `BackendError`; sends no call and spends nothing."""
    if not spec.is_llm:
        raise BackendError(f"{spec.kind} is not a language model. Name one, or use auto.")
    concurrency = spec.concurrency or _CONCURRENCY[spec.kind]
    url = server_url(spec)
    assert url
    endpoint = find_endpoint(spec, url)
    caller = await make_caller(spec, ledger, concurrency)
    async with _open_served(spec, endpoint) as model:
        yield MeteredBackend(spec, model, caller, concurrency, is_local=is_local(url))


async def make_caller(spec: Spec, ledger: Ledger, concurrency: int) -> Caller:
    """Find the price, refuse a cap that could not be kept, and tell the user what may be spent."""
    price = await anyio.to_thread.run_sync(find_price, spec, abandon_on_cancel=True)
    if price is None and ledger.max_cost is not None:
        raise BackendError(
            f"The price of {spec.label} is unknown, so --max-cost cannot be kept. Add "
            "?price=IN,OUT (US dollars for a million tokens; price=0 if it is free), "
            "or cap it with --max-calls."
        )
    caps = (
        [f"${ledger.max_cost:g} (${ledger.cost:.2f} spent)"] if ledger.max_cost is not None else []
    )
    if ledger.max_calls is not None:
        caps.append(f"{ledger.max_calls} calls ({ledger.calls} made)")
    if price is None:
        is_paid = bool(spec.key_env) or not is_local(server_url(spec) or "")
    else:
        is_paid = price(Usage(1000, 1000)) > 0
    what = "is paid" if price else "may be paid, at a price that is unknown"
    if is_paid and caps:
        logger.info("%s %s. Its cap is %s.", spec.label, what, " and ".join(caps))
    elif is_paid:
        logger.warning("%s %s, and has no cap. Set --max-cost or --max-calls.", spec.label, what)
    return Caller(spec.label, ledger, price, concurrency)


@asynccontextmanager
async def _open_served(spec: Spec, endpoint: Endpoint) -> AsyncIterator[Model]:
    dialect = await anyio.to_thread.run_sync(_dialect, spec, endpoint, abandon_on_cancel=True)
    from backends.api.negotiation import NegotiatedModel

    try:
        yield NegotiatedModel(spec.label, dialect)
    finally:
        with anyio.move_on_after(1, shield=True):
            await dialect.aclose()


def _dialect(spec: Spec, endpoint: Endpoint) -> "AnthropicDialect | OpenAIDialect":
    """Importing an SDK takes seconds, so this runs in a thread."""
    if spec.kind == "anthropic":
        from backends.api.anthropic import AnthropicDialect

        return AnthropicDialect(spec, endpoint)
    from backends.api.openai import OpenAIDialect

    return OpenAIDialect(spec, endpoint)
