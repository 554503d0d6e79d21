"""`DIR/evaluation`: a database and a lock of its own, so that the node may be running."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from acdc.errors import AcdcError
from common.database import Schema, open_to_write
from common.files import locked

FOLDER = "evaluation"
FILE = "evaluation.sqlite"

# `results` keeps the work of every run. The other tables describe the latest one.
_VERSION_1 = """
CREATE TABLE results (key TEXT PRIMARY KEY, value NOT NULL);
CREATE TABLE summary (json TEXT NOT NULL);
CREATE TABLE members (pedigree BLOB NOT NULL);
CREATE TABLE items (benchmark TEXT, id TEXT, text TEXT, reference TEXT);
CREATE TABLE answers (
    benchmark TEXT, item TEXT, respondent TEXT, reply TEXT NOT NULL, correct INTEGER,
    PRIMARY KEY (benchmark, item, respondent)) WITHOUT ROWID"""
SCHEMA = Schema([_VERSION_1], error=AcdcError)
# A file may lack it, and is then never asked for it.
_VECTORS = "CREATE TABLE IF NOT EXISTS vectors (task TEXT PRIMARY KEY, vector TEXT NOT NULL)"


@contextmanager
def open_database(node: Path) -> Iterator[sqlite3.Connection]:
    """Holds the lock, which also guards the weights beside the database."""
    folder = node / FOLDER
    in_use = AcdcError(f"Another `evaluate` or `ask` is using {folder}. Wait for it, or stop it.")
    with (
        locked(folder / "lock", in_use),
        explaining_damage(folder / FILE),
        open_to_write(folder / FILE, SCHEMA) as database,
    ):
        database.execute(_VECTORS)
        yield database


@contextmanager
def explaining_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise AcdcError(
                "The disk is full. Free some space and run the same command, to resume."
            ) from None
        raise AcdcError(
            f"Can't use {file}: {error}. Move it away, and run `acdc-node evaluate` again."
        ) from None
