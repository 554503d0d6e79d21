"""The files that a comparison leaves in its folder."""

import json
from pathlib import Path

from common.files import csv_text, write_atomically
from node.compare.plots import FORMATS, NAMES, draw_plots
from node.compare.summary import Json
from node.compare.tables import flat_tables

RESULTS = "results"


def write_results(results: Json, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_atomically(folder / "results.json", json.dumps(results, indent=1) + "\n")
    for name, (columns, rows) in flat_tables(results).items():
        write_atomically(folder / f"{name}.csv", csv_text(columns, rows))
    plots = draw_plots(results)
    for name in (f"{name}.{suffix}" for name in NAMES for suffix in FORMATS):
        if name in plots:
            write_atomically(folder / name, plots[name])
        else:
            (folder / name).unlink(missing_ok=True)  # an earlier command's would mislead
