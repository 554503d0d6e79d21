"""What is sent, and how it is changed for a server that rejects it."""

import threading

import pytest

from backends import BackendError, Message, Prompt
from tests.backends.calls import call_once, call_together, opened, prompt
from tests.support.scripted import Fail, Say, in_turn, scripted_server

pytestmark = pytest.mark.anyio

GRAMMAR = 'root ::= "yes"'
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}


def rejecting(field, message=None):
    """A server that refuses any request in which `field` appears."""
    fault = Fail(400, message or f"Unsupported parameter: {field}")
    return scripted_server(lambda request: fault if f"'{field}'" in str(request.body) else "ok")


async def test_the_specs_options_win_over_the_prompts(kind, ledger):
    request = prompt(temperature=0.2, max_tokens=50)
    with scripted_server(in_turn(Say("ok", model="m-2026-01"))) as server:
        reply = await call_once(server.spec(kind), ledger, request)
        await call_once(server.spec(kind, temperature=0, max_tokens=7), ledger, request)
    sent = [(request.body["temperature"], request.max_tokens) for request in server.requests]
    assert sent == [(0.2, 50), (0, 7)]
    assert reply.model == "m-2026-01"


async def test_a_conversation_arrives_whole(kind, ledger):
    turns = (Message("user", "a\ud800"), Message("assistant", "b"), Message("user", "c"))
    with scripted_server(in_turn("ok")) as server:
        await call_once(server.spec(kind), ledger, Prompt("s", turns))
    expected = [("system", "s"), ("user", "a?"), ("assistant", "b"), ("user", "c")]
    assert server.requests[0].messages == expected


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/"])
async def test_a_url_works_with_or_without_v1(kind, ledger, path):
    with scripted_server(in_turn("ok")) as server:
        reply = await call_once(f"{kind}:m@{server.url.removesuffix('/v1')}{path}", ledger)
    assert reply.text == "ok"


async def test_concurrency_is_reached_and_not_passed(kind, ledger):
    barrier = threading.Barrier(3)
    with scripted_server(lambda request: str(barrier.wait(60))) as server:
        async with opened(server.spec(kind, concurrency=3), ledger) as backend:
            await call_together(backend, [prompt()] * 9)
    assert (server.most_in_flight, len(server.requests)) == (3, 9)


async def test_openai_gets_its_own_parameters(ledger, as_provider):
    with scripted_server(in_turn("ok")) as server:
        as_provider("openai", server)
        await call_once("openai:m?reasoning=low", ledger, prompt(max_tokens=100, seed=-1))
    body = server.requests[0].body
    assert (body["max_completion_tokens"], body["reasoning_effort"]) == (100 + 4096, "low")
    assert "prompt_cache_breakpoint" in body["messages"][0]["content"][0]
    assert (body["service_tier"], body["seed"]) == ("default", 2**31 - 1)
    assert "max_tokens" not in body


async def test_an_older_openai_model_still_gets_a_cache_key(ledger, as_provider):
    with rejecting("prompt_cache_options") as server:
        as_provider("openai", server)
        await call_once("openai:m", ledger)
    assert server.requests[-1].body["prompt_cache_key"]
    assert server.requests[-1].body["messages"][0]["content"] == "Be brief."


async def test_anthropic_gets_its_own_parameters(ledger, as_provider):
    request = prompt(temperature=0.7, json_schema=SCHEMA, grammar=GRAMMAR)
    with scripted_server(in_turn(Say("ok", thinking="hmm"))) as server:
        as_provider("anthropic", server)
        reply = await call_once("anthropic:m?reasoning=xhigh", ledger, request)
    body = server.requests[0].body
    assert body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert (body["thinking"], body["output_config"]["effort"]) == ({"type": "adaptive"}, "xhigh")
    assert body["output_config"]["format"]["schema"]["additionalProperties"] is False
    assert not {"temperature", "grammar"} & body.keys()
    assert reply.text == "ok"


async def test_an_older_claude_gets_a_thinking_budget(ledger):
    with rejecting("adaptive", "adaptive thinking is not supported on this model") as server:
        await call_once(server.spec("anthropic", reasoning="low"), ledger)
    request = server.requests[-1]
    assert 1024 <= request.body["thinking"]["budget_tokens"] < request.max_tokens


async def test_each_server_gets_constraints_in_its_own_form(ledger):
    with scripted_server(in_turn("ok")) as server:
        await call_once(server.spec("openai"), ledger, prompt(grammar=GRAMMAR, json_schema=SCHEMA))
        await call_once(server.spec("vllm"), ledger, prompt(grammar=GRAMMAR))
        await call_once(server.spec("vllm"), ledger, prompt(json_schema=SCHEMA))
        await call_once(
            server.spec(grammar="off"), ledger, prompt(grammar=GRAMMAR, json_schema=SCHEMA)
        )
    common = {"model", "messages", "max_tokens"}
    added = [{k: v for k, v in r.body.items() if k not in common} for r in server.requests]
    schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}
    assert added == [
        {"grammar": GRAMMAR},
        {"structured_outputs": {"grammar": GRAMMAR}},
        {"response_format": schema},
        {},
    ]


@pytest.mark.parametrize(
    ("field", "message"),
    [("grammar", None), ("temperature", None), ("max_tokens", None), ("grammar", "Bad request")],
)
async def test_a_rejected_setting_is_changed_once_and_for_all(ledger, field, message):
    request = prompt(grammar=GRAMMAR, temperature=0.5, seed=1, max_tokens=99)
    with rejecting(field, message) as server:
        async with opened(server.spec(), ledger) as backend:
            replies = [await backend.complete(request) for _ in range(2)]
    assert [reply.text for reply in replies] == ["ok", "ok"]
    assert (len(server.requests), ledger.calls) == (3, 2)
    assert (server.requests[-1].max_tokens, server.requests[-1].body["seed"]) == (99, 1)


async def test_a_setting_that_the_user_chose_is_never_dropped(kind, ledger):
    with rejecting("temperature") as server, pytest.raises(BackendError, match="this temperature"):
        await call_once(server.spec(kind, temperature=0.5), ledger)


async def test_a_server_that_rejects_everything_is_reported(kind, ledger):
    with rejecting("model", "No") as server, pytest.raises(BackendError, match="every form"):
        await call_once(server.spec(kind), ledger, prompt(temperature=1))
    assert all(request.max_tokens for request in server.requests)


async def test_one_odd_prompt_changes_nothing_for_the_others(ledger):
    with rejecting("odd", "No") as server:
        async with opened(server.spec(), ledger) as backend:
            texts = ["fine", "odd", "fine"]
            replies = [await backend.complete(prompt(text, grammar=GRAMMAR)) for text in texts]
    assert [reply.finish for reply in replies] == ["stop", "refusal", "stop"]
    assert server.requests[-1].body["grammar"] == GRAMMAR


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: this model supports at most 600 completion tokens",
        "This model's maximum context length is 700 tokens; you requested 2048 output tokens",
    ],
)
async def test_a_token_limit_that_is_too_high_is_lowered(kind, ledger, message):
    with scripted_server(lambda r: Fail(400, message) if r.max_tokens > 600 else "ok") as server:
        assert (await call_once(server.spec(kind), ledger)).text == "ok"
    assert [request.max_tokens for request in server.requests] == [2048, 1024, 512]


async def test_a_model_that_thinks_unasked_is_given_room(kind, ledger):
    script = in_turn(Say("long", "length"), Say("", "length", thinking="hmm"), "ok")
    with scripted_server(script) as server:
        async with opened(server.spec(kind), ledger) as backend:
            for _ in range(3):
                await backend.complete(prompt(max_tokens=100))
    assert [request.max_tokens for request in server.requests] == [100, 100, 100 + 8192]
