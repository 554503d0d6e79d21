"""What a node has to share, as payloads by slot."""

from collections.abc import Iterable

from corewar.redqueen.arena import Scored
from corewar.redqueen.journal import Journal
from corewar.redqueen.payloads import (
    ARCHIVE,
    CHAMPION,
    PANEL,
    Champion,
    Entry,
    PanelClaim,
    Snapshot,
)
from gossip import RecordStore
from qd import Archive, Elite


class Outbox:
    """`claim` and `champion` only make payloads; they are shared once the journal holds them."""

    def __init__(self, journal: Journal, store: RecordStore, author: str, ring: int) -> None:
        self._journal = journal
        self._store = store
        self._author = author
        self._ring = ring
        self._at_start = journal.shared()

    def payloads(self, elites: Iterable[Elite[Scored]]) -> dict[str, bytes]:
        entries = [
            Entry(
                cell=elite.cell,
                fitness=elite.fitness,
                id=elite.id,
                author=elite.solution.candidate.author,
                model=elite.solution.candidate.model,
            )
            for elite in elites
        ]
        kept = {s: p for s, p in self._journal.shared().items() if not self._is_outdone(s, p)}
        return {**kept, ARCHIVE: Snapshot(entries=entries).encode()}

    def claim(self, on_panel: Elite[Scored]) -> dict[str, bytes]:
        """Nothing, unless this is the node's best in its panel cell."""
        slot = f"{PANEL}{on_panel.cell}"
        best = self._journal.shared().get(slot)
        if best and PanelClaim.decode(best).fitness >= on_panel.fitness:
            return {}
        claim = PanelClaim(candidate=on_panel.solution.candidate, fitness=on_panel.fitness)
        return {slot: claim.encode()}

    def champion(self, archive: Archive[Scored], number: int) -> dict[str, bytes]:
        if not archive:
            return {}
        best = archive.best()
        champion = Champion(candidate=best.solution.candidate, round=number, fitness=best.fitness)
        return {f"{CHAMPION}{number % self._ring}": champion.encode()}

    def _is_outdone(self, slot: str, payload: bytes) -> bool:
        """A folder restored from a backup must not undo what its key has published since."""
        record = self._store.get(self._author, slot)
        if record is None or record.payload == payload:
            return False
        if slot.startswith(PANEL):
            return PanelClaim.decode(record.payload).fitness >= PanelClaim.decode(payload).fitness
        if payload != self._at_start.get(slot):
            return False  # a fresh champion counts, though the folder has forgotten some rounds
        return Champion.decode(record.payload).round > Champion.decode(payload).round
