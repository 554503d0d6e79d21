import errno
import random
import sqlite3
from contextlib import AsyncExitStack, closing
from pathlib import Path

import anyio
import pytest

from gossip import BlobError, BlobRef
from gossip.adapter.relay import MAX_CIRCUITS_OF_A_PEER
from gossip.adapter.settings import Timing
from gossip.blobs import CHUNK_BYTES, LocalBlobs, Offer, blob_ref
from gossip.errors import UnreachableError
from tests.gossip.process import node_process
from tests.gossip.support import node
from tests.support.requirements import require
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def random_file(path, size=3 * CHUNK_BYTES + 5):
    path.write_bytes(random.Random(size).randbytes(size))
    return path


@pytest.fixture
def served(monkeypatch):
    """The numbers of the chunks that holders in this process have read."""
    numbers, read = [], Offer.read

    async def counting(offer, index):
        numbers.append(index)
        return await read(offer, index)

    monkeypatch.setattr(Offer, "read", counting)
    return numbers


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
async def test_a_fetched_blob_is_exact_and_is_offered_in_turn(tmp_path, size):
    source = random_file(tmp_path / "source", size)
    async with node() as second, node(second, listen=()) as third:
        async with node(listen=()) as first:
            await first.network.connect(second.address)
            ref = await first.network.blobs.add(source)
            await second.network.blobs.fetch(ref, tmp_path / "second")
        await until(lambda: third.network.peers)
        await third.network.blobs.fetch(ref, tmp_path / "new" / "third", [first.id, "nonsense"])
        assert third.network.blobs.path(ref.id).read_bytes() == source.read_bytes()
    assert ref == blob_ref(source)
    assert not list(tmp_path.rglob("*.part"))


async def test_local_blobs_outlast_a_restart_but_not_their_files(tmp_path):
    database, source = sqlite3.connect(":memory:"), random_file(tmp_path / "source")
    ref = await LocalBlobs(database).add(source)
    blobs = LocalBlobs(database)
    await blobs.fetch(ref, source)
    await blobs.fetch(ref, tmp_path / "copy")
    (tmp_path / "copy").unlink()
    assert blobs.path(ref.id) == source
    blobs.remove(ref.id)
    with pytest.raises(BlobError):
        await blobs.fetch(ref, tmp_path / "copy")


async def test_a_folder_keeps_its_blobs_when_it_is_moved(tmp_path):
    (tmp_path / "old" / "models").mkdir(parents=True)
    (tmp_path / "link").symlink_to("old")
    with closing(sqlite3.connect(tmp_path / "link" / "database")) as database:
        inside = await LocalBlobs(database).add(random_file(tmp_path / "link/models/a", 10))
        outside = await LocalBlobs(database).add(random_file(tmp_path / "b", 20))
    (tmp_path / "old").rename(tmp_path / "new")
    with closing(sqlite3.connect(tmp_path / "new" / "database")) as database:
        reader = LocalBlobs(sqlite3.connect(""))
        reader.include(database)
        for blobs in (LocalBlobs(database), reader):
            assert blobs.path(inside.id) == tmp_path / "new/models/a"
            assert blobs.path(outside.id) == tmp_path / "b"


@pytest.mark.parametrize(
    "damage",
    [
        "manifest = x'00'",
        "size = -1",
        "size = 'x'",
        "path = zeroblob(3)",
        "path = CAST(hex(zeroblob(5000)) AS BLOB)",
        "path = CAST('//.' || CAST(path AS TEXT) AS BLOB)",
    ],
)
async def test_a_damaged_folder_only_lacks_its_blobs(tmp_path, damage):
    theirs, source = sqlite3.connect(":memory:"), random_file(tmp_path / "source", 10)
    ref = await LocalBlobs(theirs).add(source)
    source.write_bytes(bytes(10))
    theirs.execute(f"UPDATE blobs SET {damage}")
    reader = LocalBlobs(sqlite3.connect(":memory:"))
    reader.include(theirs)
    with pytest.raises(BlobError):
        await reader.fetch(ref, tmp_path / "copy")


async def test_a_blob_stays_on_offer_through_a_shortage_of_descriptors(tmp_path, monkeypatch):
    source, real_open = random_file(tmp_path / "source", 10), Path.open

    def short(path, mode):
        if path == source:
            raise OSError(errno.EMFILE, "Too many open files")
        return real_open(path, mode)

    async with node() as holder, node() as fetcher:
        await fetcher.network.connect(holder.address)
        ref = await holder.network.blobs.add(source)
        with monkeypatch.context() as patch, pytest.raises(BlobError):
            patch.setattr(Path, "open", short)
            await fetcher.network.blobs.fetch(ref, tmp_path / "copy")
        await fetcher.network.blobs.fetch(ref, tmp_path / "copy")
    assert blob_ref(tmp_path / "copy") == ref


async def test_a_full_node_does_not_stay_connected_to_a_holder(tmp_path):
    async with node() as hub, node(hub) as holder, node(listen=(), max_connections=1) as fetcher:
        await until(lambda: hub.network.peers)
        await fetcher.network.connect(hub.address)
        ref = await holder.network.blobs.add(random_file(tmp_path / "source", 10))
        await fetcher.network.blobs.fetch(ref, tmp_path / "copy", [holder.id])
        assert fetcher.network.peers == [hub.id]


async def test_a_file_that_has_changed_is_not_served(tmp_path):
    async with node() as holder, node() as fetcher:
        await fetcher.network.connect(holder.address)
        ref = await holder.network.blobs.add(random_file(tmp_path / "source"))
        (tmp_path / "source").write_bytes(bytes(ref.size))
        with pytest.raises(BlobError):
            await fetcher.network.blobs.fetch(ref, tmp_path / "copy", [holder.id])
        assert holder.network.blobs.path(ref.id) is None
        assert (tmp_path / "copy.part").stat().st_size == 0


async def test_a_wrong_size_or_id_finds_nothing(tmp_path):
    async with node() as holder, node() as fetcher:
        await fetcher.network.connect(holder.address)
        ref = await holder.network.blobs.add(random_file(tmp_path / "source"))
        for wrong in (BlobRef(ref.id, ref.size + 1), BlobRef(ref.id, -1), BlobRef("../x" * 99, 1)):
            with pytest.raises(BlobError):
                await fetcher.network.blobs.fetch(wrong, tmp_path / "copy", [holder.id])


@pytest.mark.parametrize("lie", ["chunk", "manifest"])
async def test_a_lying_holder_is_left_for_an_honest_one(tmp_path, monkeypatch, lie):
    class Lying(Offer):
        async def read(self, index):
            return bytes(CHUNK_BYTES) if index == 2 else await super().read(index)

    async with node() as liar, node() as honest, node(listen=()) as fetcher:
        source = random_file(tmp_path / "source")
        ref = await liar.network.blobs.add(source)
        manifest = liar.network.blobs.offer(ref.id).manifest
        offer = Lying(ref, source, manifest if lie == "chunk" else bytes(len(manifest)))
        monkeypatch.setattr(liar.network.blobs, "offer", lambda _: offer)
        await fetcher.network.connect(liar.address)
        with pytest.raises(BlobError):
            await fetcher.network.blobs.fetch(ref, tmp_path / "copy")
        assert fetcher.network.dropped == {"corrupt blob": 1}
        assert not (tmp_path / "copy").exists()

        await honest.network.blobs.add(source)
        await fetcher.network.connect(honest.address)
        await fetcher.network.blobs.fetch(ref, tmp_path / "copy", [liar.id])
        assert blob_ref(tmp_path / "copy") == ref


async def test_a_fetch_killed_halfway_resumes_at_the_first_bad_chunk(tmp_path, served, monkeypatch):
    part, read = tmp_path / "copy.part", Offer.read

    async def stuck_at_three(offer, index):
        return await (anyio.sleep_forever() if index == 3 else read(offer, index))

    async with node() as holder:
        ref = await holder.network.blobs.add(random_file(tmp_path / "source", 5 * CHUNK_BYTES))
        with monkeypatch.context() as patch, node_process(tmp_path / "node", listen=[]) as child:
            patch.setattr(Offer, "read", stuck_at_three)
            child.send("connect", holder.address)
            child.send("fetch", vars(ref), tmp_path / "copy", [])
            await until(lambda: part.exists() and part.stat().st_size == 3 * CHUNK_BYTES)
        part.write_bytes(part.read_bytes()[:-7] + b"a write torn in two")
        served.clear()
        async with node() as again:
            await again.network.connect(holder.address)
            await again.network.blobs.fetch(ref, tmp_path / "copy")
    assert served == [2, 3, 4]
    assert blob_ref(tmp_path / "copy") == ref


async def test_a_full_disk_is_not_blamed_on_the_holder(tmp_path, monkeypatch):
    require(Path("/dev/full").exists(), "no /dev/full")  # noqa: ASYNC240
    real_open = Path.open
    monkeypatch.setattr(
        Path, "open", lambda p, mode: real_open(Path("/dev/full") if mode == "ab" else p, mode)
    )
    async with node() as holder, node() as fetcher:
        await fetcher.network.connect(holder.address)
        ref = await holder.network.blobs.add(random_file(tmp_path / "source"))
        with pytest.raises(OSError, match="space") as failure:
            await fetcher.network.blobs.fetch(ref, tmp_path / "copy")
        assert (failure.value.errno, fetcher.network.dropped) == (errno.ENOSPC, {})


async def test_cancelled_fetches_leave_the_connection_whole(tmp_path):
    chance = random.Random(0)
    async with node() as holder, node(listen=()) as fetcher:
        await fetcher.network.connect(holder.address)
        (connection,) = fetcher.network._host.members
        ref = await holder.network.blobs.add(random_file(tmp_path / "source", 8 * CHUNK_BYTES))
        for attempt in range(25):
            with anyio.move_on_after(chance.random() * 0.05):
                await fetcher.network.blobs.fetch(ref, tmp_path / f"cancelled{attempt}")
            fetcher.network.blobs.remove(ref.id)
        async with anyio.create_task_group() as tasks:
            for attempt in range(6):
                tasks.start_soon(fetcher.network.blobs.fetch, ref, tmp_path / f"whole{attempt % 5}")
        assert {blob_ref(path) for path in tmp_path.glob("whole*")} == {ref}
        assert fetcher.network._host.members == [connection]
        await until(lambda: len(connection._muxer.streams) == 2)  # hints, each way


@pytest.mark.slow
async def test_reservations_are_renewed_and_circuits_are_given_back(tmp_path):
    timing = Timing(reservation=4.0)
    async with (
        node(relay=True, timing=timing) as relay,
        node(relay, listen=(), timing=timing) as holder,
        node(relay, listen=(), timing=timing) as fetcher,
    ):
        ref = await holder.network.blobs.add(random_file(tmp_path / "source", 1000))
        await until(lambda: holder.network.addresses)
        assert holder.address == f"{relay.address}/p2p-circuit/p2p/{holder.id}"
        await anyio.sleep(1.25 * timing.reservation)
        await fetcher.network.blobs.fetch(ref, tmp_path / "copy", [holder.id])
        await until(lambda: holder.network.peers == fetcher.network.peers == [relay.id])


async def test_without_a_relay_two_nodes_that_only_dial_out_cannot_swap_blobs(tmp_path):
    async with node() as hub, node(hub, listen=()) as holder, node(hub, listen=()) as fetcher:
        ref = await holder.network.blobs.add(random_file(tmp_path / "source", 1000))
        await until(lambda: len(hub.network.peers) == 2)
        with pytest.raises(BlobError):
            await fetcher.network.blobs.fetch(ref, tmp_path / "copy", [holder.id])


async def test_a_relay_limits_the_circuits_of_one_peer():
    async with (
        node(relay=True) as relay,
        node(relay, listen=()) as hidden,
        AsyncExitStack() as stack,
    ):
        await until(lambda: hidden.network.addresses)
        callers = [await stack.enter_async_context(node(listen=())) for _ in range(7)]
        for caller in callers[:MAX_CIRCUITS_OF_A_PEER]:
            await caller.network.connect(hidden.address)
        with pytest.raises(UnreachableError, match="relay"):
            await callers[MAX_CIRCUITS_OF_A_PEER].network.connect(hidden.address)
