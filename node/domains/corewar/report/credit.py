"""What the Network section shows of Core War: the board, the arrivals and the refuted claims."""

from collections import Counter
from typing import Any, NamedTuple

from node.domains.corewar.report.published import Published
from node.report.section import Arrivals, Board, Credit, Refutation

_NOTE = (
    "A node opened a cell of the verified grid if it claimed it before it had heard of any other "
    "claim there; of several, the one that took fewest calls. A replay proves a warrior's score. "
    "Who came first, and which model wrote it, is the nodes' own word."
)


class Opener(NamedTuple):
    author: str
    model: str
    calls: int


def openers(published: Published) -> dict[int, Opener]:
    """By cell. Nodes share no clock, so "first" means unaware of any other, then fewest calls."""
    firsts = sorted(
        (not claim.opened, claim.steps[0].calls, author, cell, claim.first_model)
        for author, claims in published.claims.items()
        for cell, claim in claims.items()
        if claim.steps
    )
    return {cell: Opener(author, model, calls) for _, calls, author, cell, model in firsts[::-1]}


def board(published: Published, opened: dict[int, Opener]) -> Board:
    columns = {
        "Opened": Counter((each.author, each.model) for each in opened.values()),
        "Holds, reported": _holders(published.reported),
        "Holds, verified": _holders(published.verified),
    }
    rows = [
        Credit(author, model, [column[author, model] for column in columns.values()])
        for author, model in sorted(set().union(*columns.values()))
    ]
    return Board(list(columns), rows, _NOTE)


def _holders(cells: dict[int, dict[str, Any]]) -> Counter[tuple[str, str]]:
    return Counter((each["author"], each["model"]) for each in cells.values())


def arrivals(published: Published) -> list[Arrivals]:
    return [
        Arrivals(each.author, receiver, each.received, each.novel)
        for receiver, snapshot in published.snapshots.items()
        for each in snapshot.arrivals
    ]


def refutations(summary: dict[str, Any]) -> list[Refutation]:
    def score(cell: list[int], fitness: float) -> str:
        # In full, as a claim may be wrong by one bit.
        return f"{fitness!r} in row {cell[0]}, column {cell[1]}"

    return [
        Refutation(
            author=each["author"],
            by=None,
            subject=f"warrior {each['id'][:8]}",
            claimed=score(each["cell"], each["claimed"]),
            found=score(**each["replayed"]),
        )
        for each in summary["refuted"]
    ]
