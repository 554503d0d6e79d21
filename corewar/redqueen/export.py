"""A network's best warrior, and published warriors as Redcode files."""

from collections.abc import Iterable

from common.text import printable_lines
from corewar.generality import generality
from corewar.redqueen.problem import RedQueen
from gossip import RecordStore
from qd import Elite
from qd.search.payloads import CHAMPION, PANEL, Candidate, Champion, PanelClaim

# Each stage duels its entrants against every panel member: (entrants, rounds).
_STAGES = ((500, 10), (20, 100))


def best_dueller(
    problem: RedQueen, store: RecordStore, elites: Iterable[Elite[Candidate]]
) -> Candidate | None:
    def points(candidate: Candidate, rounds: int) -> float:
        warrior = problem.warrior(candidate)
        return generality(warrior, problem.panel, problem.rules, rounds=rounds).score

    entrants = _entrants(store, elites)
    for places, rounds in _STAGES:
        entrants = sorted(entrants[:places], key=lambda each: (-points(each, rounds), each.id))
    return entrants[0] if entrants else None


def to_redcode(problem: RedQueen, candidate: Candidate) -> str:
    # A stranger's comments could hold escape codes for the terminal of whoever prints the file.
    plain = printable_lines(candidate.source)
    source = problem.describe(candidate.model_copy(update={"source": plain})).text
    origin = f"{candidate.operator} by {candidate.model} on node {candidate.author}"
    # The full stop keeps a label that ends in a backslash from joining the next line.
    return f"; Warrior {candidate.id}\n; Said to be {origin}.\n{source.rstrip()}\n"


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
