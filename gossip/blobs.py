"""Content-addressed files, too large for records.

A blob's manifest is the SHA-256 of each of its chunks, and its id is the hash of its size and
manifest. So whoever knows the id can check the manifest, and then each chunk as it arrives.
"""

import errno
import hashlib
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol
from weakref import WeakValueDictionary

import anyio
from anyio import from_thread, to_thread

from common.database import file_of
from gossip.errors import BlobError, ProtocolError

CHUNK_BYTES = 1 << 20
HASH_BYTES = 32
MAX_BLOB_BYTES = 1 << 40
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@dataclass(frozen=True)
class BlobRef:
    id: str
    size: int

    @property
    def chunks(self) -> int:
        return -(-self.size // CHUNK_BYTES)

    def chunk_size(self, index: int) -> int:
        return min(CHUNK_BYTES, self.size - index * CHUNK_BYTES)


class Blobs(Protocol):
    async def add(self, path: Path) -> BlobRef:
        """Offer a file where it lies, now and after a restart. It must not change."""

    def path(self, blob: str, /) -> Path | None:
        """Where an offered blob lies, if it still does."""

    def remove(self, blob: str, /) -> None:
        """Stop offering a blob. Its file is the caller's to delete."""

    async def fetch(self, ref: BlobRef, to: Path, holders: Sequence[str] = ()) -> None:
        """Put a blob at `to`, whole or not at all, and offer it. `holders` are asked first.

        Raises BlobError if nobody has it, and OSError if the disk is full. What has arrived stays
        in `to` + ".part", from which the next fetch resumes.
        """


def blob_ref(path: Path) -> BlobRef:
    return _describe(path, lambda: None)[0]


def _describe(path: Path, between_chunks: Callable[[], None]) -> tuple[BlobRef, bytes]:
    with path.open("rb") as file:
        manifest = b"".join(_chunk_hashes(file, between_chunks))
        return _ref_of(file.tell(), manifest), manifest


def _chunk_hashes(file: BinaryIO, between_chunks: Callable[[], None]) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        between_chunks()
        yield hashlib.sha256(chunk).digest()


def _ref_of(size: int, manifest: bytes) -> BlobRef:
    digest = hashlib.sha256(b"acdc-node/blob/1" + size.to_bytes(8, "big") + manifest)
    return BlobRef(digest.hexdigest(), size)


def _hash_at(manifest: bytes, index: int) -> bytes:
    return manifest[index * HASH_BYTES : (index + 1) * HASH_BYTES]


@dataclass(frozen=True)
class Offer:
    """A blob on this machine's disk."""

    ref: BlobRef
    path: Path
    manifest: bytes

    async def read(self, index: int) -> bytes | None:
        """A chunk, or None if the file is gone or has changed: other bytes are never served."""
        return await to_thread.run_sync(self._read, index)

    def _read(self, index: int) -> bytes | None:
        try:
            with self.path.open("rb") as file:
                file.seek(index * CHUNK_BYTES)
                chunk = file.read(CHUNK_BYTES)
        except OSError as error:
            if error.errno in _SHORTAGES:  # they pass, and say nothing of the file
                raise
            return None
        return chunk if hashlib.sha256(chunk).digest() == _hash_at(self.manifest, index) else None


class Download:
    """A partial file that grows only by checked chunks, whoever supplies them."""

    def __init__(self, ref: BlobRef, to: Path) -> None:
        self.ref = ref
        self.manifest: bytes | None = None
        self.next_chunk = 0
        self._to = to
        self._part = to.with_name(to.name + ".part")

    @property
    def is_complete(self) -> bool:
        return self.manifest is not None and self.next_chunk == self.ref.chunks

    async def begin(self, manifest: bytes) -> None:
        """Accept a manifest, and find how much an earlier attempt left."""
        if _ref_of(self.ref.size, manifest) != self.ref:
            raise ProtocolError("the manifest is not this blob's", "corrupt blob")
        self.next_chunk = await to_thread.run_sync(self._keep_good_chunks, manifest)
        self.manifest = manifest

    def _keep_good_chunks(self, manifest: bytes) -> int:
        self._part.parent.mkdir(parents=True, exist_ok=True)
        with self._part.open("a+b") as file:
            file.seek(0)
            good = 0
            for digest in _chunk_hashes(file, from_thread.check_cancelled):
                if digest != _hash_at(manifest, good):
                    break
                good += 1
            file.truncate(min(good * CHUNK_BYTES, self.ref.size))
        return good

    async def append(self, chunk: bytes) -> None:
        await to_thread.run_sync(self._append, chunk)

    def _append(self, chunk: bytes) -> None:
        if hashlib.sha256(chunk).digest() != _hash_at(self.manifest or b"", self.next_chunk):
            raise ProtocolError(f"chunk {self.next_chunk} is corrupt", "corrupt blob")
        with self._part.open("ab") as file:
            file.write(chunk)
        self.next_chunk += 1

    async def finish(self) -> None:
        # Flushing gigabytes can take longer than Ctrl-C may.
        await to_thread.run_sync(self._flush, abandon_on_cancel=True)
        self._part.replace(self._to)

    def _flush(self) -> None:
        with self._part.open("ab") as file:
            os.fsync(file.fileno())


class LocalBlobs:
    """The blobs on this machine. `ask_peers` carries on a download that they cannot complete.

    Paths under the database's folder are stored relative to it, so the folder may be moved.
    """

    def __init__(
        self,
        database: sqlite3.Connection,
        ask_peers: Callable[[Download, Sequence[str]], Awaitable[None]] | None = None,
    ) -> None:
        self._database = database
        self._folder = _folder_of(database)
        self._ask_peers = ask_peers
        self._turns: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()
        with database:
            database.execute(
                """CREATE TABLE IF NOT EXISTS blobs (path BLOB PRIMARY KEY, id TEXT NOT NULL,
                size INTEGER NOT NULL, manifest BLOB NOT NULL)"""
            )

    async def add(self, path: Path) -> BlobRef:
        ref, manifest = await to_thread.run_sync(_describe, path, from_thread.check_cancelled)
        self._remember(_real(path), ref, manifest)
        return ref

    def include(self, other: sqlite3.Connection) -> None:
        """Also offer what another folder's database offers. Fetching checks every chunk."""
        folder = _folder_of(other)
        for row in other.execute("SELECT path, id, size, manifest FROM blobs").fetchall():
            name, blob, size, manifest = row
            is_sound = tuple(map(type, row)) == (bytes, str, int, bytes) and size >= 0
            if is_sound and (ref := _ref_of(size, manifest)).id == blob:
                self._remember(_place(folder, name), ref, manifest)

    def _remember(self, path: Path, ref: BlobRef, manifest: bytes) -> None:
        with self._database:
            self._database.execute(
                "INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)",
                (self._name(path), ref.id, ref.size, manifest),
            )

    def _name(self, path: Path) -> bytes:
        if self._folder and path.is_relative_to(self._folder):
            path = path.relative_to(self._folder)
        return os.fsencode(path.as_posix())

    def _offers(self, blob: str) -> Iterator[Offer]:
        query = "SELECT path, size, manifest FROM blobs WHERE id = ? ORDER BY rowid DESC"
        for name, size, manifest in self._database.execute(query, (blob,)).fetchall():
            if _has_size(path := _place(self._folder, name), size):
                yield Offer(BlobRef(blob, size), path, manifest)

    def offer(self, blob: str) -> Offer | None:
        return next(self._offers(blob), None)

    def path(self, blob: str, /) -> Path | None:
        offer = self.offer(blob)
        return offer.path if offer else None

    def remove(self, blob: str, /) -> None:
        with self._database:
            self._database.execute("DELETE FROM blobs WHERE id = ?", (blob,))

    def withdraw(self, offer: Offer) -> None:
        """Stop offering one copy, which has changed."""
        with self._database:
            names = self._name(offer.path), os.fsencode(offer.path)
            self._database.execute("DELETE FROM blobs WHERE path IN (?, ?)", names)

    async def fetch(self, ref: BlobRef, to: Path, holders: Sequence[str] = ()) -> None:
        if not 0 <= ref.size <= MAX_BLOB_BYTES:
            raise BlobError(f"No blob has {ref.size} bytes.")
        async with self._turns.setdefault(to, anyio.Lock()):  # two must not share a partial file
            await self._fetch(ref, to, holders)

    async def _fetch(self, ref: BlobRef, to: Path, holders: Sequence[str]) -> None:
        download = Download(ref, to)
        for offer in self._offers(ref.id):
            if download.is_complete or offer.ref != ref:
                break
            if offer.path != _real(to):
                await self._copy(offer, download)
            elif await self.add(to) == ref:
                return
        if not download.is_complete and self._ask_peers:
            await self._ask_peers(download, holders)
        if not download.is_complete:
            raise BlobError(f"Nobody within reach has the blob {ref.id[:12]!r}.")
        await download.finish()
        self._remember(_real(to), ref, download.manifest or b"")

    async def _copy(self, offer: Offer, download: Download) -> None:
        await download.begin(offer.manifest)
        while not download.is_complete:
            chunk = await offer.read(download.next_chunk)
            if chunk is None:
                self.withdraw(offer)
                return
            await download.append(chunk)


def _folder_of(database: sqlite3.Connection) -> Path | None:
    file = file_of(database)
    return file.parent.resolve() if file else None


def _place(folder: Path | None, name: bytes) -> Path:
    return Path(folder or "", os.fsdecode(name))


def _real(path: Path) -> Path:
    """The file itself may be a link, which is then what is offered."""
    return path.parent.resolve() / path.name


def _has_size(path: Path, size: int) -> bool:
    try:
        return path.is_file() and path.stat().st_size == size
    except OSError:
        return False
