"""`acdc-node aggregate` over many honest authors, beside its signature checks alone.

Every author fills every slot. They draw on one set of warriors that were really scored, so every
claim is true. The experiment is dei's, with the grid's edges moved so that the set fills each cell.

    python -m benchmarks.aggregation [--authors 1000] [--dir FOLDER] [--peer]
"""

import argparse
import json
import os
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

from corewar.genetic import DEFAULT_STYLE, STYLES
from corewar.genetic.variation import Variation
from corewar.redqueen.problem import RedQueen
from corewar.redqueen.settings import ENGINE, Settings, preset
from corewar.warrior import Warrior
from gossip import Identity, read_records
from gossip.blobs import LocalBlobs
from node.progress import ACTIVE, HISTORY_POINTS, PROGRESS, Point, Progress
from node.storage.experiment import Experiment
from node.storage.folder import DATABASE, open_folder, read_folder
from qd import Elite
from qd.search.payloads import (
    ARCHIVE,
    CHAMPION,
    PANEL,
    Candidate,
    Champion,
    Entry,
    PanelClaim,
    Snapshot,
)
from qd.search.problem import Scored
from tests.support.nodes import acdc_node, nodes_in

WARRIORS = 300
MOST_PADDING = 40
MODEL = "benchmark"

Cells = dict[int, list[Elite[Scored]]]


def scored_warriors(problem: RedQueen, random: Random) -> list[Elite[Scored]]:
    """Variants of one warrior: constants spread them along one axis, and padding the other."""
    variation, scored = Variation(STYLES[DEFAULT_STYLE], problem.rules, random), []
    for _ in range(WARRIORS):
        tuned = variation.tune(problem.panel[0])
        padding = tuple(variation.instruction() for _ in range(random.randrange(MOST_PADDING)))
        warrior = Warrior(tuned.code + padding, tuned.start)
        candidate = Candidate(
            code=warrior.to_bytes(),
            source=warrior.to_redcode(problem.rules),
            author="",
            operator="mutate",
            model=MODEL,
            parents=[problem.panel[0].id],
        )
        scored.append(problem.place(candidate, None))
    return scored


def spread(scored: list[Elite[Scored]]) -> tuple[Settings, Cells]:
    axes = zip(*(each.solution.score.measures for each in scored), strict=True)
    edges = [statistics.quantiles(values, n=6) for values in axes]
    settings, cells = Settings(engine=ENGINE, edges=edges), defaultdict(list)
    for each in scored:
        cell = settings.grid().cell(each.solution.score.measures)
        cells[cell].append(replace(each, cell=cell))
    return settings, cells


def payloads_of(author: str, cells: Cells, ring: int, random: Random) -> dict[str, bytes]:
    def own(elite: Elite[Scored]) -> Candidate:
        return elite.solution.candidate.model_copy(update={"author": author})

    elites = [random.choice(tried) for tried in cells.values()]
    entries = [
        Entry(cell=each.cell, fitness=each.fitness, id=each.id, author=author, model=MODEL)
        for each in elites
    ]
    history = [Point(round=n, calls=n, qd_score=1.0, coverage=1.0) for n in range(HISTORY_POINTS)]
    payloads = {
        ARCHIVE: Snapshot(entries=entries).encode(),
        PROGRESS: Progress(backend=MODEL, state=ACTIVE, history=history).encode(),
    }
    for elite in elites:
        claim = PanelClaim(candidate=own(elite), fitness=elite.fitness)
        payloads[f"{PANEL}{elite.cell}"] = claim.encode()
    for place, elite in enumerate(random.choices(elites, k=ring)):
        champion = Champion(candidate=own(elite), round=place, fitness=elite.fitness)
        payloads[f"{CHAMPION}{place}"] = champion.encode()
    return payloads


def fill(path: Path, authors: int) -> None:
    random = Random(0)
    settings, cells = spread(scored_warriors(RedQueen(preset("dei")), random))
    experiment = Experiment.new("crowd", settings)
    with open_folder(path) as folder:
        folder.adopt(experiment)
        LocalBlobs(folder.database)
        store = experiment.open_store(folder.database)
        for _ in range(authors):
            identity = Identity(random.randbytes(32))
            store.write(identity, payloads_of(identity.id, cells, settings.champion_ring, random))


def time_signatures(path: Path) -> float:
    """The least that any aggregator which trusts no folder must spend."""
    with read_folder(path) as (_, database):
        records = list(read_records(database))
    started = time.process_time()
    assert all(record.is_authentic() for record in records)
    seconds = time.process_time() - started
    megabytes = (path / DATABASE).stat().st_size / 1e6
    print(f"{len(records):,} records, {megabytes:.0f} MB; signatures alone: {seconds:.1f} CPU s")
    return seconds


def time_aggregate(name: str, floor: float, *arguments: object) -> None:
    def cpu_of_children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, cpu_before = time.perf_counter(), cpu_of_children()
    summary = json.loads(acdc_node("aggregate", *arguments, "--json", timeout=None).stdout)
    wall, cpu = time.perf_counter() - started, cpu_of_children() - cpu_before
    verified = summary["verified"]
    assert not summary["refuted"] and not verified["unchecked"]
    print(
        f"{name}: {wall:.1f} s, {cpu:.1f} CPU s, {cpu / floor:.1f}x the signatures; "
        f"{len(summary['nodes'])} authors, {verified['claims']:,} claims, "
        f"{verified['replayed']} replayed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time `aggregate` over many honest authors.")
    parser.add_argument("--authors", type=int, default=1000)
    parser.add_argument("--dir", type=Path, help="keep the records here, or reuse those here")
    parser.add_argument("--peer", action="store_true", help="also fetch them from a node")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = options.dir or Path(scratch) / "network"
        if not path.exists():
            fill(path, options.authors)
        floor = time_signatures(path)
        time_aggregate("From a folder", floor, path)
        page = Path(scratch) / "report.html"
        time_aggregate("From a folder, with --html", floor, path, "--html", page)
        print(f"The page has {page.stat().st_size / 1e6:.1f} MB")
        if options.peer:
            with nodes_in(path.parent) as start:
                flags = (
                    "--peer",
                    start(path.name, "--backend", "none", "--parent", os.getpid()).address,
                )
                flags += "--dir", Path(scratch) / "visitor"
                time_aggregate("From a peer", floor, *flags)
                time_aggregate("From a peer, again with the same --dir", floor, *flags)


if __name__ == "__main__":
    main()
