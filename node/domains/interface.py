"""What the runtime asks of a domain. Domains match these protocols without importing them."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol

from gossip import Blobs, RecordStore, Slot
from qd.search.resources import Resources


class Evolver(Protocol):
    """One node's evolution. Its state lives in the database, so it resumes where it stopped."""

    @property
    def backend(self) -> str:
        """What proposes this node's candidates, as peers may see it: no URL, path or key."""

    @property
    def rounds(self) -> int:
        """The rounds finished in this folder."""

    @property
    def settled_calls(self) -> int | None:
        """The calls whose outcome is in the archive. None if no call is made ahead of its round."""

    async def run_round(self) -> None:
        """Take what peers sent from the store and finish one round.

        Raises `backends.BudgetError` when a cap leaves no way to go on.
        """

    def shared(self) -> Mapping[str, bytes]:
        """Payloads by slot, from committed state. The runtime publishes those that changed."""

    def counts(self) -> Mapping[str, int]:
        """Totals for the progress line: outcomes, and `received` and `novel` for peers' work."""

    def pulse(self) -> object:
        """A value that keeps changing during a long step or a wait for peers, but not in a hang."""

    def standing(self) -> tuple[float, float]:
        """This node's own QD score and coverage."""


class Domain(Protocol):
    """A domain under one experiment's settings."""

    def slots(self) -> Mapping[str, Slot]:
        """Every slot that an author may fill, `progress` aside."""

    def evolve(self, resources: Resources) -> AbstractAsyncContextManager[Evolver | None]:
        """Yields None if the node has no work, and only keeps and passes on records."""

    def summarise(self, store: RecordStore, cache: sqlite3.Connection) -> dict[str, Any]:
        """The domain's part of the aggregate, as JSON: `reported`, `verified`, `refuted`, …"""

    async def export(
        self, store: RecordStore, blobs: Blobs, folder: Path, nodes: Sequence[Path] = ()
    ) -> list[Path]:
        """Write the network's best work into `folder`, and name what was written.

        `nodes` are the folders that the records came from, where a domain may have kept more.
        """
