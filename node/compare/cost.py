"""Money: the estimate before any is paid, and one cap shared out among a run's nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backends.interface import DEFAULT_MAX_TOKENS, THINKING_TOKENS
from backends.prices import estimate_cost
from common.errors import UserError
from node.compare.plan import Contender, Plan, Run
from node.compare.standing import Standing

# Guesses: code makes short tokens, and a reply is a candidate with some words about it.
_BYTES_PER_TOKEN = 3
_PARENT_TOKENS = 400
_REPLY_TOKENS = 600
_THINKING_SHARE = 0.25  # of the room that `reasoning` gives


@dataclass(frozen=True)
class CallCost:
    """US dollars for one call."""

    usual: float
    at_limit: float  # if the reply takes every token that it may


Prices = Mapping[Contender, CallCost | None]  # None where the price is unknown


def find_prices(plan: Plan) -> Prices:
    prices = {each: _call_cost(plan, each) for each in plan.distinct}
    for contender, price in prices.items():
        if price is None and plan.max_cost is not None:
            raise UserError(
                f"The price of {contender.name} is unknown, so --max-cost cannot be kept. Add "
                "?price=IN,OUT (US dollars for a million tokens; price=0 if it is free)."
            )
    return prices


def _call_cost(plan: Plan, contender: Contender) -> CallCost | None:
    spec = contender.spec
    if not spec.is_llm:
        return CallCost(0.0, 0.0)
    sent = plan.domain.prompt_bytes() // _BYTES_PER_TOKEN + _PARENT_TOKENS
    thinking = THINKING_TOKENS[spec.reasoning or "none"]
    limit = spec.max_tokens or DEFAULT_MAX_TOKENS + thinking
    reply = min(limit, _REPLY_TOKENS + round(_THINKING_SHARE * thinking))
    usual, at_limit = estimate_cost(spec, sent, reply), estimate_cost(spec, sent, limit)
    return None if usual is None or at_limit is None else CallCost(usual, at_limit)


def calls_left(plan: Plan, run: Run, standings: Sequence[Standing]) -> list[int]:
    return [
        max(0, plan.rounds * member.calls - standing.calls)
        for member, standing in zip(run.members, standings, strict=True)
    ]


def share_money(
    money: float, prices: Sequence[CallCost | None], calls: Sequence[int]
) -> list[float]:
    """Split `money` among nodes by what their remaining `calls` should cost.

    A node must have room for a whole reply to send even its last call, so that is counted too.
    """
    needs = [
        left * price.usual + price.at_limit if price and left else 0.0
        for price, left in zip(prices, calls, strict=True)
    ]
    return [max(0.0, money) * need / sum(needs) if need else 0.0 for need in needs]
