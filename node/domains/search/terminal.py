"""The two merged grids as heat maps, who holds their cells, and what was refuted."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from node.render.names import short_id

_MAX_ROWS = 20
# Dark blue to yellow, of rising lightness, so the order shows without telling hues apart.
_SHADES = (
    "white on color(17)",
    "white on color(25)",
    "black on color(37)",
    "black on color(78)",
    "black on color(226)",
)
_MEANINGS = {
    "reported": "each node's own figures, against its own opponents",
    "verified": "replayed here against the fixed panel",
}


def render(summary: dict[str, Any]) -> RenderableType:
    rows, columns = summary["grid"]["axes"]
    parts: list[RenderableType] = []
    for kind, meaning in _MEANINGS.items():
        archive = summary[kind]
        figures = f"QD score {archive['qd_score']:.2f}, coverage {archive['coverage']:.1%}"
        parts.append(Text.assemble((f"{kind.capitalize()}: {figures}", "bold"), f" ({meaning})"))
        parts += [_heat_map(summary["grid"]["edges"], archive["cells"]), Text()]
    parts.append(Text(f"Cells show fitness. Rows: {rows}. Columns: {columns}.", "dim"))
    if summary["reported"]["cells"] or summary["verified"]["cells"]:
        parts.append(_credits(summary))
    return Group(*parts, *_doubts(summary))


def _heat_map(edges: list[list[float]], cells: list[dict[str, Any]]) -> Table:
    fitness = {tuple(cell["cell"]): cell["fitness"] for cell in cells}
    highest = max(fitness.values(), default=0) or 1
    row_bins, column_bins = map(_bins, edges)
    table = Table(box=None, padding=0, header_style="dim")
    table.add_column(style="dim", justify="right")
    for name in column_bins:
        table.add_column(f"{name:^8}", no_wrap=True)
    for row in reversed(range(len(row_bins))):
        values = [fitness.get((row, column)) for column in range(len(column_bins))]
        table.add_row(f"{row_bins[row]:>7}\N{NO-BREAK SPACE}", *(_cell(v, highest) for v in values))
    return table


def _cell(fitness: float | None, highest: float) -> Text:
    if fitness is None:
        return Text(f"{'·':^8}", "dim")
    shade = _SHADES[min(int(fitness / highest * len(_SHADES)), len(_SHADES) - 1)]
    return Text(f"{fitness:^8.2f}", shade)


def _bins(edges: list[float]) -> list[str]:
    names = [_brief(edge) for edge in edges]
    return [f"<{names[0]}", *(f"≥{name}" for name in names)] if names else ["all"]


def _brief(number: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def _credits(summary: dict[str, Any]) -> Table:
    reported, verified = (
        Counter((_holder(cell), cell["model"]) for cell in summary[kind]["cells"])
        for kind in _MEANINGS
    )
    table = Table("cells held by", "model", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[1].overflow = "fold"
    for kind in _MEANINGS:
        table.add_column(kind, justify="right")
    holders = sorted(reported | verified, key=lambda key: (-verified[key], -reported[key], key))
    for holder in holders:
        author, model = holder
        table.add_row(Text(author), Text(model), str(reported[holder]), str(verified[holder]))
    return table


def _holder(cell: dict[str, Any]) -> str:
    """A node may report a peer's warrior, but only the one who signed answers for the figure."""
    names = dict.fromkeys([cell["author"], cell["signed_by"]])
    return " via ".join(map(short_id, names))


def _doubts(summary: dict[str, Any]) -> list[Text]:
    by_author = Counter(claim["author"] for claim in summary["refuted"])
    lines = [
        f"Refuted: {count} of the claims of {author}. --exclude leaves a node out."
        for author, count in by_author.most_common(_MAX_ROWS)
    ]
    if len(by_author) > _MAX_ROWS:
        lines.append(f"Claims of {len(by_author) - _MAX_ROWS} more were refuted; see --json.")
    if unchecked := summary["verified"]["unchecked"]:
        lines.append(f"{unchecked} claims are unchecked: false ones used up their cells' replays.")
    return [Text(line, "yellow") for line in lines]
