"""Blobs over streams: served from disk, and fetched from one holder after another."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from sqlite3 import Connection as Database
from typing import Annotated

import anyio
from pydantic import Field, TypeAdapter

from gossip.adapter.connection import Connection
from gossip.adapter.dialer import Dialer
from gossip.adapter.host import Host
from gossip.adapter.limits import PEER_FAULTS
from gossip.adapter.streams import Stream
from gossip.blobs import HASH_BYTES, BlobRef, Download, LocalBlobs
from gossip.codec import pack
from gossip.errors import ProtocolError
from gossip.identity import is_id
from gossip.wire import decode, expect

PROTOCOL = "/acdc-node/blobs/1"
MAX_DOWNLOADS = 4  # at once; the rest wait

_REQUEST: TypeAdapter[tuple[str, int | None]] = TypeAdapter(
    tuple[
        Annotated[str, Field(strict=True, max_length=64)],
        Annotated[int, Field(strict=True, ge=0)] | None,
    ]
)


class Transfers:
    def __init__(self, host: Host, dialer: Dialer, database: Database) -> None:
        self.blobs = LocalBlobs(database, self._download)
        self._host = host
        self._dialer = dialer
        self._downloads = anyio.Semaphore(MAX_DOWNLOADS)
        host.handlers[PROTOCOL] = self._serve

    async def _serve(self, connection: Connection, stream: Stream) -> None:
        await connection.greeted.wait()
        blob, start = expect(_REQUEST, decode(await stream.read_frame(128)))
        offer = self.blobs.offer(blob)
        await stream.send_frame(pack(offer.ref.size if offer else None))
        if offer is None:
            return
        if start is None:
            await stream.send(offer.manifest)
            return
        for index in range(start, offer.ref.chunks):
            chunk = await offer.read(index)
            if chunk is None:
                self.blobs.withdraw(offer)
                return
            await stream.send(chunk)

    async def _download(self, download: Download, holders: Sequence[str]) -> None:
        """Ask the holders that are connected, then any peer that has it, then the other holders."""
        named = [peer for peer in dict.fromkeys(holders) if peer != self._host.id and is_id(peer)]
        async with self._downloads:
            tried: set[str] = set()
            while not download.is_complete:
                peer = await self._first_to_have(download.ref, tried, named)
                peer = peer or next((peer for peer in named if peer not in tried), None)
                if peer is None:
                    return
                tried.add(peer)
                await self._drain(peer, download)

    async def _first_to_have(self, ref: BlobRef, tried: set[str], named: list[str]) -> str | None:
        """All are asked at once, so a frozen peer delays only a blob that nobody near has."""
        members = [member for member in self._host.members if member.peer not in tried]
        found: list[str] = []

        async def inquire(member: Connection) -> None:
            if member.peer not in named and any(other.peer in named for other in members):
                await anyio.sleep(0.25)
            with self._host.supervisor.watching():
                async with await member.open(PROTOCOL) as stream:
                    if await stream.ask((ref.id, ref.chunks), 16) == ref.size:
                        found.append(member.peer)
                        inquiries.cancel_scope.cancel()
                        return
            tried.add(member.peer)

        async with anyio.create_task_group() as inquiries:
            for member in members:
                inquiries.start_soon(inquire, member)
        return next(iter(found), None)

    async def _drain(self, peer: str, download: Download) -> None:
        """Come back to a holder as long as that brings chunks: circuits end, and links break."""
        setbacks = 0
        while not download.is_complete and setbacks < 2:
            before = download.next_chunk
            async with self._connected(peer) as connection:
                if connection is None:
                    return
                try:
                    await self._receive(connection, download)
                    return
                except PEER_FAULTS as fault:
                    self._host.supervisor.note(fault)
                    if isinstance(fault, ProtocolError):
                        return
                    if isinstance(fault, TimeoutError):
                        setbacks += 1
            setbacks = 0 if download.next_chunk > before else setbacks + 1

    @asynccontextmanager
    async def _connected(self, peer: str) -> AsyncIterator[Connection | None]:
        if connection := self._host.connection_to(peer):
            yield connection
            return
        connection = await self._dialer.reach_any(await self._dialer.locate(peer))
        try:
            yield connection
        finally:
            # A relay has few circuits to give, and every new holder would add a connection.
            is_circuit = connection and connection.dialled and connection.dialled.relay
            if connection and (is_circuit or self._host.room(outbound=True) < 0):
                connection.close()

    async def _receive(self, connection: Connection, download: Download) -> None:
        ref = download.ref
        if download.manifest is None:
            async with await connection.open(PROTOCOL) as stream:
                if await stream.ask((ref.id, None), 16) != ref.size:
                    return
                manifest = await stream.read(ref.chunks * HASH_BYTES)
            await download.begin(manifest)
        async with await connection.open(PROTOCOL) as stream:
            if await stream.ask((ref.id, download.next_chunk), 16) == ref.size:
                while not download.is_complete:
                    await download.append(await stream.read(ref.chunk_size(download.next_chunk)))
