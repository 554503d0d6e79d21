"""AC/DC (arXiv 2604.14969) as a domain of the runtime."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acdc import records
from acdc.options import Options
from acdc.reported import Reported, summarise
from acdc.settings import Settings
from gossip import Blobs, RecordStore, Slot

if TYPE_CHECKING:
    from acdc.coevolution.evolver import Evolver
    from qd.search.resources import Resources


class Acdc:
    def __init__(self, settings: Settings, options: Options | None = None) -> None:
        self.settings = settings
        self._options = options or Options()

    def slots(self) -> Mapping[str, Slot]:
        return records.slots(self.settings)

    def evolve(self, resources: "Resources") -> AbstractAsyncContextManager["Evolver | None"]:
        # Every command imports this module, and only `join` needs all that evolution does.
        from acdc.coevolution.evolver import open_evolver

        return open_evolver(self.settings, self._options, resources)

    def summarise(self, store: RecordStore, cache: sqlite3.Connection) -> dict[str, Any]:
        """Nothing is replayed, so nothing is cached: checking a claim takes the model's weights."""
        return summarise(store, self.settings)

    async def export(
        self, store: RecordStore, blobs: Blobs, folder: Path, nodes: Sequence[Path] = ()
    ) -> list[Path]:
        from acdc.evaluation.weights import Sources
        from acdc.export import export

        reported = Reported.of(store, self.settings)
        sources = Sources(reported.offers, blobs, nodes, self._options.seed_copies)
        return await export(reported, store.experiment, self.settings, sources, folder)
