"""Signed records, their store, and blobs. `gossip.adapter` carries them over libp2p."""

from gossip.address import parse_address
from gossip.blobs import BlobRef, Blobs, LocalBlobs, blob_ref
from gossip.codec import pack, unpack
from gossip.errors import BlobError, MismatchError, NetworkError, PortInUseError, UnreachableError
from gossip.identity import Identity
from gossip.record import Record, Slot
from gossip.store import RecordStore, read_records

__all__ = [
    "BlobError",
    "BlobRef",
    "Blobs",
    "Identity",
    "LocalBlobs",
    "MismatchError",
    "NetworkError",
    "PortInUseError",
    "Record",
    "RecordStore",
    "Slot",
    "UnreachableError",
    "blob_ref",
    "pack",
    "parse_address",
    "read_records",
    "unpack",
]
