"""The archives that the page draws: the two merged ones, and each node's own two."""

from typing import Any

from node.report.grid.published import Published

Cell = dict[str, Any]  # fitness, id, author, signed_by and model
Grids = dict[str, list[Cell | None]]  # "verified" and "reported", each by cell


def merged(published: Published, cells: int) -> Grids:
    archives = published.verified, published.reported
    verified, reported = ({cell: vars(each) for cell, each in a.items()} for a in archives)
    return _listed(verified, reported, cells)


def of_node(published: Published, author: str, cells: int) -> Grids:
    """Under "verified" stand its claims, which are replayed only if they lead."""
    claims = {
        cell: {
            "fitness": claim.fitness,
            "id": claim.candidate.id,
            "author": author,
            "signed_by": author,
            "model": claim.candidate.model,
        }
        for cell, claim in published.claims.get(author, {}).items()
    }
    snapshot = published.snapshots.get(author)
    entries = {
        each.cell: {**vars(each), "signed_by": author}
        for each in (snapshot.entries if snapshot else ())
    }
    return _listed(claims, entries, cells)


def fitnesses(grids: Grids) -> dict[str, list[float | None]]:
    """A thousand nodes fit a page in this form."""
    return {
        kind: [round(cell["fitness"], 2) if cell else None for cell in cells]
        for kind, cells in grids.items()
    }


def ids(*archives: Grids) -> list[str]:
    """Verified before reported, and the fittest first."""
    cells = (
        cell
        for grids in archives
        for cells in grids.values()
        for cell in sorted(filter(None, cells), key=lambda cell: -cell["fitness"])
    )
    return list(dict.fromkeys(cell["id"] for cell in cells))


def _listed(verified: dict[int, Cell], reported: dict[int, Cell], cells: int) -> Grids:
    return {
        "verified": [verified.get(cell) for cell in range(cells)],
        "reported": [reported.get(cell) for cell in range(cells)],
    }
