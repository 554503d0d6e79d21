"""The records of a whole network, gathered from folders or from a peer."""

import sqlite3
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, replace
from pathlib import Path

from gossip import Blobs, LocalBlobs, RecordStore, read_records
from node.domain import Domain
from node.domains import domain_of
from node.errors import UserError
from node.experiment import Experiment
from node.folder import open_folder, read_folder
from node.options import Reach, usable_cores
from node.progress import open_store


@dataclass(frozen=True)
class View:
    experiment: Experiment
    domain: Domain
    store: RecordStore
    blobs: Blobs
    cache: sqlite3.Connection
    refresh: Callable[[], Awaitable[object]]


@asynccontextmanager
async def view_folders(paths: Sequence[Path]) -> AsyncIterator[View]:
    """Folders are as untrusted as peers: every record is checked, and no replay is taken over."""
    with ExitStack() as stack:
        folders = [stack.enter_context(read_folder(path)) for path in paths]
        experiment = folders[0][0]
        for path, (other, _) in zip(paths, folders, strict=True):
            if other.id != experiment.id:
                raise UserError(
                    f"{paths[0]} is on experiment {experiment.title}, but {path} is on "
                    f"{other.title}. Their scores can't be merged; aggregate them apart."
                )
        domain = domain_of(experiment)
        scratch = stack.enter_context(closing(scratch_database()))
        store = open_store(scratch, experiment, domain)

        async def refresh() -> None:
            for _, database in folders:
                store.add(read_records(database), threads=_threads())

        blobs = LocalBlobs(scratch)
        for _, database in folders:
            blobs.include(database)
        await refresh()
        yield View(experiment, domain, store, blobs, scratch, refresh)


@asynccontextmanager
async def view_peers(reach: Reach, path: Path | None) -> AsyncIterator[View]:
    """Dial out and listen nowhere. With `path`, records and replays are kept for next time."""
    from node.connection import find_experiment, go_online, greet

    with ExitStack() as stack:
        path = path or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="acdc-node-")))
        folder = stack.enter_context(open_folder(path))
        experiment = await find_experiment(folder, None, reach)
        assert experiment
        domain = domain_of(experiment)
        store = open_store(folder.database, experiment, domain)
        async with go_online(folder, experiment, store, replace(reach, listen=())) as network:
            failures = await greet(network, reach.peers)
            if len(failures) == len(set(reach.peers)):
                raise failures[0]
            folder.adopt(experiment, private=reach.secret is not None)
            if not await network.catch_up():
                raise UserError(
                    "The peer stopped answering before it had sent all its records, so the "
                    "figures would be wrong. Try again, or name another --peer."
                )
            yield View(experiment, domain, store, network.blobs, folder.database, network.catch_up)


def scratch_database() -> sqlite3.Connection:
    """In memory while it is small, and gone when closed."""
    database = sqlite3.connect("")
    # Records of a kilobyte or two fill the default pages poorly, and soon spill the default cache.
    database.executescript("PRAGMA page_size = 32768; PRAGMA cache_size = -32000")
    return database


def without(view: View, authors: Collection[str], database: sqlite3.Connection) -> RecordStore:
    store = open_store(database, view.experiment, view.domain)
    kept = (record for record in view.store.records() if record.author not in authors)
    store.add(kept, threads=_threads())
    return store


def _threads() -> int:
    return min(usable_cores(), 8)
