import random
import sqlite3
import time
from contextlib import AsyncExitStack
from unittest.mock import Mock

import anyio
import pytest
from zeroconf import EventLoopBlocked

from gossip import Identity, NetworkError, pack
from gossip.adapter import NetworkSettings, fetch_experiment, mdns, requests
from gossip.adapter.muxer import Pipe
from gossip.adapter.settings import Timing
from gossip.errors import MismatchError, PortInUseError, UnreachableError
from tests.gossip.support import (
    EXPERIMENT,
    ONLY_HINTS,
    agree,
    is_meshed,
    node,
    numbered_identity,
)
from tests.support.ports import closed_port
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def at(port, identity):
    return f"/ip4/127.0.0.1/tcp/{port}/p2p/{identity.id}"


async def test_a_newcomer_with_only_an_address_gets_the_experiment_and_the_past():
    async with node() as founder:
        founder.say("before")
        fetched = await fetch_experiment(NetworkSettings(peers=(founder.address,)))
        assert fetched == EXPERIMENT
        async with node(founder, experiment=fetched) as newcomer:
            newcomer.say("after")
            await until(lambda: newcomer.heard(founder) and founder.heard(newcomer))
            assert agree(founder, newcomer)
            assert founder.network.dropped == newcomer.network.dropped == {}


async def test_catch_up_is_complete_both_ways_when_it_returns():
    async with node(timing=ONLY_HINTS) as first, node(listen=(), timing=ONLY_HINTS) as second:
        await second.network.connect(first.address)
        await second.network.catch_up()
        for number in range(100):
            store = (first, second)[number % 2].store
            store.write(numbered_identity(number), {"slot/0": pack(number)})
        first.store.write(first.identity, {"slot/1": pack(bytes(1_000_000))})
        second.store.write(second.identity, {"slot/1": pack(bytes(1_000_000))})
        assert await second.network.catch_up() == 1
        assert agree(first, second)
        assert len(first.store.authors()) == 102


@pytest.mark.slow
async def test_hints_cross_a_hub_between_nodes_that_only_dial_out():
    async with AsyncExitStack() as stack:
        hub = await stack.enter_async_context(node(timing=ONLY_HINTS))
        # More leaves than GossipSub's usual twelve, above which a hub prunes some.
        leaves = [
            await stack.enter_async_context(node(hub, listen=(), timing=ONLY_HINTS))
            for _ in range(15)
        ]
        await until(lambda: is_meshed(hub, *leaves))
        await hub.network.catch_up()
        router = hub.network._hints._router
        router.mesh_heartbeat = heartbeats = Mock(wraps=router.mesh_heartbeat)
        await until(lambda: heartbeats.call_count >= 2)  # so a whole one has had its chance to
        assert is_meshed(hub, *leaves)
        for leaf in leaves:
            leaf.say("hello")
        await until(lambda: all(len(each.store.authors()) == 15 for each in leaves), patience=40)
        assert all(leaf.network.peers == [hub.id] for leaf in leaves)


async def test_a_burst_of_hints_ends_in_the_last_value_of_each_slot():
    async with node(timing=ONLY_HINTS) as first, node(first, timing=ONLY_HINTS) as second:
        await until(lambda: is_meshed(first, second))
        await second.network.catch_up()
        for number in range(500):
            first.say([number, bytes(20_000)], slot=number % 8)
            await anyio.lowlevel.checkpoint()
        await until(lambda: agree(first, second))
        assert second.heard(first, slot=499 % 8)[0] == 499


async def test_a_record_too_large_for_a_hint_still_arrives():
    async with node() as first, node(first) as second:
        await until(lambda: is_meshed(first, second))
        first.say(bytes(1_048_000))
        await until(lambda: second.heard(first))


async def test_hints_of_a_node_restarted_within_a_second_are_not_taken_for_old_ones():
    identity, database = Identity.generate(), sqlite3.connect(":memory:")
    async with node(timing=ONLY_HINTS) as hub:
        for life in range(1, 4):
            async with node(hub, identity=identity, database=database, timing=ONLY_HINTS) as brief:
                await until(lambda: is_meshed(brief))
                await brief.network.catch_up()
                brief.say(life)
                await until(lambda life=life: hub.heard(brief) == life)


async def test_a_node_keeps_dialling_a_peer_that_is_not_up_yet():
    identity = Identity.generate()
    with closed_port() as holder:
        port = holder.getsockname()[1]
        async with node(at(port, identity)) as early:
            with pytest.raises(UnreachableError):
                await early.network.connect(at(port, identity))
            async with node(identity=identity, listen=(f"127.0.0.1:{port}",)):
                await until(lambda: early.network.peers == [identity.id], patience=40)


async def test_the_experiment_comes_from_any_peer_that_answers():
    async with node() as founder:
        with closed_port() as holder:
            absent = at(holder.getsockname()[1], Identity.generate())
            with pytest.raises(UnreachableError, match="Nothing listens"):
                await fetch_experiment(NetworkSettings(peers=(absent,)))
            both = NetworkSettings(peers=(absent, founder.address))
            assert await fetch_experiment(both) == EXPERIMENT


async def test_a_node_with_a_later_protocol_is_refused_clearly():
    async with node() as later, node() as guest:
        handlers = later.network._host.handlers
        handlers["/acdc-node/requests/2"] = handlers.pop(requests.PROTOCOL)
        with pytest.raises(MismatchError, match=r"not speak /acdc-node/requests/1.*upgrade"):
            await guest.network.connect(later.address)
        with pytest.raises(MismatchError, match="upgrade"):
            await fetch_experiment(NetworkSettings(peers=(later.address,)))


async def test_a_circuit_through_a_node_that_does_not_relay_is_explained():
    async with node() as plain, node() as guest:
        with pytest.raises(UnreachableError, match="is no relay"):
            await guest.network.connect(f"{plain.address}/p2p-circuit/p2p/{Identity.generate().id}")


async def test_a_node_goes_on_when_mdns_fails(monkeypatch, caplog):
    zeroconf = Mock(**{"add_service_listener.side_effect": EventLoopBlocked})
    monkeypatch.setattr(mdns, "Zeroconf", lambda: zeroconf)
    async with node(mdns=True) as host, node() as guest:
        await until(lambda: "mDNS cannot start" in caplog.text)
        await guest.network.connect(host.address)
    zeroconf.close.assert_called_once()


async def test_peers_find_each_other_and_go_on_without_the_founder():
    database = sqlite3.connect(":memory:")
    async with node() as stayer:
        async with node() as founder:
            await stayer.network.connect(founder.address)
            async with node(founder, database=database, listen=()) as laptop:
                await until(lambda: stayer.id in laptop.network.peers)
        stayer.say("still here")
        async with node(identity=laptop.identity, database=database, listen=()) as laptop:
            await until(lambda: laptop.heard(stayer) == "still here")


async def test_visitors_are_not_remembered_and_leave_nothing_behind():
    async with node(relay=True, max_connections=4) as host:
        for _ in range(12):
            async with node(listen=()) as visitor:
                await visitor.network.connect(host.address)
                await until(lambda: visitor.network.addresses)
            await until(lambda: not host.network.peers)
        assert host.database.execute("SELECT count(*) FROM peers").fetchone() == (0,)
        hints = host.network._hints
        await until(lambda: not hints.peer_queues and not hints._router.peer_protocol)


async def test_a_full_node_sends_newcomers_on_to_its_peers():
    async with node(max_connections=1) as full, node(full) as other, node(listen=()) as late:
        await until(lambda: full.network.peers)
        await late.network.connect(full.address)
        assert late.network.peers == [other.id]
        assert full.network.peers == [other.id]


async def test_a_full_node_with_nobody_to_name_says_so():
    async with node(max_connections=1) as full, node(full, listen=()), node() as late:
        await until(lambda: full.network.peers)
        with pytest.raises(UnreachableError, match="all the connections"):
            await late.network.connect(full.address)


async def test_two_nodes_that_dial_each_other_at_once_end_with_one_connection():
    timing = Timing(keepalive=0.3, redial=1.0)
    async with node(timing=timing) as first, node(timing=timing) as second:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(first.network.connect, second.address)
            tasks.start_soon(second.network.connect, first.address)
        assert len(first.network._host.members) == 2
        await until(lambda: [len(n.network._host.members) for n in (first, second)] == [1, 1])


async def test_a_wildcard_is_never_given_out_and_announced_addresses_come_first():
    announce = ("/dns4/localhost/tcp/4001",)
    async with node(listen=("/ip4/0.0.0.0/tcp/0",), announce=announce) as host:
        (bound,) = host.network.listen_addresses
        port = int(bound.removeprefix("/ip4/0.0.0.0/tcp/"))
        assert host.address == f"/dns4/localhost/tcp/4001/p2p/{host.id}"
        assert host.network.addresses[-1] == at(port, host)
        assert "0.0.0.0" not in str(host.network.addresses)


@pytest.mark.parametrize(
    "form", ["/dns4/localhost/tcp/{}", "/dns/localhost/tcp/{}", " '/ip4/127.0.0.1/\n tcp/{}"]
)
async def test_names_and_pasted_addresses_connect(form):
    async with node() as host, node() as guest:
        await guest.network.connect(form.format(host.address.split("/")[4]) + f"/p2p/{host.id}")
        assert guest.network.peers == [host.id]


async def test_a_port_in_use_is_noticed():
    async with node() as first:
        with pytest.raises(PortInUseError, match="another port"):
            async with node(listen=tuple(first.network.listen_addresses)):
                pass


async def test_each_wrong_address_gets_its_own_explanation():
    async with node() as guest, node() as host, node(experiment=b"another") as stranger:
        with closed_port() as holder, pytest.raises(UnreachableError, match="Nothing listens"):
            await guest.network.connect(at(holder.getsockname()[1], host))
        with pytest.raises(MismatchError, match="another peer id"):
            await guest.network.connect(host.address.replace(host.id, stranger.id))
        with pytest.raises(MismatchError, match="another experiment"):
            await guest.network.connect(stranger.address)
        with pytest.raises(MismatchError, match="own id"):
            await guest.network.connect(guest.address)
        with pytest.raises(NetworkError, match="which node"):
            await guest.network.connect(host.network.listen_addresses[0])
        assert guest.network.peers == stranger.network.peers == []


@pytest.mark.slow
async def test_a_port_that_never_answers_is_explained():
    async with node(timing=Timing(stall=0.3)) as guest:
        with closed_port() as silent, pytest.raises(UnreachableError, match="No answer"):
            silent.listen()
            await guest.network.connect(at(silent.getsockname()[1], Identity.generate()))


async def test_a_given_peer_on_another_experiment_is_reported_once(caplog):
    async with node(experiment=b"another") as stranger, node(stranger):
        await until(lambda: stranger.network.dropped.get("other experiment", 0) >= 3)
    assert ["another experiment" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(("inside", "outside"), [(b"a", b"b"), (b"a", None), (None, b"b")])
async def test_only_the_same_secret_opens_a_private_network(inside, outside):
    async with node(secret=inside) as host, node(host, secret=inside) as member:
        member.say("private")
        await until(lambda: host.heard(member))
        with pytest.raises(MismatchError, match="secret"):
            await fetch_experiment(NetworkSettings(peers=(host.address,), secret=outside))
        async with node(secret=outside) as outsider:
            outsider.say("let me in")
            with pytest.raises(MismatchError, match="secret"):
                await outsider.network.connect(host.address)
            assert not outsider.heard(member)
            assert not host.heard(outsider)


async def test_twins_are_noticed_through_a_third_node(caplog):
    identity = Identity.generate()
    async with (
        node() as hub,
        node(hub, identity=identity) as first,
        node(hub, identity=identity) as second,
    ):
        with anyio.fail_after(90):
            turn = 0
            while not (first.network._author.has_twin or second.network._author.has_twin):
                turn += 1
                (first, second)[turn % 2].say(turn)
                await anyio.sleep(0.1)
    assert "Another running node has this node's key" in caplog.text


async def test_an_error_in_the_body_comes_out_as_itself():
    with pytest.raises(KeyError):
        async with node() as first, node(first) as second:
            await until(lambda: second.network.peers)
            raise KeyError


@pytest.mark.parametrize(
    "settings",
    [
        {"listen": ("/dns/localhost/tcp/1",)},
        {"listen": ("0.0.0.0:0",), "announce": ("0.0.0.0:4001",)},
        {"relay": True},
        {"max_connections": 0},
        {"peers": ("nonsense",)},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(NetworkError):
        NetworkSettings(**settings)


async def test_catch_up_between_equal_stores_takes_under_a_kilobyte_on_the_socket(monkeypatch):
    quiet = Timing(keepalive=3600.0, catch_up=3600.0, introductions=36000.0)
    async with node(timing=quiet) as first, node(first, timing=quiet) as second:
        for number in range(100):
            first.store.write(numbered_identity(number), {"slot/0": pack(number)})
        await until(lambda: is_meshed(first, second))
        await second.network.catch_up()
        written, write = [], Pipe.write
        monkeypatch.setattr(
            Pipe, "write", lambda pipe, data: written.append(data) or write(pipe, data)
        )
        assert await second.network.catch_up() == 1
        await until(lambda: len(first.network._host.members[0]._muxer.streams) == 2)
        assert 100 < sum(map(len, written)) < 1000


async def test_those_who_dial_a_node_cannot_keep_it_from_its_own_peers():
    identity = Identity.generate()
    with closed_port() as holder:
        port = holder.getsockname()[1]
        async with AsyncExitStack() as stack:
            crowded = await stack.enter_async_context(node(at(port, identity), max_connections=4))
            for _ in range(5):
                await stack.enter_async_context(node(crowded, listen=()))
            await until(lambda: len(crowded.network.peers) == 3)
            await stack.enter_async_context(node(identity=identity, listen=(f"127.0.0.1:{port}",)))
            await until(lambda: identity.id in crowded.network.peers)
            assert len(crowded.network.peers) == 4


async def test_a_clock_that_jumps_about_changes_nothing(monkeypatch):
    chance = random.Random(0)
    monkeypatch.setattr(time, "time", lambda: chance.uniform(0, 4e9))
    async with node(relay=True) as relay, node(relay, listen=()) as hidden, node() as third:
        await until(lambda: hidden.network.addresses)
        await third.network.connect(hidden.address)
        for turn in range(5):
            hidden.say(turn)
            await until(lambda turn=turn: third.heard(hidden) == turn)
        assert third.network.peers == sorted([hidden.id, relay.id])
        assert not hidden.network._author.has_twin
