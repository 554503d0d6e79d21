"""The peers that a node could dial, and when each is worth another try. No network, no clock.

Peers that it has met are kept across restarts. Those it has only heard of are kept apart, so that
no flood of introductions pushes out a peer that is known to be real.
"""

import json
import random
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gossip.address import Address, Scope

MAX_MET = 128
MAX_HEARD_OF = 128
MAX_LEADS = 6  # addresses of one peer
REGULARS = 16
_TRIES_FOR_HEARSAY = 3
_EAGER_TRIES = 200
_LONGEST_WAIT = 600.0


class Lead(NamedTuple):
    """An address, and how near it may turn out to be, given who named it."""

    address: Address
    trust: Scope


@dataclass
class _Entry:
    leads: list[Lead] = field(default_factory=list)
    met: int = 0  # the number of the latest meeting, if any
    failures: int = 0
    due: float = 0.0


class AddressBook:
    def __init__(self, database: sqlite3.Connection, given: Iterable[Address], redial: float):
        self._database = database
        self._redial = redial
        self._random = random.Random()
        self._given: dict[str, list[Lead]] = {}
        with database:
            database.execute(
                """CREATE TABLE IF NOT EXISTS peers (
                id TEXT PRIMARY KEY, leads TEXT NOT NULL, met INTEGER NOT NULL)"""
            )
        self._entries = {
            peer: _Entry([Lead(Address.parse(a), Scope(t)) for a, t in json.loads(leads)], met)
            for peer, leads, met in database.execute("SELECT id, leads, met FROM peers")
        }
        for address in given:
            self._given.setdefault(str(address.peer), []).append(Lead(address, Scope.ANYTHING))
            self._entries.setdefault(str(address.peer), _Entry())

    def leads(self, peer: str) -> list[Lead]:
        learned = self._entries[peer].leads if peer in self._entries else []
        return _distinct([*self._given.get(peer, []), *learned])

    def hear_of(self, lead: Lead) -> None:
        """Hearsay may add an address to a peer, and replaces only the last of a full list."""
        entry = self._entries.setdefault(str(lead.address.peer), _Entry())
        if all(known.address != lead.address for known in entry.leads):
            entry.leads[MAX_LEADS - 1 :] = [lead]
        hearsay = [p for p, each in self._entries.items() if not each.met and p not in self._given]
        if len(hearsay) > MAX_HEARD_OF:
            del self._entries[self._random.choice(hearsay)]

    def meet(self, peer: str, leads: list[Lead]) -> None:
        """Remember a connected peer, unless it cannot be dialled, as a visitor cannot."""
        if not leads:
            return
        latest = max((entry.met for entry in self._entries.values()), default=0)
        entry = _Entry(_distinct([*leads, *self.leads(peer)])[:MAX_LEADS], latest + 1)
        self._entries[peer] = entry
        forgotten = [p for p in self._by_latest_meeting()[MAX_MET:] if p not in self._given]
        for old in forgotten:
            del self._entries[old]
        text = json.dumps([(str(address), trust) for address, trust in entry.leads])
        with self._database:
            self._database.executemany("DELETE FROM peers WHERE id = ?", [(p,) for p in forgotten])
            self._database.execute(
                "INSERT OR REPLACE INTO peers VALUES (?, ?, ?)", (peer, text, entry.met)
            )

    def part(self, peer: str, now: float) -> None:
        """Both ends will redial; chance keeps them from doing so at once."""
        if entry := self._entries.get(peer):
            entry.due = now + self._random.uniform(0.02, 0.2) * self._redial

    def fail(self, peer: str, now: float) -> None:
        if not (entry := self._entries.get(peer)):
            return
        entry.failures += 1
        if not entry.met and peer not in self._given and entry.failures >= _TRIES_FOR_HEARSAY:
            del self._entries[peer]
            return
        if peer not in self._regulars():
            longest = _LONGEST_WAIT
        else:
            longest = self._redial * (1 if entry.failures < _EAGER_TRIES else 8)
        wait = min(self._redial / 32 * 2 ** min(entry.failures, 20), longest)
        entry.due = now + wait * self._random.uniform(0.5, 1)

    def due(self, now: float, busy: Collection[str]) -> tuple[list[str], list[str]]:
        """Whom to dial: the regulars, and others with the most promising first.

        Regulars are the peers given by the user and those met last. They are redialled even by a
        node with enough peers, or the two sides of a healed partition would never meet again.
        """
        peers = [p for p, entry in self._entries.items() if entry.due <= now and p not in busy]
        if not peers:
            return [], []
        self._random.shuffle(peers)
        peers.sort(key=lambda peer: (peer not in self._given, self._entries[peer].failures))
        regulars = self._regulars()
        return [p for p in peers if p in regulars], [p for p in peers if p not in regulars]

    def _regulars(self) -> set[str]:
        return {*self._given, *self._by_latest_meeting()[:REGULARS]}

    def _by_latest_meeting(self) -> list[str]:
        met = [peer for peer, entry in self._entries.items() if entry.met]
        return sorted(met, key=lambda peer: -self._entries[peer].met)


def _distinct(leads: Iterable[Lead]) -> list[Lead]:
    first: dict[Address, Lead] = {}
    for lead in leads:
        first.setdefault(lead.address, lead)
    return list(first.values())
