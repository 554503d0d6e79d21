import json
import shutil

import anyio
import pytest

from acdc.models import Model, ModelError, UnavailableError, open_workers, pin_family
from acdc.models.store import Obtained
from acdc.models.values import Blob
from acdc.models.workers import Worker
from operators.tensors.checkpoint import Checkpoint
from operators.tensors.errors import MergeError
from tests.operators.tensors import reference
from tests.support.checkpoints import make_family

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def weight_bytes(model):
    return sum(file.size for file in model.files)


def with_recipe(model, **changes):
    return model.model_copy(update={"recipe": model.recipe.model_copy(update=changes)})


async def line_of(store, family, length):
    """Each a child of the one before and a seed."""
    models = [await store.breed(*family.ids, seed=0)]
    for seed in range(1, length):
        models.append(await store.breed(models[-1].id, family.ids[0], seed))
    return models


@pytest.mark.parametrize("crossover", ["linear", "spherical"])
@pytest.mark.parametrize("mutation", ["singular", "gaussian", "none"])
async def test_a_peer_rebuilds_the_authors_bytes(nodes, tiny, family, crossover, mutation):
    copies = [tiny.general, tiny.specialist, tiny.base]
    author = await nodes.start("author", copies, crossover=crossover, mutation=mutation)
    peer = await nodes.start("peer", copies, crossover=crossover, mutation=mutation)
    model = await author.breed(*family.ids, seed=1)
    patch = model.recipe.patch

    obtained = await peer.obtain(Model.model_validate_json(model.model_dump_json()))

    assert obtained == Obtained("rebuilt", nodes.bytes_sent)
    assert nodes.bytes_sent == (patch.size if patch else 0) < weight_bytes(model) / 4
    assert nodes.blobs["peer"].path(model.files[0].id).parent == peer.folder(model.id)
    patch_path = patch and nodes.blobs["peer"].path(patch.id)
    recipe = model.recipe.model_dump()
    assert (
        reference.child_id(tiny.general, tiny.specialist, tiny.base, recipe, patch_path) == model.id
    )
    assert await peer.obtain(model) == Obtained("held", 0)


async def test_a_peer_without_the_parents_downloads_and_then_breeds(nodes, family):
    author, peer = await nodes.start("author"), await nodes.start("peer")
    _, model = await line_of(author, family, 2)

    assert await peer.obtain(model) == Obtained("downloaded", weight_bytes(model))
    assert nodes.bytes_sent == weight_bytes(model)
    assert Checkpoint(peer.folder(model.id)).hash() == model.id
    grandchild = await peer.breed(model.id, family.ids[1], seed=9)
    assert (await author.obtain(grandchild)).way == "rebuilt"


@pytest.mark.parametrize(("rank", "way"), [(4, "rebuilt"), (32, "downloaded")])
async def test_ancestors_are_rebuilt_only_if_that_moves_fewer_bytes(nodes, family, rank, way):
    author, peer = await nodes.start("author", rank=rank), await nodes.start("peer", rank=rank)
    *ancestors, model = await line_of(author, family, 3)
    await author.collect(keep=[model.id])

    obtained = await peer.obtain(model, {each.id: each for each in ancestors})

    assert obtained == Obtained(way, min(3 * model.recipe.patch.size, weight_bytes(model)))


async def test_ancestors_are_not_rebuilt_into_the_room_of_others(nodes, family):
    author = await nodes.start("author")
    peer = await nodes.start("peer", limits={"max_disk": author.disk_for(3)})
    parent, model = await line_of(author, family, 2)

    assert (await peer.obtain(model, {parent.id: parent}, room=2)).way == "downloaded"
    assert peer.room == 2


async def test_a_patch_larger_than_the_experiments_is_not_fetched(nodes, family):
    author, peer = await nodes.start("author", rank=256), await nodes.start("peer")
    model = await author.breed(*family.ids, seed=1)
    assert await peer.obtain(model) == Obtained("downloaded", weight_bytes(model))


async def test_a_collected_parent_is_rebuilt_from_the_patch_that_was_kept(nodes, family):
    store = await nodes.start("store")
    parent, child = await line_of(store, family, 2)
    await store.collect(keep=[child.id])
    assert parent.id not in store
    assert await store.obtain(parent) == Obtained("rebuilt", 0)


@pytest.mark.parametrize("fault", ["values", "nan", "header", "size", "absent", "rotted", "weight"])
async def test_a_bad_patch_or_recipe_falls_back_to_the_weights(nodes, family, tmp_path, fault):
    author, peer = await nodes.start("author"), await nodes.start("peer")
    model = await author.breed(*family.ids, seed=1)
    path = nodes.blobs["author"].path(model.recipe.patch.id)
    good = path.read_bytes()
    bad = {
        "values": good[:-4] + b"\0\0\x80\x3f",
        "nan": good[:-4] + b"\xff" * 4,
        "header": good.replace(b"I8", b"U8"),
        "size": good + b"\0",
    }
    if fault in bad:
        (tmp_path / "bad").write_bytes(bad[fault])
        model = with_recipe(model, patch=Blob.of(await nodes.blobs["author"].add(tmp_path / "bad")))
    elif fault == "absent":
        model = with_recipe(model, patch=None)
    elif fault == "rotted":
        path.write_bytes(bad["values"])
    else:
        model = with_recipe(model, crossover={"kind": "linear", "weight": 0.9})
        model = Model.model_validate(model.model_dump(warnings=False))

    assert await peer.obtain(model) == Obtained("downloaded", nodes.bytes_sent)
    assert Checkpoint(peer.folder(model.id)).hash() == model.id
    assert not [path for path in nodes.files("peer") if "patch" in path.name]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("id", "other weights"),
        ("junk", "experiment's shape"),
        ("huge", "wrong size"),
        ("gone", "no peer within reach"),
    ],
)
async def test_a_false_or_absent_model_leaves_nothing(nodes, family, tmp_path, fault, reason):
    author, peer = await nodes.start("author"), await nodes.start("peer")
    model = await author.breed(*family.ids, seed=1)
    before = nodes.files("peer")
    (tmp_path / "junk").write_bytes(bytes(weight_bytes(model)))
    file = {
        "id": model.files[0],
        "junk": Blob.of(await nodes.blobs["author"].add(tmp_path / "junk")),
        "huge": Blob(id="1" * 64, size=2**39),
        "gone": Blob(id="1" * 64, size=weight_bytes(model)),
    }[fault]

    with pytest.raises(UnavailableError, match=reason):
        await peer.obtain(model.model_copy(update={"id": "0" * 64, "files": (file,)}))
    assert peer.ids == set(family.ids)
    assert nodes.files("peer") == before


async def test_a_download_that_stops_halfway_resumes_after_a_restart(nodes, tmp_path):
    large = make_family(tmp_path / "large", hidden=256)
    options = {"copies": [large.general, large.specialist], "mutation": "gaussian"}
    family = pin_family([str(copy) for copy in options["copies"]])
    author = await nodes.start("author", family=family, **options)
    peer = await nodes.start("peer", family=family, **options)
    _, model = await line_of(author, family, 2)
    path = author.folder(model.id) / "model.safetensors"
    whole = path.read_bytes()
    path.write_bytes(whole[: 2**20].ljust(len(whole), b"\0"))
    with pytest.raises(UnavailableError):
        await peer.obtain(model)
    assert peer.bytes_arriving == 2**20

    path.write_bytes(whole)
    await peer.collect(keep=[model.id])
    peer = await nodes.start("peer", family=family, **options)
    assert await peer.obtain(model) == Obtained("downloaded", len(whole) - 2**20)
    assert nodes.bytes_sent == len(whole)


async def test_overlapping_requests_fetch_once_and_collecting_spares_their_parents(nodes, family):
    author, peer = await nodes.start("author"), await nodes.start("peer")
    parent, model = await line_of(author, family, 2)
    await peer.obtain(parent)

    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(peer.obtain, model)
        await anyio.wait_all_tasks_blocked()
        await peer.collect(keep=[model.id])

    assert model.id in peer
    assert nodes.bytes_sent == 2 * model.recipe.patch.size


async def test_a_restart_finds_what_is_whole_and_drops_what_is_not(nodes, family):
    store = await nodes.start("store")
    first, second = await line_of(store, family, 2)
    (store.folder(second.id) / "model.safetensors").write_bytes(b"cut short")
    del nodes.blobs["store"]

    store = await nodes.start("store", copies=[])

    assert store.ids == {*family.ids, first.id}
    assert nodes.blobs["store"].path(first.files[0].id)
    assert await store.breed(*family.ids, seed=0) == first
    assert await store.breed(first.id, family.ids[0], seed=1) == second


async def test_a_copy_of_a_parent_is_no_child(nodes, family):
    store = await nodes.start("store", mutation="none", crossover_sigma=0)
    with pytest.raises(MergeError, match="copy of a parent"):
        await store.breed(family.ids[0], family.ids[0], seed=0)


async def test_the_disk_cap_holds_and_collecting_makes_room(nodes, family):
    store = await nodes.start("store", limits={"max_disk": 1_000_000})
    models = await line_of(store, family, store.room)
    assert len(models) == 4
    with pytest.raises(ModelError, match=r"1\.0 MB allowed are in use\. Raise --max-disk"):
        await store.breed(*family.ids, seed=99)
    on_disk = sum(path.stat().st_size for path in nodes.files("store") if not path.is_symlink())
    assert store.disk_used == on_disk <= 1_000_000

    ids = [model.id for model in models]
    await store.collect(keep=ids[:1], spare=ids[1:], room=2)
    assert store.ids == {*family.ids, *ids[:2]}
    assert store.room == 2
    assert nodes.blobs["store"].path(models[3].files[0].id) is None
    await store.collect(keep=[])
    assert nodes.files("store", "models") == []


async def test_children_in_the_making_count_against_the_cap(nodes, family):
    store = await nodes.start("store", limits={"max_disk": 500_000})
    outcomes = []

    async def breed(seed):
        try:
            outcomes.append(type(await store.breed(*family.ids, seed)))
        except ModelError:
            outcomes.append(ModelError)

    async with anyio.create_task_group() as tasks:
        for seed in range(4):
            tasks.start_soon(breed, seed)
    assert outcomes == [ModelError, ModelError, Model, Model]


async def test_an_export_stands_alone(nodes, family, tmp_path):
    store = await nodes.start("store")
    model = await store.breed(*family.ids, seed=1)
    for model_id in (model.id, model.id, family.ids[1]):
        await store.export(model_id, tmp_path / "out" / model_id)
    with pytest.raises(ModelError, match="not empty"):
        await store.export(family.ids[0], tmp_path / "out" / model.id)
    shutil.rmtree(tmp_path / "store")

    assert {path.name for path in (tmp_path / "out").iterdir()} == {model.id, family.ids[1]}
    for folder in (tmp_path / "out").iterdir():
        assert Checkpoint(folder).hash() == folder.name
        assert "chat_template" in json.loads((folder / "tokenizer_config.json").read_text())
    recipe = json.loads((tmp_path / "out" / model.id / "recipe.json").read_text())
    assert recipe["parents"] == list(family.ids)


async def test_a_worker_with_more_threads_rebuilds_the_same_model(nodes, family, monkeypatch):
    model = await (await nodes.start("author")).breed(*family.ids, seed=1)
    monkeypatch.setattr("acdc.models.workers.Worker", lambda gpu, threads: Worker(gpu, threads=3))
    async with open_workers(1) as workers:
        peer = await nodes.start("peer", workers=workers)
        assert (await peer.obtain(model)).way == "rebuilt"
