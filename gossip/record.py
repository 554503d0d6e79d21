"""The one thing that nodes share: a signed payload in one of its author's slots."""

import hashlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from gossip.identity import Identity, is_signed_by, key_of

MAX_PAYLOAD = 1 << 20
MAX_SLOT_NAME = 64
MAX_VERSION = 2**53 - 1  # exact in JavaScript too
_CONTEXT = b"acdc-node/record/1"


@dataclass(frozen=True)
class Slot:
    """What a slot may hold. `check` raises ValueError, and must say the same on every node."""

    max_bytes: int
    check: Callable[[bytes], object]


@dataclass(frozen=True)
class Record:
    experiment: str
    author: str
    slot: str
    version: int
    payload: bytes
    signature: bytes

    @classmethod
    def sign(
        cls, identity: Identity, experiment: str, slot: str, version: int, payload: bytes
    ) -> Self:
        unsigned = cls(experiment, identity.id, slot, version, payload, b"")
        return replace(unsigned, signature=identity.sign(unsigned._signed_bytes()))

    @cached_property
    def hash(self) -> bytes:
        """Leaves the signature out, so that signing again makes no new record."""
        return hashlib.sha256(self._signed_bytes()).digest()

    def is_authentic(self) -> bool:
        return is_signed_by(self.author, self._signed_bytes(), self.signature)

    def _signed_bytes(self) -> bytes:
        # Plain concatenation: a verifier in another language needs no canonical encoder.
        slot = self.slot.encode()
        prefix = _CONTEXT + bytes.fromhex(self.experiment) + key_of(self.author)
        return prefix + struct.pack(">QB", self.version, len(slot)) + slot + self.payload
