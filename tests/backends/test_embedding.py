import numpy as np
import pytest

from backends import BackendError, BudgetError, Ledger, Spec, open_embedder
from tests.support.requirements import require_module
from tests.support.scripted import Fail, Say, in_turn, scripted_server

pytestmark = pytest.mark.anyio

TEXTS = ["Add two whole numbers.", "Add three whole numbers.", "Name the capital of Peru.", ""]


async def assert_embeds(embedder):
    vectors = await embedder.embed(TEXTS * 10)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(np.ones(40), abs=1e-5)
    assert vectors[0] @ vectors[1] > 0.7 > 0.3 > vectors[0] @ vectors[2]
    beside_a_long_one = await embedder.embed([TEXTS[0], "word \ud800 " * 5000])
    assert beside_a_long_one[0] == pytest.approx(vectors[36], abs=1e-4)
    assert (await embedder.embed([])).shape == (0, vectors.shape[1])


@pytest.mark.slow
async def test_a_local_sentence_model_is_free(database):
    require_module("torch")
    async with open_embedder(Spec.parse("auto"), Ledger(database, max_calls=0)) as embedder:
        assert embedder.label == "transformers:sentence-transformers/all-MiniLM-L6-v2"
        await assert_embeds(embedder)


async def test_an_api_is_retried_charged_and_capped(database):
    ledger = Ledger(database, max_calls=3)
    with scripted_server(in_turn(Fail(503), Say(input_tokens=100))) as server:
        async with open_embedder(Spec.parse(server.spec(price=1000)), ledger) as embedder:
            await assert_embeds(embedder)
            with pytest.raises(BudgetError):
                await embedder.embed(TEXTS)
    assert (ledger.input_tokens, ledger.cost) == (300, pytest.approx(0.3))


async def test_a_text_that_is_too_long_is_shortened(ledger):
    def script(request):
        return Fail(400, "input is too long") if len(request.body["input"][0]) > 600 else Say()

    with scripted_server(script) as server:
        async with open_embedder(Spec.parse(server.spec()), ledger) as embedder:
            assert (await embedder.embed(["word " * 400])).shape == (1, 256)


@pytest.mark.parametrize("fault", [Fail(200, body=b'{"data": []}'), Fail(400), Fail(501)])
async def test_a_server_without_embeddings_is_reported(ledger, fault):
    with scripted_server(in_turn(fault)) as server:
        async with open_embedder(Spec.parse(server.spec()), ledger) as embedder:
            with pytest.raises(BackendError, match="Check that"):
                await embedder.embed(TEXTS)


@pytest.mark.parametrize("text", ["anthropic:m", "genetic", "mlx:m", "vllm:m"])
async def test_other_kinds_are_refused(ledger, text):
    with pytest.raises(BackendError, match="cannot be an embedder"):
        async with open_embedder(Spec.parse(text), ledger):
            pass
