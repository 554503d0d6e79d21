"""Private networks for tests: machines on a switch or behind NAT, with loss and partitions.

    with laboratory() as lab:
        public, laptop = lab.machine(), lab.machine_behind_nat()
        process = public.start([sys.executable, ...], stdout=...)
        lab.lose(percent=10)
        lab.partition([public], [laptop])
        lab.heal()

No route leads out of a laboratory. Its namespaces have no names: each is held by a process that
ends with the test's own, so nothing is left behind even after kill -9.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.requirements import require, require_program

_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_UNSHARE = ["unshare", "--net", *([] if _IS_ROOT else ["--map-root-user"])]
_HOLD = ["sh", "-c", "echo ready && exec cat"]


class Machine:
    """A network namespace. `ip` is its own address, `outer_ip` what the switch sees of it."""

    def __init__(self, cleanup, unshare):
        self.ip = self.ip6 = self.outer_ip = None
        self._cleanup = cleanup
        holder = self._own([*unshare, *_HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        require(holder.stdout.readline(), "this user may not make network namespaces")
        self.pid = holder.pid
        self.run("ip link set lo up")

    def _own(self, command, **options):
        process = self._cleanup.enter_context(subprocess.Popen(command, **options))
        self._cleanup.callback(process.kill)
        return process

    def command(self, arguments):
        """The command line that runs `arguments` here. The process keeps its pid."""
        user = [] if _IS_ROOT else ["--user", "--preserve-credentials"]
        enter = ["nsenter", f"--target={self.pid}", "--net", *user]
        return [*enter, "setpriv", "--pdeathsig=KILL", *map(str, arguments)]

    def start(self, arguments, **options):
        """A Popen that is killed when the laboratory closes."""
        return self._own(self.command(arguments), **options)

    def run(self, script, stdin=None):
        done = subprocess.run(
            self.command(["sh", "-ec", script]), input=stdin, text=True, capture_output=True
        )
        assert done.returncode == 0, f"{script}: {done.stderr}"
        return done.stdout

    def drop_incoming(self, table, rules):
        """Replace one table of rules. Senders notice nothing, as on a real network."""
        chain = "\n".join(["type filter hook input priority 0", *rules])
        self.run(
            "nft -f -",
            f"table inet {table}\ndelete table inet {table}\n"
            f"table inet {table} {{\nchain input {{\n{chain}\n}}\n}}\n",
        )


class Laboratory:
    def __init__(self, cleanup):
        self.machines = []
        self._cleanup = cleanup
        self._ports = 0
        self._switch = Machine(cleanup, _UNSHARE)
        self._switch.run("ip link add switch up type bridge mcast_snooping 0")

    def _bare_machine(self):
        return Machine(self._cleanup, self._switch.command(["unshare", "--net"]))

    def _plugged_in(self):
        self._ports += 1
        machine, port = self._bare_machine(), f"port{self._ports}"
        machine.ip = machine.outer_ip = f"10.77.0.{self._ports}"
        machine.ip6 = f"fd77::{self._ports}"
        self._switch.run(
            f"ip link add {port} up master switch type veth peer name eth0 netns {machine.pid}"
        )
        machine.run(
            f"ip address add {machine.ip}/24 dev eth0; ip link set eth0 up;"
            f"ip address add {machine.ip6}/64 dev eth0 nodad"
        )
        return machine

    def machine(self):
        """One on the switch, with an IPv4 and an IPv6 address."""
        self.machines.append(self._plugged_in())
        return self.machines[-1]

    def machine_behind_nat(self):
        """One that can dial out through a router of its own, and that nobody can dial."""
        router, machine = self._plugged_in(), self._bare_machine()
        home = f"192.168.{self._ports}"
        machine.ip, machine.outer_ip = f"{home}.2", router.ip
        router.run(
            f"ip link add lan up type veth peer name eth0 netns {machine.pid};"
            f"ip address add {home}.1/24 dev lan; echo 1 > /proc/sys/net/ipv4/ip_forward; nft -f -",
            """table ip router {
                chain o { type nat hook postrouting priority 100; oifname eth0 masquerade random; }
                chain i { type filter hook forward priority 0; iifname eth0 ct state new drop; }
            }""",
        )
        machine.run(
            f"ip address add {machine.ip}/24 dev eth0; ip link set eth0 up;"
            f"ip route add default via {home}.1"
        )
        self.machines.append(machine)
        return machine

    def lose(self, percent):
        """Lose that share of the packets to each machine made so far. 0 ends it."""
        for machine in self.machines:
            rule = f"iifname eth0 numgen random mod 100 < {percent} drop"
            machine.drop_incoming("loss", [rule] if percent else [])

    def partition(self, *sides):
        """Machines on different sides hear nothing of each other until `heal`."""
        for side in sides:
            others = [machine for other in sides if other is not side for machine in other]
            rules = [f"ip saddr {other.outer_ip} drop" for other in others]
            rules += [f"ip6 saddr {other.ip6} drop" for other in others if other.ip6]
            for machine in side:
                machine.drop_incoming("partition", rules)

    def heal(self):
        for machine in self.machines:
            machine.drop_incoming("partition", [])


@contextmanager
def laboratory():
    for program in ("unshare", "nsenter", "setpriv", "ip", "nft"):
        require_program(program)
    with ExitStack() as cleanup:
        yield Laboratory(cleanup)
