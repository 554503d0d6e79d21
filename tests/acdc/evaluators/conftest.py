import pytest

from tests.support.checkpoints import make_family


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return make_family(tmp_path_factory.mktemp("tiny"), dtype="float32")


@pytest.fixture(scope="session")
def greedy():
    """A reply by transformers' own `generate`, one prompt at a time."""

    def reply(folder, prompt, max_tokens, system=""):
        from transformers import AutoModelForCausalLM, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(folder)
        chat = [{"role": "system", "content": system}] * bool(system)
        chat.append({"role": "user", "content": prompt})
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt"
        )
        model = AutoModelForCausalLM.from_pretrained(folder)
        tokens = model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[0]
        return tokenizer.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return reply
