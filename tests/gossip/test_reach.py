"""Real processes on networks of their own: NAT, relays, loss, partitions, mDNS and Yggdrasil."""

import json
import random
import subprocess

import pytest

from gossip.blobs import blob_ref
from tests.gossip.process import NodeProcess
from tests.support.namespaces import laboratory
from tests.support.nodes import small_experiment
from tests.support.requirements import require, require_program
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

EVERYWHERE = ["/ip4/0.0.0.0/tcp/4001"]


@pytest.fixture
def lab():
    with laboratory() as lab:
        yield lab


def test_two_nodes_behind_nats_swap_records_and_a_blob_through_one_relay(lab, tmp_path):
    relay = NodeProcess(
        lab.machine().start, tmp_path / "r", listen=EVERYWHERE, relay=True, circuit_bytes=4 << 20
    )
    left, right = (
        NodeProcess(
            lab.machine_behind_nat().start, tmp_path / name, listen=EVERYWHERE, peers=[address]
        )
        for address in relay.addresses[:1]
        for name in "ab"
    )
    left.ask("say", "from the left")
    right.ask("say", "from the right")
    expected = {left.id: "from the left", right.id: "from the right"}
    wait_until(lambda: left.heard == right.heard == expected)
    wait_until(lambda: "p2p-circuit" in left.addresses[-1])
    assert left.peers == right.peers == [relay.id]

    (tmp_path / "weights").write_bytes(random.Random(0).randbytes(10_000_000))  # three circuits
    ref = left.ask("offer", tmp_path / "weights")
    assert right.ask("fetch", ref, tmp_path / "copy", [left.id]) is None
    assert blob_ref(tmp_path / "copy").id == ref["id"]


def test_the_sides_of_a_partition_meet_again_despite_loss(lab, tmp_path):
    timing = {"keepalive": 0.5, "redial": 2.0, "catch_up": 0.5, "introductions": 2.0}
    nodes = [
        NodeProcess(lab.machine().start, tmp_path / name, listen=EVERYWHERE, timing=timing)
        for name in "abc"
    ]
    for each in nodes[1:]:
        each.ask("connect", nodes[0].addresses[0])
    wait_until(lambda: all(len(each.peers) == 2 for each in nodes))
    lab.lose(percent=10)
    lab.partition(lab.machines[:2], lab.machines[2:])
    wait_until(lambda: nodes[2].peers == [] and nodes[2].id not in nodes[1].peers)
    for number, each in enumerate(nodes):
        each.ask("say", number)
    nodes[0].process.kill()  # the founder, whose address alone the others were given
    assert nodes[2].heard == {nodes[2].id: 2}
    lab.heal()
    wait_until(lambda: nodes[1].digest == nodes[2].digest)
    assert nodes[1].heard[nodes[2].id] == 2
    assert nodes[2].heard[nodes[1].id] == 1


def test_mdns_joins_only_those_who_ask_for_it(lab, tmp_path):
    first, second, aloof = (
        NodeProcess(lab.machine().start, tmp_path / name, listen=EVERYWHERE, mdns=name != "c")
        for name in "abc"
    )
    assert aloof.addresses
    wait_until(lambda: first.peers == [second.id])
    assert aloof.peers == []
    first.process.stdin.close()
    assert first.process.wait(60) == 0


def test_nodes_meet_over_ipv6_and_over_yggdrasil(lab, tmp_path):
    yggdrasil = require_program("yggdrasil")
    machines = [lab.machine(), lab.machine()]
    require(machines[0].run("test -w /dev/net/tun && echo yes || :"), "no usable /dev/net/tun")
    for number, machine in enumerate(machines):
        generated = subprocess.check_output([yggdrasil, "-genconf", "-json"])
        config = json.loads(generated) | {
            "Listen": ["tcp://0.0.0.0:9000"],
            "Peers": [f"tcp://{machines[0].ip}:9000"] if number else [],
            "MulticastInterfaces": [],
            "AdminListen": "none",
        }
        (path := tmp_path / f"yggdrasil{number}.json").write_text(json.dumps(config))
        machine.start([yggdrasil, "-useconffile", path], stdout=subprocess.DEVNULL)
        wait_until(lambda m=machine: m.run("ip -6 address show to 200::/7"))
        wait_until(lambda m=machine: ":9000" in m.run("ss -ltn"))
    first = NodeProcess(machines[0].start, tmp_path / "a", listen=["/ip6/::/tcp/4001"])
    overlay, direct, loopback = first.addresses
    assert overlay.startswith("/ip6/2")
    assert direct == f"/ip6/{machines[0].ip6}/tcp/4001/p2p/{first.id}"
    assert loopback.startswith("/ip6/::1/")

    for turn, (address, blocked) in enumerate([(direct, "200::/7"), (overlay, "fd77::/64")]):
        machines[0].drop_incoming("only_one_way", [f"ip6 saddr {blocked} tcp dport 4001 drop"])
        second = NodeProcess(machines[1].start, tmp_path / f"b{turn}", listen=[], peers=[address])
        second.ask("say", address)
        wait_until(lambda s=second, a=address: first.heard.get(s.id) == a)


def test_real_nodes_behind_nats_fight_each_others_champions(lab, tmp_path, start_node):
    def join(name, machine, *arguments):
        return start_node(name, "--listen", *EVERYWHERE, *arguments, prefix=machine.command([]))

    experiment = small_experiment(tmp_path / "small.toml")
    relay = join("relay", lab.machine(), "--experiment", experiment, "--backend", "none", "--relay")
    options = ["--peer", relay.address, "--wait-for", 3, "--workers", 1]
    laptops = [join(name, lab.machine_behind_nat(), *options) for name in ("left", "right")]
    for laptop in laptops:
        laptop.wait_until(lambda each=laptop: each.progress()["counts"].get("received"))
