"""Peers that freeze, die, lie or flood. Each is a node of the test's own, steered from inside."""

import math
import random
import signal
import struct
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio
import msgpack
import pytest

from gossip import Identity, Record, pack
from gossip.adapter import hints, relay, requests, transfers
from gossip.adapter.connection import MAX_STREAMS
from gossip.adapter.host import MAX_STRANGERS
from gossip.adapter.library import rpc_pb2, yamux
from gossip.adapter.settings import Timing
from gossip.adapter.streams import Buffered
from gossip.address import Address, Scope
from gossip.book import Lead
from gossip.wire import to_wire
from tests.gossip.process import node_process
from tests.gossip.support import ONLY_HINTS, agree, is_meshed, node
from tests.gossip.test_catch_up import damaged
from tests.support.ports import closed_port
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


class Rogue:
    def __init__(self, itself, victim):
        self.node, self.victim = itself, victim
        (self.connection,) = itself.network._host.members

    def record(self, payload=b"\x01", version=1):
        return Record.sign(
            self.node.identity, self.node.store.experiment, "slot/0", version, payload
        )

    def hint(self, data, **changes):
        message = self.node.network._hints._signed(data)
        for name, value in changes.items():
            setattr(message, name, value)
        return rpc_pb2.RPC(publish=[message]).SerializeToString()

    async def send(self, protocol, *frames):
        async with await self.connection.open(protocol) as stream:
            with suppress(ConnectionError):
                for frame in frames:
                    await stream.send_frame(frame)
                await stream.send_eof()
                while True:
                    await stream.receive()

    async def is_counted(self, cause):
        await until(lambda: cause in self.victim.network.dropped, patience=40)


@asynccontextmanager
async def rogue(timing=ONLY_HINTS):
    """Afterwards the victim must still serve an honest newcomer."""
    async with node(timing=timing) as victim:
        async with node(listen=(), timing=ONLY_HINTS) as itself:
            await itself.network.connect(victim.address)
            await itself.network.catch_up()
            yield Rogue(itself, victim)
        async with node(victim, listen=()) as honest:
            honest.say("still there?")
            await until(lambda: victim.heard(honest))
        assert "local error" not in victim.network.dropped


def hint_of(peer, record):
    return peer.hint(pack([to_wire(record)]))


BAD_HINTS = {
    "no protobuf": (lambda peer: b"\xff\xff\xff", "malformed"),
    "no msgpack": (lambda peer: peer.hint(b"\xc1"), "malformed"),
    "deep": (lambda peer: peer.hint(b"\x91" * 50_000), "malformed"),
    "no key": (lambda peer: peer.hint(b"\x90", from_id=b"x", key=b"\xff"), "malformed"),
    "forged envelope": (lambda peer: peer.hint(b"\x90", signature=bytes(64)), "bad signature"),
    "forged record": (lambda p: hint_of(p, replace(p.record(), version=2)), "bad signature"),
    "NaN": (lambda peer: hint_of(peer, peer.record(msgpack.packb(math.nan))), "invalid payload"),
    "large": (lambda peer: peer.hint(bytes(100_000)), "oversized"),
    "huge": (lambda peer: bytes(2_000_000), "oversized"),
}


@pytest.mark.parametrize("name", BAD_HINTS)
async def test_a_bad_hint_is_dropped_and_counted(name):
    make, cause = BAD_HINTS[name]
    async with rogue() as peer:
        await peer.send(hints.PROTOCOL, make(peer))
        await peer.is_counted(cause)
        assert peer.victim.store.authors() == []


async def test_a_hint_with_a_bad_record_goes_no_further():
    async with rogue() as peer, node(peer.victim, listen=(), timing=ONLY_HINTS) as behind:
        await until(lambda: is_meshed(peer.victim, behind))
        await behind.network.catch_up()
        mixed = [to_wire(peer.record()), to_wire(replace(peer.record(), slot="slot/1"))]
        await peer.send(
            hints.PROTOCOL, peer.hint(pack(mixed)), hint_of(peer, peer.record(b"\x02", 2))
        )
        await until(lambda: behind.heard(peer.node) == 2)
        assert behind.network.dropped == {}


async def test_a_flood_of_hints_is_cut_off():
    async with rogue() as peer:
        rpc = b"".join(peer.hint(b"\x90") for _ in range(250))
        with anyio.fail_after(60):
            while "flood" not in peer.victim.network.dropped:
                await peer.send(hints.PROTOCOL, rpc)
                rpc = b"".join(peer.hint(b"\x90") for _ in range(250))


async def test_control_messages_leave_no_state_for_other_topics_and_cause_no_dial():
    async with rogue() as peer:
        router, topic = peer.victim.network._hints._router, peer.victim.network._hints._topic
        for number in range(50):
            rpc = rpc_pb2.RPC()
            rpc.subscriptions.add(subscribe=True, topicid=f"t{number}")
            rpc.control.graft.add(topicID=f"t{number}")
            rpc.control.ihave.add(topicID=f"t{number}", messageIDs=[b"x"])
            rpc.control.prune.add(topicID=f"t{number}")
            rpc.control.prune.add(topicID=topic, backoff=2**63).peers.add(peerID=b"x")
            await peer.send(hints.PROTOCOL, rpc.SerializeToString())
        assert list(router.back_off) == list(router.pubsub.peer_topics) == [topic]
        assert not router.ihave_message_limits


async def test_every_protocol_survives_damaged_messages():
    chance = random.Random(0)
    async with rogue() as peer:
        relay.RelayService(peer.victim.network._host)
        key = to_wire(peer.record())[0]
        hello = peer.node.network._greetings._hello(peer.connection)
        samples = [
            (requests.PROTOCOL, ["hello", hello]),
            (requests.PROTOCOL, ["locate", key]),
            (requests.PROTOCOL, ["put", [to_wire(peer.record())]]),
            (requests.PROTOCOL, ["get", [[key, "slot/0"]]]),
            (transfers.PROTOCOL, ["00" * 32, 0]),
        ]
        raw = [
            (hints.PROTOCOL, hint_of(peer, peer.record())),
            (relay.HOP, relay.Hop(type=1, peer=relay._named(peer.node.id)).SerializeToString()),
            (relay.STOP, relay.Stop(type=0, peer=relay._named(peer.node.id)).SerializeToString()),
        ]
        for _ in range(40):
            for protocol, sample in samples:
                await peer.send(protocol, damaged(sample, chance))
            for protocol, sample in raw:
                at = chance.randrange(len(sample))
                await peer.send(protocol, sample[:at] + chance.randbytes(1) + sample[at + 1 :])
        assert peer.victim.network.dropped["malformed"] > 100
        assert not peer.connection.is_closed


async def test_stalled_streams_are_ended_and_their_number_is_limited():
    async with rogue(replace(ONLY_HINTS, stall=3.0)) as peer:

        async def stall():
            with suppress(ConnectionError):
                stream = await peer.connection.open(requests.PROTOCOL)
                await stream.send(b"\x7fnot all of it")
                await stream.receive()

        async with anyio.create_task_group() as tasks:
            for _ in range(2 * MAX_STREAMS):
                tasks.start_soon(stall)
        assert peer.victim.network.dropped.keys() == {"stalled", "flood"}
        assert peer.victim.network.dropped["stalled"] <= MAX_STREAMS
        await until(lambda: len(peer.victim.network._host.members[0]._muxer.streams) <= 2)


async def test_an_endless_protocol_name_is_not_read():
    async with rogue() as peer:
        stream = await peer.connection._muxer.open_stream()
        await stream.write(b"\x13/multistream/1.0.0\n\xff\xff\xff\x7f")
        await peer.is_counted("oversized")


async def test_a_peer_that_ignores_its_window_loses_its_connection():
    async with rogue() as peer:

        async def never_read(_connection, _stream):
            await anyio.sleep_forever()

        peer.victim.network._host.handlers["/busy"] = never_read
        number = (await peer.connection.open("/busy"))._muxed.stream_id
        frame = struct.pack(yamux.YAMUX_HEADER_FORMAT, 0, 0, 0, number, 60_000) + bytes(60_000)
        for _ in range(400):
            await peer.connection._pipe.drained()
            await peer.connection._muxer._write_frame(frame)
        await peer.is_counted("flood")
        await until(lambda: peer.connection.is_closed)


async def test_garbage_and_idle_sockets_lock_nobody_out():
    chance = random.Random(0)
    async with rogue(replace(ONLY_HINTS, stall=60.0)) as peer:
        port = Address.parse(peer.victim.address).port
        opening = b"\x13/multistream/1.0.0\n\x07/noise\n"
        garbage = [b"GET / HTTP/1.1\r\n\r\n", opening + b"\x00\x05short"]
        garbage += [opening + b"\x00\x20" + chance.randbytes(32) + b"\x00\x60" + bytes(96)]
        for data in garbage:
            async with await anyio.connect_tcp("127.0.0.1", port) as socket:
                await socket.send(data)
                with suppress(anyio.BrokenResourceError):
                    async for _ in socket:
                        pass
        await until(lambda: peer.victim.network.dropped == {"bad handshake": 3})
        idle = [await anyio.connect_tcp("127.0.0.1", port) for _ in range(MAX_STRANGERS + 6)]
        await until(lambda: peer.victim.network.dropped.get("flood") == 6)
        async with node(listen=()) as honest:
            await honest.network.connect(peer.victim.address)
        for socket in idle:
            await socket.aclose()


async def test_a_peer_that_never_says_hello_gets_no_records_and_is_dropped():
    async with node(timing=Timing(hello=1.0)) as victim, node(listen=()) as silent:
        victim.say("for members")
        connection = await silent.network._host.dial(Address.parse(victim.address), Scope.ANYTHING)
        with pytest.raises(ConnectionError):
            await requests.ask(connection, "compare", [["", bytes(16)]])
        await until(lambda: connection.is_closed)


@pytest.mark.parametrize("host", ["/ip4/127.0.0.1", "/dns4/localhost"])
async def test_a_distant_peer_cannot_point_a_node_at_its_own_machine(host):
    async with node() as victim:
        with closed_port() as bait:
            bait.listen()
            bait.setblocking(False)
            address = f"{host}/tcp/{bait.getsockname()[1]}/p2p/{Identity.generate().id}"
            lead = Lead(Address.parse(address), Scope.PRIVATE)
            assert await victim.network._dialer.reach_any([lead]) is None
            with pytest.raises(BlockingIOError):
                bait.accept()


async def test_a_failure_of_our_own_is_told_once_and_ends_nothing(caplog):
    async with node() as full, node(full, listen=()) as writer:
        await until(lambda: full.network.peers)
        full.database.execute("PRAGMA max_page_count = 1")
        writer.say(bytes(50_000))
        await until(lambda: full.network.dropped.get("local error", 0) >= 2)
        full.database.execute("PRAGMA max_page_count = 1000000")
        await until(lambda: agree(full, writer))
    assert caplog.text.count("disk is full") == 1


async def test_a_message_may_arrive_in_any_number_of_pieces():
    async def one_byte():
        return b"x"

    assert await Buffered(one_byte).read(1000) == b"x" * 1000


@pytest.mark.slow
async def test_a_frozen_peer_holds_nobody_up_and_catches_up_when_it_wakes(tmp_path):
    timing = Timing(stall=3.0, keepalive=1.5, redial=1.0, catch_up=0.2)
    async with node(timing=timing) as hub, node(hub, listen=()) as awake:
        with node_process(tmp_path, listen=[], peers=[hub.address]) as sleeper:
            await until(lambda: len(hub.network.peers) == 2 and is_meshed(hub))
            sleeper.process.send_signal(signal.SIGSTOP)
            for number in range(100):
                hub.say([number, "x" * 50_000], slot=number % 8)
                await anyio.sleep(0.01)
            await until(lambda: agree(hub, awake))
            assert await hub.network.catch_up() == 1
            await until(lambda: hub.network.peers == [awake.id])
            sleeper.process.send_signal(signal.SIGCONT)
            with anyio.fail_after(90):
                digest = None
                while digest != hub.store.digest():
                    digest = await anyio.to_thread.run_sync(lambda: sleeper.digest)
                    await anyio.sleep(0.1)
