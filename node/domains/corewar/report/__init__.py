"""What Core War adds to the report's grid section: the panel, and each cell's battle."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace

from corewar import assemble
from corewar.redqueen.problem import RedQueen
from node.domains.corewar.report import replays
from node.domains.section import Page, Section
from qd.search.payloads import Candidate

PLAYER_SCRIPTS = tuple(
    f"domains/corewar/report/{name}.js" for name in ("film", "core", "player", "source")
)
SCRIPTS = (
    *PLAYER_SCRIPTS,
    *(f"domains/corewar/report/{name}.js" for name in ("grid", "lineage", "curves", "section")),
)
PLAYER_STYLES = ("domains/corewar/report/player.css",)
STYLES = (*PLAYER_STYLES, "domains/corewar/report/section.css")

MAX_REPLAYS = 72

_STRATEGY = re.compile(r"^;strategy +(.*)", re.MULTILINE)


def with_battles(
    section: Section, shown: Sequence[Candidate], problem: RedQueen, cache: sqlite3.Connection
) -> Section:
    filmed = {each.id: problem.warrior(each) for each in shown[:MAX_REPLAYS]}
    data = {
        "rules": problem.table.rules.model_dump(),
        "panel": _panel(problem),
        "opponents": [each.id for each in problem.starting_opponents],
        "replays": replays.against_panel(filmed, problem, cache),
    }
    page = Page("domains/corewar/report/section.html", SCRIPTS, STYLES)
    return replace(section, page=page, data={**section.data, **data})


def _panel(problem: RedQueen) -> list[dict[str, str]]:
    return [
        {
            "name": assemble(source, problem.rules).name or f"Panel member {number}",
            "about": found[1] if (found := _STRATEGY.search(source)) else "",
        }
        for number, source in enumerate(problem.table.panel, 1)
    ]
