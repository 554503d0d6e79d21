"""What this node shares, in rings of slots whose number the experiment fixes."""

import sqlite3
from collections.abc import Collection

from acdc import records
from acdc.records import Journal, Pedigree, Refutation, Refutations, Sample, Sheet
from acdc.settings import Settings
from acdc.tasks import Task


class Outbox:
    def __init__(self, database: sqlite3.Connection, settings: Settings) -> None:
        self._database = database
        self._sizes = records.ring_sizes(settings)
        self._snapshot_every = settings.population.snapshot_every
        database.execute(
            """CREATE TABLE IF NOT EXISTS acdc_outbox (
                serial INTEGER PRIMARY KEY AUTOINCREMENT, slot TEXT NOT NULL UNIQUE,
                item TEXT NOT NULL, payload BLOB NOT NULL)"""
        )

    def payloads(self) -> dict[str, bytes]:
        """Oldest first, so that the versions of their records are in that order too."""
        return dict(self._database.execute("SELECT slot, payload FROM acdc_outbox ORDER BY serial"))

    def put_task(self, task: Task, active: Collection[str]) -> None:
        self._put_in_ring(records.TASKS, task.id, task.encode(), active)

    def put_generation(self, sheet: Sheet, pedigrees: Collection[Pedigree]) -> None:
        self._put_snapshot(records.SCORES, sheet.generation, sheet.encode())
        retained = set(self.retained())
        for pedigree in pedigrees:
            self._put_in_ring(records.MODELS, pedigree.model.id, pedigree.encode(), retained)

    def put_sample(self, sample: Sample) -> None:
        self._put_snapshot(records.REPLIES, sample.generation, sample.encode())

    def put_journal(self, journal: Journal) -> None:
        self._put(records.JOURNAL, "", journal.encode())

    def put_refutation(self, claim: Refutation) -> None:
        others = [each for each in self.refutations() if each.author != claim.author]
        claims = [*others, claim][-records.MAX_REFUTATIONS :]
        self._put(records.REFUTED, "", Refutations(claims=claims).encode())

    def sheets(self) -> list[Sheet]:
        """The current population's, then the snapshots' from the newest back."""
        return [Sheet.decode(payload) for payload in self._newest_first(records.SCORES)]

    def retained(self) -> list[str]:
        return list(dict.fromkeys(model for sheet in self.sheets() for model in sheet.population))

    def journal(self) -> Journal:
        return next(map(Journal.decode, self._newest_first(records.JOURNAL)), Journal())

    def refutations(self) -> list[Refutation]:
        payloads = self._newest_first(records.REFUTED)
        return Refutations.decode(payloads[0]).claims if payloads else []

    def _newest_first(self, prefix: str) -> list[bytes]:
        query = "SELECT payload FROM acdc_outbox WHERE slot GLOB ? ORDER BY serial DESC"
        return [row[0] for row in self._database.execute(query, (f"{prefix}*",))]

    def _put_snapshot(self, ring: str, generation: int, payload: bytes) -> None:
        """A generation replaces the one before, unless that one is a snapshot."""
        snapshot = -(-generation // self._snapshot_every)
        self._put(f"{ring}{snapshot % self._sizes[ring]}", str(generation), payload)

    def _put_in_ring(self, ring: str, item: str, payload: bytes, live: Collection[str]) -> None:
        """Take a free slot, or else the oldest item's, passing over those still in use."""
        query = "SELECT item, slot FROM acdc_outbox WHERE slot GLOB ? ORDER BY serial"
        slots = dict(self._database.execute(query, (f"{ring}*",)))
        if item in slots:
            return
        if len(slots) < self._sizes[ring]:
            self._put(f"{ring}{len(slots)}", item, payload)
        else:
            self._put(slots[min(slots, key=lambda held: held in live)], item, payload)

    def _put(self, slot: str, item: str, payload: bytes) -> None:
        query = "INSERT OR REPLACE INTO acdc_outbox VALUES (NULL, ?, ?, ?)"
        self._database.execute(query, (slot, item, payload))
