"""What a node lends to whatever evolves on it."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from backends import Ledger, Spec
from gossip import Blobs, RecordStore


@dataclass(frozen=True)
class Resources:
    """What a node lends its domain. All of it is the volunteer's choice, none the network's."""

    author: str
    folder: Path
    database: sqlite3.Connection  # for the event loop's thread only
    store: RecordStore  # to read; sharing goes through `Evolver.shared`
    blobs: Blobs
    ledger: Ledger
    backend: Spec
    seed: int
    workers: int
    max_disk: int
    max_memory: int | None
    rounds: int | None  # the folder's total, so that no call is started past it
    calls: int | None  # a round's calls, if the volunteer overrides the experiment
