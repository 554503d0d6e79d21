"""The whole aggregate: the nodes, then the domain's own view."""

from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from node.render import acdc, corewar
from node.render.names import short_id

_MAX_ROWS = 40
_DOMAINS = {"corewar": corewar.render, "acdc": acdc.render}


def render(summary: dict[str, Any]) -> RenderableType:
    title = Text.assemble(
        (summary["name"], "bold"),
        f"  experiment {summary['experiment'][:12]}, records {summary['records_digest'][:12]}",
    )
    if summary["excluded"]:
        title.append(f", without {', '.join(map(short_id, summary['excluded']))}")
    return Group(title, _nodes(summary["nodes"]), _DOMAINS[summary["domain"]](summary))


def _nodes(nodes: list[dict[str, Any]]) -> RenderableType:
    if not nodes:
        return Text("No node has published anything yet.")
    is_paid = any(node["cost"] for node in nodes)
    table = Table("node", "backend", "state", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].no_wrap = True
    table.columns[1].overflow = "fold"
    for heading in ("rounds", "calls", "received", "η", *["spent"] * is_paid):
        table.add_column(heading, justify="right")
    for node in sorted(nodes, key=lambda node: -node["calls"])[:_MAX_ROWS]:
        novelty = node["niche_novelty"]
        table.add_row(
            short_id(node["id"]),
            Text(node["backend"]),
            Text(node["state"]),
            *(str(node[key]) for key in ("rounds", "calls", "received")),
            "-" if novelty is None else f"{novelty:.2f}",
            *[f"${node['cost']:.2f}"] * is_paid,
        )
    if len(nodes) > _MAX_ROWS:
        table.caption = f"and {len(nodes) - _MAX_ROWS} more, which --json lists"
    return table
