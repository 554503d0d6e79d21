"""The whole aggregate: the nodes, then the domain's own view."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from node.aggregate.liveness import STATES
from node.aggregate.watch import Look
from node.domains.acdc import terminal as acdc
from node.domains.search import terminal as corewar
from node.render.names import short_id

_MAX_ROWS = 40
_DOMAINS = {"corewar": corewar.render, "acdc": acdc.render}


def render(look: Look) -> RenderableType:
    summary = look.summary
    title = Text.assemble(
        (summary["name"], "bold"),
        f"  experiment {summary['experiment'][:12]}, records {summary['records_digest'][:12]}",
    )
    if summary["excluded"]:
        title.append(f", without {', '.join(map(short_id, summary['excluded']))}")
    if look.cut_off_since is not None:
        since = datetime.fromtimestamp(look.cut_off_since).strftime("%Y-%m-%d %H:%M")
        title.append(f"\nCut off from the network since {since}.", "yellow")
    return Group(title, _nodes(summary["nodes"], look.states), _DOMAINS[summary["domain"]](summary))


def _nodes(nodes: list[dict[str, Any]], states: Mapping[str, str]) -> RenderableType:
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
            states[node["id"]],
            *(str(node[key]) for key in ("rounds", "calls", "received")),
            "-" if novelty is None else f"{novelty:.2f}",
            *[f"${node['cost']:.2f}"] * is_paid,
        )
    if len(nodes) > _MAX_ROWS:
        counts = Counter(states.values())
        in_all = ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])
        table.caption = f"and {len(nodes) - _MAX_ROWS} more, which --json lists. In all: {in_all}"
    return table
