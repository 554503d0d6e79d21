"""The tables and records that every step of a node's evolution works on."""

import random
import sqlite3

from acdc.coevolution.inbox import Inbox
from acdc.coevolution.outbox import Outbox
from acdc.coevolution.pool import Pool
from acdc.coevolution.population import Population
from acdc.coevolution.tally import Tally
from acdc.settings import Settings
from gossip import RecordStore

_TAIL_RINGS = 8  # a discarded model is remembered for long after peers have dropped it too


class State:
    def __init__(
        self,
        settings: Settings,
        database: sqlite3.Connection,
        store: RecordStore,
        author: str,
        seed: int,
    ) -> None:
        self.settings = settings
        self.database = database
        self.author = author
        self._seed = seed
        self.inbox = Inbox(store, author, settings.pool)
        with database:
            self.outbox = Outbox(database, settings)
            self.pool = Pool(database, settings.pool)
            self.population = Population(database, tail=_TAIL_RINGS * settings.model_slots)
            self.marks = Tally(database, "marks")  # how far the work has come
            self.counts = Tally(database, "counts")  # what came of it, for people
            self.heard = Tally(database, "heard")  # breeders' generations at the last task phase

    def random(self, purpose: str, *numbers: int) -> random.Random:
        """The same draws after a restart, and other draws on every other node."""
        return random.Random(f"{self._seed} {self.author} {purpose} {numbers}")
