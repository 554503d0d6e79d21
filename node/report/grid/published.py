"""A search's records, each decoded once, and which claims the replays leave standing."""

from collections.abc import Iterator

from gossip import RecordStore
from qd import Grid
from qd.search.payloads import ARCHIVE, CHAMPION, PANEL, Candidate, Champion, PanelClaim, Snapshot
from qd.search.verification import Merged


class Published:
    def __init__(self, store: RecordStore, summary: Merged, grid: Grid) -> None:
        self._store = store
        self.verified = {grid.number(each.cell): each for each in summary.verified.cells}
        self.reported = {grid.number(each.cell): each for each in summary.reported.cells}
        self.snapshots = {
            record.author: Snapshot.decode(record.payload) for record in store.records(ARCHIVE)
        }
        # By author and cell. Where no claim was verified, all are refuted or unchecked.
        self.claims: dict[str, dict[int, PanelClaim]] = {}
        refuted = {(each.author, grid.number(each.cell)) for each in summary.refuted}
        for record in store.records(PANEL):
            cell = int(record.slot.removeprefix(PANEL))
            if cell in self.verified and (record.author, cell) not in refuted:
                self.claims.setdefault(record.author, {})[cell] = PanelClaim.decode(record.payload)

    def candidates(self) -> Iterator[Candidate]:
        """Those of the verified cells first, so that no copy of one takes its credit."""
        for cell, elite in self.verified.items():
            yield self.claims[elite.signed_by][cell].candidate
        for claims in self.claims.values():
            yield from (claim.candidate for claim in claims.values())
        for record in self._store.records(CHAMPION):
            yield Champion.decode(record.payload).candidate
