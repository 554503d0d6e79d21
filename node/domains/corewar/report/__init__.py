"""The Core War section of the report: grids, curves, and each cell's warrior and battle."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from common.errors import UserError
from corewar import assemble
from corewar.redqueen.pedigree import Pedigree
from corewar.redqueen.scorer import Scorer
from node.aggregate.view import View
from node.domains.corewar.report import credit, grids, replays
from node.domains.corewar.report.catalogue import Catalogue
from node.domains.corewar.report.curves import curve
from node.domains.corewar.report.published import Published
from node.report.section import Section
from node.storage.folder import read_folder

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
MAX_FEATURED = 11  # nodes whose warriors and curves the page holds; of the others, only fitnesses

_STRATEGY = re.compile(r"^;strategy +(.*)", re.MULTILINE)


def section(view: View, summary: dict[str, Any], folders: Sequence[Path]) -> Section:
    assert view.experiment.schema.corewar
    scorer = Scorer(view.experiment.schema.corewar)
    published, cells = Published(view.store, summary, scorer.grid), scorer.grid.size
    calls = {node["id"]: node["calls"] for node in summary["nodes"]}
    authors = sorted({*published.snapshots, *published.claims}, key=lambda id_: (-calls[id_], id_))
    featured = {
        author: grids.of_node(published, author, cells) for author in authors[:MAX_FEATURED]
    }
    merged = grids.merged(published, cells)
    catalogue = _catalogue(published, scorer, folders, merged, [*featured.values()])
    known = [
        each for each in grids.warrior_ids(merged, *featured.values()) if each in catalogue.warriors
    ]
    filmed = {each: catalogue.warriors[each] for each in known[:MAX_REPLAYS]}
    claimed = {author: (claims, calls[author]) for author, claims in published.claims.items()}
    openers = credit.openers(published)
    data = {
        "rules": scorer.settings.rules.model_dump(),
        "panel": _panel(scorer),
        "opponents": [each.id for each in scorer.starting_opponents],
        "merged": merged,
        "featured": featured,
        "others": {
            author: grids.fitnesses(grids.of_node(published, author, cells))
            for author in authors[MAX_FEATURED:]
        },
        "openers": {cell: opener._asdict() for cell, opener in openers.items()},
        "warriors": catalogue.entries,
        "replays": replays.against_panel(filmed, scorer, view.cache),
        "curve": curve(claimed.values(), cells),
        "curves": {each: curve([claimed[each]], cells) for each in featured if each in claimed},
    }
    board = credit.board(published, openers)
    return Section(data, board, credit.arrivals(published), credit.refutations(summary))


def _catalogue(
    published: Published,
    scorer: Scorer,
    folders: Sequence[Path],
    merged: grids.Grids,
    featured: Sequence[grids.Grids],
) -> Catalogue:
    """Where room runs out, the merged grids and their ancestry come before the nodes' own."""
    with ExitStack() as stack:
        databases = []
        for folder in folders:
            with suppress(UserError):  # it was readable when the view opened, and is only an extra
                databases.append(stack.enter_context(read_folder(folder))[1])
        pedigree = Pedigree(published.candidates(), databases, scorer.rules)
        catalogue = Catalogue(pedigree, scorer.rules)
        elites, own = grids.warrior_ids(merged), grids.warrior_ids(*featured)
        catalogue.add(elites, always=True)
        catalogue.add(elites, generations=8)
        catalogue.add(own)
        catalogue.add([*elites, *own], generations=math.inf)
    return catalogue


def _panel(scorer: Scorer) -> list[dict[str, str]]:
    return [
        {
            "name": assemble(source, scorer.rules).name or f"Panel member {number}",
            "about": found[1] if (found := _STRATEGY.search(source)) else "",
        }
        for number, source in enumerate(scorer.settings.panel, 1)
    ]
