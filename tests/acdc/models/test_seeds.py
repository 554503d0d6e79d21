import json
import shutil

import pytest

from acdc.models import Family, ModelError, UnavailableError, open_workers, pin_family
from acdc.models.pinning import pin_seed
from operators.tensors.checkpoint import Checkpoint
from tests.acdc.models.hub_server import COMMIT, TOKEN, serve_hub
from tests.support.checkpoints import make_checkpoint, make_family

pytestmark = pytest.mark.anyio


def edit_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def pinned_bytes(family):
    return sum({file.id: file.size for seed in family.seeds for file in seed.files}.values())


async def test_a_founders_seeds_reach_a_peer_and_from_there_a_third(nodes, family, tiny):
    assert str(tiny.base.parent) not in family.model_dump_json()
    await nodes.start("founder")
    await nodes.start("peer", copies=[])
    assert nodes.bytes_sent == pinned_bytes(family)
    del nodes.blobs["founder"]

    third = await nodes.start("third", copies=[])
    assert [Checkpoint(third.folder(seed)).hash() for seed in family.ids] == list(family.ids)
    assert third.disk_used > pinned_bytes(family)


async def test_a_seed_that_nobody_has_names_the_remedy(nodes):
    with pytest.raises(UnavailableError, match=r"seed model general\. .* --seed-copy"):
        await nodes.start("alone", copies=[])


async def test_a_copy_is_checked_and_checked_again_when_it_changes(nodes, tiny, tmp_path):
    copies = [shutil.copytree(tiny.general, tmp_path / "copy"), tiny.specialist]
    await nodes.start("node", copies)
    weights = copies[0] / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\1")

    with pytest.raises(ModelError, match="copy does not hold the weights that the experiment pins"):
        await nodes.start("node", copies)
    with pytest.raises(UnavailableError):
        await nodes.start("node", copies=[])


@pytest.mark.parametrize(
    ("limits", "remedy"),
    [({"max_disk": 400_000}, "Raise --max-disk"), ({"max_memory": 10**8}, "Raise --max-memory")],
)
async def test_caps_are_checked_before_any_download(nodes, limits, remedy):
    await nodes.start("founder")
    with pytest.raises(ModelError, match=remedy):
        await nodes.start("peer", copies=[], limits=limits)
    assert nodes.bytes_sent == 0


async def test_free_space_is_checked_before_any_download(nodes, monkeypatch):
    await nodes.start("founder")
    usage = shutil.disk_usage("/")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(ModelError, match="which has 1 kB free"):
        await nodes.start("peer", copies=[])
    assert nodes.bytes_sent == 0


async def test_memory_limits_the_workers(nodes):
    async with open_workers(8) as workers:
        await nodes.start("node", workers=workers, limits={"max_memory": 1_100_000_000})
        assert workers.size == 2


async def test_a_gpu_that_is_not_there_is_named(nodes):
    async with open_workers(1, gpus=[99]) as workers:
        with pytest.raises(ModelError, match="cannot use GPU 99"):
            await nodes.start("node", workers=workers)


@pytest.mark.slow
async def test_nothing_that_runs_code_reaches_a_loadable_folder(nodes, tmp_path):
    seeds = make_family(tmp_path / "seeds", shards=2)
    unsafe = {
        "auto_map": {"AutoModelForCausalLM": "modeling.Model"},
        "model_file": "modeling.py",
        "_attn_implementation_internal": "someone/kernel",
        "text_config": {"attn_implementation": "someone/kernel"},
        "transformers_weights": "modeling.bin",
    }
    for name in ("config.json", "tokenizer_config.json", "generation_config.json"):
        edit_json(seeds.general / name, **unsafe)
    (seeds.general / "modeling.py").write_text("raise SystemExit")
    copies = [seeds.general, seeds.specialist]
    family = pin_family([str(copy) for copy in copies])
    store = await nodes.start("node", copies, family)
    child = await store.breed(*family.ids, seed=0)

    for folder in map(store.folder, [*family.ids, child.id]):
        assert {file.suffix for file in folder.iterdir()} == {".json", ".safetensors"}
        texts = "".join(file.read_text() for file in folder.glob("*config.json"))
        assert "modeling" not in texts
        assert "kernel" not in texts


def test_pinning_refuses_what_cannot_be_bred(tiny, tmp_path):
    def refusal(*sources):
        with pytest.raises(ModelError) as caught:
            pin_family([str(source) for source in sources])
        return str(caught.value)

    wide = make_checkpoint(tmp_path / "wide", hidden=128)
    assert "wide cannot be merged with" in refusal(tiny.general, wide)
    assert "two seed models or more" in refusal(tiny.general)
    assert "same weights" in refusal(tiny.general, tiny.general)
    assert "neither a folder nor a hub name" in refusal(tiny.general, tmp_path / "absent")
    assert "has no config.json" in refusal(tiny.general, tmp_path)

    other = shutil.copytree(tiny.specialist, tmp_path / "other")
    model = json.loads((other / "tokenizer.json").read_text())["model"]
    model["vocab"] = dict(zip(model["vocab"], reversed(model["vocab"].values()), strict=True))
    edit_json(other / "tokenizer.json", model=model)
    assert "gives 258 ids to other tokens" in refusal(tiny.general, other)
    for file in other.glob("tokenizer*"):
        file.unlink()
    assert "has no tokenizer" in refusal(other, tiny.general)
    edit_json(other / "config.json", quantization_config={"bits": 4})
    assert "is quantised" in refusal(tiny.general, other)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    make_family(tmp_path / "hub", shards=2)
    (tmp_path / "hub" / "general" / "pytorch_model.bin").write_text("never fetched")
    with serve_hub(tmp_path / "hub") as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "home" / "hub"))
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


def on_hub(hub, name):
    return pin_seed(str(hub.folder / name)).model_copy(
        update={"name": f"owner/{name}", "revision": COMMIT}
    )


async def test_hub_seeds_come_from_the_cache_a_copy_or_else_the_hub(nodes, hub, tmp_path):
    # The hub's client reads its settings on import, so these need a new process.
    async with open_workers(1) as workers:
        general = await workers.run(pin_seed, "owner/general@main")
        assert general == on_hub(hub, "general")
        assert "general/pytorch_model.bin" not in hub.downloads
        family = Family(seeds=(general, on_hub(hub, "specialist"), on_hub(hub, "base")))
        hub.downloads.clear()

        store = await nodes.start("node", [hub.folder / "base"], family, workers)

    assert {name.partition("/")[0] for name in hub.downloads} == {"specialist"}
    assert [Checkpoint(store.folder(seed)).hash() for seed in family.ids] == list(family.ids)
    assert 1 < store.disk_used / general.weight_bytes < 2
    weights = [file for seed in family.seeds for file in seed.files if file.holds_weights]
    assert not any(nodes.blobs["node"].path(file.id) for file in weights), "a licence may forbid it"


async def test_a_hub_that_differs_from_the_pins_is_refused(nodes, hub):
    family = Family(seeds=(on_hub(hub, "general"), on_hub(hub, "specialist")))
    config = hub.folder / "general" / "config.json"
    text = config.read_text()
    async with open_workers(1) as workers:
        config.write_text(text + " " * 1000)
        with pytest.raises(ModelError, match="larger on the hub"):
            await nodes.start("node", [], family, workers)
        assert hub.downloads == []
        config.write_text(text.replace("llama", "other"))
        with pytest.raises(ModelError, match="not the file that the experiment pins"):
            await nodes.start("node", [], family, workers)


async def test_a_gated_model_without_a_token_names_the_remedy(nodes, hub, monkeypatch):
    family = Family(seeds=(on_hub(hub, "general"), on_hub(hub, "specialist")))
    monkeypatch.delenv("HF_TOKEN")
    async with open_workers(1) as workers:
        with pytest.raises(ModelError, match="set HF_TOKEN"):
            await workers.run(pin_seed, "owner/general")
        with pytest.raises(ModelError, match="set HF_TOKEN"):
            await nodes.start("node", [], family, workers)
