"""The records that a node holds, in SQLite.

What a store shares depends only on the set of records it was ever offered, not on their order:
in a slot the higher (version, hash) wins, and past the cap the lowest authors stay. The one local
exception is a node's own records, which it keeps even past the cap, but then does not share.
"""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat

from gossip.identity import Identity, id_of, is_id, key_of
from gossip.record import MAX_PAYLOAD, MAX_SLOT_NAME, MAX_VERSION, Record, Slot
from gossip.summary import Summary

logger = logging.getLogger(__name__)

MAX_SLOTS = 4096
_BATCH = 1024

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS records (
        author TEXT NOT NULL, slot TEXT NOT NULL, version INTEGER NOT NULL, hash BLOB NOT NULL,
        experiment TEXT NOT NULL, signature BLOB NOT NULL, payload BLOB NOT NULL,
        PRIMARY KEY (author, slot))""",
    "CREATE TABLE IF NOT EXISTS own_authors (author TEXT PRIMARY KEY)",
)
_SELECT = "SELECT experiment, author, slot, version, payload, signature FROM records"
_PREFIXED = "WHERE substr(slot, 1, length(:prefix)) = :prefix ORDER BY author, slot"


def read_records(database: sqlite3.Connection) -> Iterator[Record]:
    """A folder's records, unchecked: `RecordStore.add` checks them. Needs no write access."""
    for row in database.execute(f"{_SELECT} ORDER BY author, slot"):
        if tuple(map(type, row)) == (str, str, str, int, bytes, bytes):
            yield Record(*row)


def _authenticate(records: list[Record], threads: int) -> list[bool]:
    """Checking a signature releases the GIL, and is much of the work of reading a large store."""
    if threads == 1:
        return [record.is_authentic() for record in records]
    size = -(-len(records) // threads)
    parts = [records[start : start + size] for start in range(0, len(records), size)]
    with ThreadPoolExecutor(threads) as pool:
        return list(chain.from_iterable(pool.map(_authenticate, parts, repeat(1))))


class RecordStore:
    def __init__(
        self,
        database: sqlite3.Connection,
        experiment: str,
        slots: Mapping[str, Slot],
        max_authors: int,
    ) -> None:
        if len(slots) > MAX_SLOTS or any(len(name.encode()) > MAX_SLOT_NAME for name in slots):
            raise ValueError(f"at most {MAX_SLOTS} slots, with names of {MAX_SLOT_NAME} bytes")
        self.experiment = experiment
        self.slots = slots
        self.max_authors = max_authors
        self.revision = 0
        self.dropped: Counter[str] = Counter()
        self._database = database
        self._has_warned = False
        # Where the tables exist this neither writes nor commits, so a reader may open a store.
        for statement in _SCHEMA:
            database.execute(statement)
        self._load()

    def _load(self) -> None:
        self._own = {row[0] for row in self._database.execute("SELECT author FROM own_authors")}
        self.summary = Summary(self._hashes_of)
        for author in self.authors()[: self.max_authors]:
            self.summary.touch(key_of(author).hex())

    def get(self, author: str, slot: str) -> Record | None:
        query = f"{_SELECT} WHERE author = ? AND slot = ?"
        row = self._database.execute(query, (author, slot)).fetchone()
        return Record(*row) if row else None

    def records(self, prefix: str = "") -> Iterator[Record]:
        """Those whose slot starts with `prefix`. The store may change while they are read."""
        query = f"SELECT author, slot FROM records {_PREFIXED}"
        for author, slot in self._database.execute(query, {"prefix": prefix}).fetchall():
            if record := self.get(author, slot):
                yield record

    def versions(self, prefix: str = "") -> list[tuple[str, str, int]]:
        query = f"SELECT author, slot, version FROM records {_PREFIXED}"
        return self._database.execute(query, {"prefix": prefix}).fetchall()

    def authors(self) -> list[str]:
        query = "SELECT DISTINCT author FROM records ORDER BY author"
        return [row[0] for row in self._database.execute(query)]

    def inventory(self, author: str) -> dict[str, tuple[int, bytes]]:
        """The version and hash of each of an author's records, ordered by slot."""
        query = "SELECT slot, version, hash FROM records WHERE author = ? ORDER BY slot"
        rows = self._database.execute(query, (author,))
        return {slot: (version, digest) for slot, version, digest in rows}

    def _hashes_of(self, key: str) -> list[bytes]:
        return [digest for _, digest in self.inventory(id_of(bytes.fromhex(key))).values()]

    def digest(self) -> str:
        """Equal on two nodes exactly when they share the same records."""
        return self.summary.hash().hex()

    def admits(self, author: str) -> bool:
        """Whether an author is within the cap. Once out, it never gets back in."""
        return len(self.summary) < self.max_authors or key_of(author).hex() <= self.summary.highest

    def add(self, records: Iterable[Record], *, threads: int = 1) -> list[Record]:
        """Keep the records that are valid and newer, and count the invalid ones in `dropped`."""
        return self._commit(self._welcome(records, threads))

    def write(
        self, identity: Identity, payloads: Mapping[str, bytes], *, after: int = 0
    ) -> list[Record]:
        """Sign and keep the payloads that differ from those stored, with versions above `after`.

        Raises ValueError, and keeps none, if peers would refuse one of them.
        """
        if identity.id not in self._own:
            with self._database:
                query = "INSERT OR IGNORE INTO own_authors VALUES (?)"
                self._database.execute(query, (identity.id,))
            self._own.add(identity.id)
        version = max(after, self.latest_version(identity.id))
        signed = []
        for slot, payload in payloads.items():
            stored = self.get(identity.id, slot)
            if stored is None or stored.payload != payload:
                self._check_payload(slot, payload)
                version += 1
                signed.append(Record.sign(identity, self.experiment, slot, version, payload))
        self._commit(signed)
        if not self._has_warned and not self.admits(identity.id):
            self._has_warned = True
            logger.warning(
                "This experiment has its %d authors, and keeps those with the lowest ids, so peers "
                "will not keep this node's work. It goes on locally. To take part, start again in "
                "a new folder, which draws a new id.",
                self.max_authors,
            )
        return signed

    def latest_version(self, author: str) -> int:
        query = "SELECT coalesce(max(version), 0) FROM records WHERE author = ?"
        return int(self._database.execute(query, (author,)).fetchone()[0])

    def _check_payload(self, name: str, payload: bytes) -> None:
        slot = self.slots.get(name)
        if slot is None:
            raise ValueError(f"the experiment has no slot {name!r}")
        if len(payload) > min(slot.max_bytes, MAX_PAYLOAD):
            raise ValueError(f"{len(payload)} bytes are too many for the slot {name!r}")
        slot.check(payload)

    def _welcome(self, records: Iterable[Record], threads: int) -> Iterator[Record]:
        """The cheap tests come first: most records offered are already held."""
        wanted = filter(self._is_wanted, records)
        while batch := list(islice(wanted, _BATCH)):
            for record, is_authentic in zip(batch, _authenticate(batch, threads), strict=True):
                if not is_authentic:
                    self.dropped["bad signature"] += 1
                # An earlier record of the batch may have outdated this one.
                elif self._is_wanted(record) and self._has_valid_payload(record):
                    yield record

    def _is_wanted(self, record: Record) -> bool:
        if fault := self._fault_of_form(record):
            self.dropped[fault] += 1
            return False
        return self.admits(record.author) and self._is_newer(record)

    def _has_valid_payload(self, record: Record) -> bool:
        try:
            self._check_payload(record.slot, record.payload)
        except ValueError:
            self.dropped["invalid payload"] += 1
            return False
        return True

    def _fault_of_form(self, record: Record) -> str | None:
        if record.experiment != self.experiment:
            return "other experiment"
        if record.slot not in self.slots:
            return "unknown slot"
        if len(record.payload) > self.slots[record.slot].max_bytes:
            return "oversized"
        return None if is_id(record.author) and 0 < record.version <= MAX_VERSION else "malformed"

    def _is_newer(self, record: Record) -> bool:
        query = "SELECT version, hash FROM records WHERE author = ? AND slot = ?"
        held = self._database.execute(query, (record.author, record.slot)).fetchone()
        return held is None or (record.version, record.hash) > tuple(held)

    def _commit(self, records: Iterable[Record]) -> list[Record]:
        kept: dict[tuple[str, str], Record] = {}
        try:
            with self._database:
                for record in records:
                    self._put(record)
                    kept[record.author, record.slot] = record
        except BaseException:
            self._load()  # the transaction was rolled back, so the summary must be too
            raise
        self.revision += bool(kept)
        return [record for record in kept.values() if self.admits(record.author)]

    def _put(self, record: Record) -> None:
        self._database.execute(
            """INSERT OR REPLACE INTO records
            VALUES (:author, :slot, :version, :hash, :experiment, :signature, :payload)""",
            {**vars(record), "hash": record.hash},
        )
        self.summary.touch(key_of(record.author).hex())
        if len(self.summary) > self.max_authors:
            evicted = id_of(bytes.fromhex(self.summary.highest))
            self.summary.remove(self.summary.highest)
            if evicted not in self._own:
                self._database.execute("DELETE FROM records WHERE author = ?", (evicted,))
