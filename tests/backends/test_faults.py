import email.utils
import gzip
import threading
import time

import anyio
import httpx2
import pytest
import trio.testing

from backends import BackendError, Spec, caller
from backends.api import transport
from backends.endpoint import Endpoint
from backends.errors import TransientError
from backends.interface import Usage
from backends.opening import check_backend
from tests.backends.calls import call_once, call_together, cancel_when, opened, prompt
from tests.support.scripted import HANG, Drop, Fail, Say, in_turn, scripted_server
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

PASSING = {
    "rate limit": Fail(429, "Rate limit reached", "rate_limit_exceeded"),
    "server error": Fail(500),
    "bad gateway": Fail(502, body=b"<html>Bad gateway</html>"),
    "loading": Fail(503, "Loading model"),
    "overload": Fail(529, "Overloaded", "overloaded_error"),
    "dropped connection": Drop(),
    "login page": Fail(200, body=b"<html>Sign in to the Wi-Fi</html>"),
    "wrong shape": Fail(200, body=b'{"choices": 5, "content": 5}'),
    "deep nesting": Fail(200, body=b"[" * 100_000),
    "not UTF-8": Fail(200, body=b"\xff\xfe"),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
async def test_a_passing_fault_is_retried_as_the_same_call(kind, ledger, caplog, fault):
    with scripted_server(in_turn(fault, fault, fault, "ok")) as server:
        reply = await call_once(server.spec(kind), ledger)
    assert (reply.text, ledger.calls, len(server.requests)) == ("ok", 1, 4)
    assert caplog.text.count("Trying again") == 1


async def test_a_stalled_request_times_out_and_is_retried(kind, ledger, caplog):
    with scripted_server(in_turn(HANG, "ok")) as server:
        reply = await call_once(server.spec(kind, timeout=1), ledger)
    assert reply.text == "ok"
    assert "Trying again" in caplog.text


async def test_an_endless_reply_is_cut_and_retried(kind, ledger, monkeypatch):
    monkeypatch.setattr(transport, "MAX_RESPONSE_BYTES", 1000)
    with scripted_server(in_turn("x" * 2000, "ok")) as server:
        assert (await call_once(server.spec(kind), ledger)).text == "ok"


async def test_a_compressed_reply_is_read_and_bounded_by_its_full_size(ledger, monkeypatch):
    def compressed(text):
        body = b'{"choices": [{"message": {"content": "%s"}}]}' % text
        return Fail(200, headers={"content-encoding": "gzip"}, body=gzip.compress(body))

    monkeypatch.setattr(transport, "MAX_RESPONSE_BYTES", 1000)
    with scripted_server(in_turn(compressed(b"x" * 2000), compressed(b"ok"))) as server:
        assert (await call_once(server.spec(), ledger)).text == "ok"


@pytest.mark.parametrize("proxy", ["gopher://ann:hidden@127.0.0.1:9", "http://127.0.0.1:port"])
async def test_an_unusable_proxy_is_explained(kind, ledger, monkeypatch, proxy):
    monkeypatch.setattr(Endpoint, "is_local", False)
    monkeypatch.setenv("https_proxy", proxy)
    with scripted_server(in_turn("ok")) as server, pytest.raises(BackendError) as caught:
        async with opened(server.spec(kind), ledger):
            pass
    assert "HTTPS_PROXY" in str(caught.value)
    assert "hidden" not in str(caught.value)


async def test_retry_after_holds_back_every_call(kind, ledger, caplog):
    arrivals = []

    def script(request):
        arrivals.append(time.monotonic())
        return "ok" if request.number else Fail(429, headers={"retry-after": 1})

    with scripted_server(script) as server:
        async with opened(server.spec(kind), ledger) as backend, anyio.create_task_group() as group:
            group.start_soon(backend.complete, prompt())
            await until(lambda: "Trying again" in caplog.text)
            await backend.complete(prompt())
    assert min(arrivals[1:]) - arrivals[0] >= 0.99


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": email.utils.formatdate(1090, usegmt=True)}, 90),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "nan"}, 0),
        ({"retry-after": "-5"}, 0),
    ],
)
def test_retry_after_in_every_form(monkeypatch, headers, seconds):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert transport._retry_after(httpx2.Headers(headers)) == seconds


def test_a_night_long_outage_is_waited_out_gently(ledger):
    attempts = []

    async def attempt():
        attempts.append(trio.current_time())
        if trio.current_time() < 8 * 3600:
            raise TransientError("overloaded")
        return "ok", Usage()

    call = caller.Caller("model", ledger, None, 1, is_paid=True).call
    outcome = trio.run(call, attempt, Usage(), clock=trio.testing.MockClock(autojump_threshold=0))
    assert (outcome.value, ledger.calls) == ("ok", 1)
    assert len(attempts) < 1000
    assert attempts[-1] - attempts[-2] <= caller.LONGEST_DELAY


FATAL = [
    (Fail(401, "Incorrect API key provided"), "key_env"),
    (Fail(403, "Forbidden"), "key_env"),
    (Fail(400, "API key not valid. Please pass a valid API key."), "key_env"),
    (Fail(404, "model: scripted", "not_found_error"), "Check its name"),
    (Fail(400, "The model `scripted` does not exist"), "Check its name"),
    (Fail(429, "You exceeded your current quota", "insufficient_quota"), "Top it up"),
    (Fail(400, "Your credit balance is too low"), "Top it up"),
    (Fail(400, "You have reached your specified API usage limits"), "Top it up"),
    (Fail(402), "Top it up"),
    (Fail(405), "API's own address"),
]


@pytest.mark.parametrize(("fault", "remedy"), FATAL)
async def test_what_only_the_user_can_mend_stops_at_once(kind, ledger, fault, remedy):
    with scripted_server(in_turn(fault, "ok")) as server:
        async with opened(server.spec(kind, price=5), ledger) as backend:
            for _ in range(2):
                with pytest.raises(BackendError, match=remedy):
                    await backend.complete(prompt())
    assert (len(server.requests), ledger.calls, ledger.cost) == (1, 0, 0)


async def test_a_bad_key_leaves_none_of_the_calls_in_flight_counted(ledger, monkeypatch):
    monkeypatch.setattr(caller, "_SECONDS_FOR_OTHERS_TO_END", 60)
    barrier = threading.Barrier(4)
    with scripted_server(lambda _: Fail(401, delay=0.05 * barrier.wait(60))) as server:
        async with opened(server.spec(price=5), ledger) as backend:
            with pytest.raises(ExceptionGroup):
                await call_together(backend, [prompt()] * 6)
    assert (len(server.requests), ledger.calls, ledger.cost) == (4, 0, 0)


async def test_a_call_that_may_have_been_billed_stays_counted_when_the_key_fails(ledger):
    with scripted_server(in_turn(Drop(), Fail(401))) as server, pytest.raises(BackendError):
        await call_once(server.spec(), ledger)
    assert ledger.calls == 1


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        Fail(400, "Too long", "context_length_exceeded"),
        Fail(400, "The prompt was filtered", "content_filter"),
        Fail(403, "Your input was flagged by moderation"),
        Fail(413),
        Say(finish="refusal"),
    ],
)
async def test_a_prompt_that_is_refused_ends_only_that_call(kind, ledger, fault):
    with scripted_server(in_turn(fault, "ok")) as server:
        async with opened(server.spec(kind), ledger) as backend:
            first, second = [await backend.complete(prompt()) for _ in range(2)]
    assert (first.finish, second.text, ledger.calls) == ("refusal", "ok", 2)


async def test_a_prompt_that_always_crashes_the_server_is_given_up(ledger):
    with scripted_server(lambda request: Fail(500) if request.text == "bad" else "ok") as server:
        async with opened(server.spec(concurrency=1), ledger) as backend:
            replies = await call_together(backend, [prompt("bad"), prompt("good")])
    assert [reply.text for reply in replies] == ["", "ok"]


async def test_a_server_that_never_answered_is_reported(kind, ledger, monkeypatch, port):
    monkeypatch.setattr(caller, "PATIENCE_AT_START", 0.05)
    with pytest.raises(BackendError, match=r"cannot connect.*that the server runs"):
        await call_once(f"{kind}:m@http://127.0.0.1:{port}?price=5", ledger)
    assert ledger.cost == 0


async def test_a_server_that_went_away_is_waited_for(kind, ledger, monkeypatch, caplog, port):
    monkeypatch.setattr(caller, "PATIENCE_AT_START", 0)
    caplog.set_level("DEBUG", caller.logger.name)
    async with opened(f"{kind}:m@http://127.0.0.1:{port}", ledger) as backend:
        with scripted_server(in_turn("ok"), port):
            await backend.complete(prompt())
        async with anyio.create_task_group() as group:
            group.start_soon(backend.complete, prompt())
            await until(lambda: "cannot connect" in caplog.text)
            with scripted_server(in_turn("ok"), port) as returned:
                await until(lambda: ledger.output_tokens == 2)
    assert (len(returned.requests), ledger.calls) == (1, 2)


async def test_cancelling_ends_a_long_wait_and_costs_nothing(kind, ledger, caplog):
    with scripted_server(in_turn(Fail(429, headers={"retry-after": 3000}))) as server:
        async with opened(server.spec(kind, price=5), ledger) as backend:
            await cancel_when(lambda: "Trying again in 3001 s" in caplog.text, backend)
    assert (ledger.calls, ledger.cost) == (0, 0)


async def test_a_servers_words_cannot_steer_the_terminal(ledger):
    script = in_turn(Fail(401, "\x1b[2Jno\n" + "x" * 9000))
    with scripted_server(script) as server, pytest.raises(BackendError) as caught:
        await call_once(server.spec(), ledger)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 600


async def test_the_check_makes_one_tiny_call(kind):
    with scripted_server(in_turn(Say("OK", model="m-2026"), Fail(401), Fail(503))) as server:
        spec = Spec.parse(server.spec(kind, price="1,2", reasoning="high"))
        found = await check_backend(spec)
        for remedy in ("key_env", "try later"):
            with pytest.raises(BackendError, match=remedy):
                await check_backend(spec)
    assert "as m-2026" in found
    assert "$0.0030" in found
    assert [request.max_tokens for request in server.requests] == [16] * 3
