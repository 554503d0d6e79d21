"""What an aggregator saw and when, by its own clock. It survives restarts, and stays bounded."""

import json
import logging
import math
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from common.database import Schema, open_to_write
from common.errors import UserError
from common.files import csv_text, locked
from node.aggregate.liveness import STATES, Sighting
from node.aggregate.summary import Summary
from node.storage.experiment import Experiment

logger = logging.getLogger(__name__)

HISTORY = "history.sqlite"
MAX_SAMPLES = 20_000  # two weeks at one a minute
GAP_SECONDS = 600  # so long without a sample, the machine must have slept

_TOTALS = ("rounds", "calls", "input_tokens", "output_tokens", "cost")
_FIGURES = [(kind, name) for kind in ("reported", "verified") for name in ("qd_score", "coverage")]
COLUMNS = (
    "time",
    "stretch",  # rises after a restart or a lost connection: between two stretches lies a gap
    *(f"{kind}_{name}" for kind, name in _FIGURES),
    "refuted",
    *_TOTALS,
    "nodes",
    *(state.replace(" ", "_") for state in STATES),
    "excluded",
)

Sample = Mapping[str, Any]  # by column

SCHEMA = Schema(
    [
        """CREATE TABLE watch (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE samples (sample TEXT NOT NULL)"""
    ]
)


def figures_of(summary: Summary, states: Mapping[str, str]) -> dict[str, Any]:
    """A sample, but for its time and stretch."""
    nodes, merged, counts = summary.nodes.values(), summary.merged, Counter(states.values())
    return {
        **{f"{kind}_{name}": getattr(getattr(merged, kind), name, None) for kind, name in _FIGURES},
        "refuted": len(merged.refuted),
        **{name: sum(getattr(node, name) for node in nodes) for name in _TOTALS},
        "nodes": len(nodes),
        **{state.replace(" ", "_"): counts[state] for state in STATES},
        "excluded": len(summary.excluded),
    }


def thinned(samples: Sequence[Sample], limit: int) -> list[Sample]:
    """At most `limit`, spread over the watch. Gaps keep their edges, unless they are very many."""
    if len(samples) <= limit:
        return list(samples)
    kept = {0, len(samples) - 1}
    gaps = [n for n, (a, b) in enumerate(pairwise(samples)) if a["stretch"] != b["stretch"]]
    if len(gaps) <= limit // 4:
        kept.update(gaps, (n + 1 for n in gaps))
    # Time that nobody watched, or a clock that leapt, must not use up the places.
    steps = (
        min(abs(b["time"] - a["time"]), math.inf if a["stretch"] == b["stretch"] else GAP_SECONDS)
        for a, b in pairwise(samples)
    )
    watched = list(accumulate(steps, initial=0))
    width = (watched[-1] + 1) / (limit - len(kept))
    kept.update({seconds // width: n for n, seconds in enumerate(watched)}.values())
    return [samples[n] for n in sorted(kept)]


def to_csv(samples: Sequence[Sample]) -> str:
    def row(sample: Sample) -> list[object]:
        time = datetime.fromtimestamp(sample["time"], UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return [time, *(sample.get(column) for column in COLUMNS[1:])]

    return csv_text(COLUMNS, map(row, samples))


class History:
    """For one thread at a time."""

    def __init__(self, database: sqlite3.Connection, file: str) -> None:
        self._database = database
        self._file = file
        self._has_written = False
        self._has_gap = True
        rows = database.execute("SELECT sample FROM samples ORDER BY rowid")
        self.samples: tuple[Sample, ...] = tuple(json.loads(row[0]) for row in rows)
        self._saved = len(self.samples)

    def sightings(self) -> dict[str, Sighting]:
        """As they were at the last sample."""
        row = self._database.execute("SELECT value FROM watch WHERE name = 'sightings'").fetchone()
        return {node: Sighting(*times) for node, times in json.loads(row[0]).items()} if row else {}

    def interrupt(self) -> None:
        self._has_gap = True

    def add(self, now: float, figures: Sample, sightings: Mapping[str, Sighting]) -> None:
        """Once the file could be written, a failure only puts the saving off until next time."""
        last = self.samples[-1] if self.samples else {"time": 0, "stretch": 0}
        has_gap = self._has_gap or not 0 <= now - last["time"] <= GAP_SECONDS
        self.samples += ({"time": int(now), "stretch": last["stretch"] + has_gap, **figures},)
        self._has_gap = False
        if len(self.samples) > MAX_SAMPLES:
            self.samples, self._saved = tuple(thinned(self.samples, MAX_SAMPLES * 3 // 4)), 0
        try:
            self._save(sightings)
        except sqlite3.OperationalError as error:
            if not self._has_written:
                raise UserError(
                    f"Can't write {self._file}: {error}. Choose another --dir."
                ) from None
            logger.warning("Can't write %s: %s. Trying again later.", self._file, error)

    def _save(self, sightings: Mapping[str, Sighting]) -> None:
        rows = ([json.dumps(each, separators=(",", ":"))] for each in self.samples[self._saved :])
        times = json.dumps(dict(sightings))
        with self._database:
            if not self._saved:
                self._database.execute("DELETE FROM samples")
            self._database.executemany("INSERT INTO samples VALUES (?)", rows)
            self._database.execute("REPLACE INTO watch VALUES ('sightings', ?)", [times])
        self._saved, self._has_written = len(self.samples), True


@contextmanager
def open_history(folder: Path | None, experiment: Experiment) -> Iterator[History]:
    """Without a folder, it lasts as long as the process."""
    file = folder / HISTORY if folder else None
    with ExitStack() as stack:
        if folder:
            in_use = f"Another aggregator is using {folder}. Stop it, or choose another --dir."
            stack.enter_context(locked(folder / "history.lock", UserError(in_use)))
        try:
            database = stack.enter_context(open_to_write(file, SCHEMA, any_thread=True))
            _dedicate(database, str(file), experiment)
            history = History(database, str(file))
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise UserError(
                f"Can't read {file}: {error}. Restore it from a backup, or move it away to begin "
                "a new history."
            ) from None
        yield history


def _dedicate(database: sqlite3.Connection, file: str, experiment: Experiment) -> None:
    with database:
        database.execute("INSERT OR IGNORE INTO watch VALUES ('experiment', ?)", [experiment.id])
    (held,) = database.execute("SELECT value FROM watch WHERE name = 'experiment'").fetchone()
    if held != experiment.id:
        raise UserError(
            f"{file} is the history of experiment {held[:12]}, and this is {experiment.title}. "
            "Choose another --dir."
        )
