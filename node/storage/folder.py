"""A node's folder: its key, its experiment, its database, and what it has spent."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from string import digits
from typing import Any

from backends import Ledger
from common.database import Schema, delete_database, open_to_read, open_to_write, version_of
from common.errors import UserError
from common.files import locked, write_atomically
from gossip import Identity
from node.storage.experiment import Experiment
from node.storage.experiment_file import write_experiment

# The other tables are made by whatever first uses them, so a migration may find one missing.
SCHEMA = Schema(
    ["CREATE TABLE node (name TEXT PRIMARY KEY, value TEXT)"],
    refusal="{file.parent} was written by a later release (database version {found}; this one "
    "reads {known}). Upgrade acdc-node.",
)

KEY = "key"
EXPERIMENT = "experiment.toml"
DATABASE = "node.sqlite"
ADDRESS = "address"
PRIVATE = "private"


class Folder:
    """Held by one process at a time; see `open_folder`."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path = path
        self.database = database
        self.identity = Identity.load_or_create(path / KEY)

    def recall(self, name: str) -> Any:
        return _recall(self.database, name)

    def remember(self, name: str, value: object) -> None:
        with self.database:
            self.database.execute("REPLACE INTO node VALUES (?, ?)", (name, json.dumps(value)))

    def experiment(self) -> Experiment | None:
        """None until `adopt`."""
        return _experiment_of(self.path, self.database) if self.recall("experiment") else None

    def adopt(self, experiment: Experiment, *, private: bool = False) -> None:
        path = self.path / EXPERIMENT
        if not path.exists():
            write_experiment(experiment, path)
        elif Experiment.read(path).id != experiment.id:
            raise UserError(
                f"{path} is another experiment than {experiment.title}. Choose another --dir."
            )
        if private:
            (self.path / PRIVATE).touch()
        self.remember("experiment", experiment.id)

    def write_addresses(self, addresses: tuple[str, ...]) -> None:
        write_atomically(self.path / ADDRESS, "".join(f"{each}\n" for each in addresses))


def lock_folder(path: Path) -> AbstractContextManager[None]:
    in_use = f"Another acdc-node is using the folder {path}. Stop it, or choose another with --dir."
    return locked(path / "lock", UserError(in_use))


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_folder(path))
        except OSError as error:
            raise UserError(
                f"Can't use {path} as a folder: {error.strerror}. Choose another with --dir."
            ) from None
        # Scripts wait for this file, so one left by a killed node must not mislead them.
        (path / ADDRESS).unlink(missing_ok=True)
        with explaining_damage(path):
            _discard_unless_joined(path / DATABASE)
            database = stack.enter_context(open_to_write(path / DATABASE, SCHEMA))
        yield Folder(path, database)


@contextmanager
def read_folder(path: Path) -> Iterator[tuple[Experiment, sqlite3.Connection]]:
    """Look into a folder without changing it, even while its node runs."""
    file = path / DATABASE
    if not file.is_file():
        inner = sorted(each.parent for each in path.glob(f"*/{DATABASE}"))
        remedy = "Name the --dir of `acdc-node join`."
        if inner:
            first = str(inner[0])
            remedy = f"Did you mean {first.rstrip(digits) + '*' if inner[1:] else first}?"
        raise UserError(f"{path} is not a node's folder: it has no {DATABASE}. {remedy}")
    with explaining_damage(path), open_to_read(file, SCHEMA) as database:
        if not version_of(database):
            raise UserError(f"The node in {path} has not started yet. Try again in a moment.")
        yield _experiment_of(path, database), database


def has_joined(path: Path) -> bool:
    """False for a folder whose node never got as far as adopting an experiment."""
    if not (path / DATABASE).is_file():
        return False
    with explaining_damage(path), open_to_read(path / DATABASE, SCHEMA) as database:
        return bool(version_of(database) and _recall(database, "experiment"))


def _discard_unless_joined(file: Path) -> None:
    """A start that failed may have left peers' records, of an experiment never adopted."""
    if file.exists():
        with open_to_write(file, SCHEMA) as database:
            if _recall(database, "experiment"):
                return
    delete_database(file)


def _recall(database: sqlite3.Connection, name: str) -> Any:
    row = database.execute("SELECT value FROM node WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else None


def _experiment_of(path: Path, database: sqlite3.Connection) -> Experiment:
    adopted = _recall(database, "experiment")
    if not adopted:
        raise UserError(f"{path} has not joined a network yet. Run `acdc-node join` on it first.")
    experiment = Experiment.read(path / EXPERIMENT)
    if experiment.id != adopted:
        raise UserError(
            f"{path / EXPERIMENT} was changed, and no longer fits the folder's records. "
            "Undo the change, or run the new file with --experiment and another --dir."
        )
    return experiment


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"Can't open {path / DATABASE}: {error}. Restore it from a backup, or move it away: "
            "the node then gets the network's records from its peers, but forgets what it has "
            "spent, and its --max-cost."
        ) from None


def spent_in(folders: Iterable[Path]) -> float:
    return sum((ledger.cost for ledger in _ledgers(folders)), 0.0)


def any_has_cost_cap(folders: Iterable[Path]) -> bool:
    return any(ledger.max_cost is not None for ledger in _ledgers(folders))


def share_evenly(cap: float, payers: Sequence[Path], everyone: Iterable[Path]) -> list[float]:
    """Each payer's own cap: what it has spent, and an equal part of what `everyone` has left."""
    left = max(0.0, cap - spent_in(everyone))
    return [spent_in([folder]) + left / len(payers) for folder in payers]


def _ledgers(folders: Iterable[Path]) -> Iterator[Ledger]:
    for folder in filter(has_joined, folders):
        with read_folder(folder) as (_, database):
            yield Ledger(database)
