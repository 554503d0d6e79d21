"""Published warriors as Redcode files."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from common.text import printable_lines
from corewar.generality import generality
from corewar.redqueen.payloads import CHAMPION, PANEL, Candidate, Champion, PanelClaim
from corewar.redqueen.scorer import Scorer
from gossip import RecordStore
from qd import Elite

logger = logging.getLogger(__name__)

# Each stage duels its entrants against every panel member: (entrants, rounds).
_STAGES = ((500, 10), (20, 100))


def write_warriors(
    store: RecordStore, elites: Mapping[int, Elite[Candidate]], scorer: Scorer, folder: Path
) -> list[Path]:
    files = {
        "cell-{}-{}.red".format(*scorer.grid.coordinates(cell)): elite.solution
        for cell, elite in elites.items()
    }
    if entrants := _entrants(store, elites.values()):
        files = {"champion.red": _best_dueller(entrants, scorer), **files}
    for name, candidate in files.items():
        (folder / name).write_text(_redcode(candidate, scorer), encoding="utf-8")
    if others := [each for each in folder.glob("cell-*-*.red") if each.name not in files]:
        logger.warning(
            "%s also holds cells of an earlier export, which are left as they are: %s",
            *(folder, ", ".join(sorted(each.name for each in others))),
        )
    return [folder / name for name in files]


def _entrants(store: RecordStore, elites: Iterable[Elite[Candidate]]) -> list[Candidate]:
    """The verified elites, then the latest champions, then the highest claims."""
    champions = (Champion.decode(record.payload) for record in store.records(CHAMPION))
    claims = (PanelClaim.decode(record.payload) for record in store.records(PANEL))
    ordered = [
        *(elite.solution for elite in elites),
        *(each.candidate for each in sorted(champions, key=lambda each: -each.round)),
        *(each.candidate for each in sorted(claims, key=lambda each: -each.fitness)),
    ]
    distinct: dict[str, Candidate] = {}
    for candidate in ordered:
        distinct.setdefault(candidate.id, candidate)
    return list(distinct.values())


def _best_dueller(entrants: list[Candidate], scorer: Scorer) -> Candidate:
    def points(candidate: Candidate, rounds: int) -> float:
        return generality(
            candidate.warrior(scorer.rules), scorer.panel, scorer.rules, rounds=rounds
        ).score

    for places, rounds in _STAGES:
        entrants = sorted(entrants[:places], key=lambda each: (-points(each, rounds), each.id))
    return entrants[0]


def _redcode(candidate: Candidate, scorer: Scorer) -> str:
    # A stranger's comments could hold escape codes for the terminal of whoever prints the file.
    plain = printable_lines(candidate.source)
    source = candidate.model_copy(update={"source": plain}).trusted_source(scorer.rules)
    origin = f"{candidate.operator} by {candidate.model} on node {candidate.author}"
    # The full stop keeps a label that ends in a backslash from joining the next line.
    return f"; Warrior {candidate.id}\n; Said to be {origin}.\n{source.rstrip()}\n"
