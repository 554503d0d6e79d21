"""The models that this node has scored, and their results.

A model is a `candidate` until its generation's selection, and then a `member` or `discarded`; one
whose replies are degenerate is `gibberish`. Its origin is `seed`, `child` or `peer`.
"""

import sqlite3
from collections.abc import Collection, Iterable, Mapping

from acdc.records import Pedigree, Results, abridged


class Population:
    def __init__(self, database: sqlite3.Connection, tail: int) -> None:
        self._database = database
        self._tail = tail
        database.execute(
            """CREATE TABLE IF NOT EXISTS acdc_models (
                serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
                state TEXT NOT NULL, origin TEXT NOT NULL, generation INTEGER NOT NULL,
                place INTEGER, pedigree BLOB)"""
        )
        database.execute(
            """CREATE TABLE IF NOT EXISTS acdc_results (
                model TEXT NOT NULL, task TEXT NOT NULL, solved INTEGER NOT NULL,
                PRIMARY KEY (model, task)) WITHOUT ROWID"""
        )
        database.execute(
            """CREATE TABLE IF NOT EXISTS acdc_replies (
                model TEXT NOT NULL, task TEXT NOT NULL, reply TEXT NOT NULL,
                PRIMARY KEY (model, task))"""
        )

    def __contains__(self, model: str) -> bool:
        return bool(self._ids("id = ?", model))

    def members(self) -> list[str]:
        return self._ids("state = 'member'")

    def contenders(self) -> list[str]:
        return self._ids("state IN ('member', 'candidate')")

    def places(self, generation: int, origin: str) -> dict[int, str]:
        """A generation's children or arrivals so far, by the place that each takes in it."""
        query = "SELECT place, id FROM acdc_models WHERE generation = ? AND origin = ?"
        return dict(self._database.execute(query, (generation, origin)))

    def pedigree(self, model: str) -> Pedigree | None:
        """None for a seed."""
        query = "SELECT pedigree FROM acdc_models WHERE id = ?"
        row = self._database.execute(query, (model,)).fetchone()
        return Pedigree.decode(row[0]) if row and row[0] else None

    def results(self, model: str) -> dict[str, bool]:
        query = "SELECT task, solved FROM acdc_results WHERE model = ?"
        return {task: bool(solved) for task, solved in self._database.execute(query, (model,))}

    def reply(self, model: str, task: str) -> str | None:
        query = "SELECT reply FROM acdc_replies WHERE model = ? AND task = ?"
        row = self._database.execute(query, (model, task)).fetchone()
        return row[0] if row else None

    def table(self, models: Iterable[str], tasks: Collection[str]) -> dict[str, Results]:
        return {
            model: {task: solved for task, solved in self.results(model).items() if task in tasks}
            for model in models
        }

    def add_seed(self, model: str) -> None:
        query = "REPLACE INTO acdc_models VALUES (NULL, ?, 'member', 'seed', 0, NULL, NULL)"
        self._database.execute(query, (model,))

    def add(self, pedigree: Pedigree, state: str, origin: str, generation: int, place: int) -> None:
        self._database.execute(
            "INSERT INTO acdc_models VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (pedigree.model.id, state, origin, generation, place, pedigree.encode()),
        )

    def record(self, model: str, results: Results, replies: Mapping[str, str]) -> None:
        self._database.executemany(
            "INSERT OR IGNORE INTO acdc_results VALUES (?, ?, ?)",
            [(model, task, solved) for task, solved in results.items()],
        )
        self._database.executemany(
            "INSERT OR IGNORE INTO acdc_replies VALUES (?, ?, ?)",
            [(model, task, abridged(replies[task])) for task in results],
        )

    def remove(self, model: str) -> None:
        self._database.execute("DELETE FROM acdc_models WHERE id = ?", (model,))

    def keep_only(self, survivors: Collection[str]) -> None:
        self._database.executemany(
            "UPDATE acdc_models SET state = ? WHERE id = ?",
            [("member" if each in survivors else "discarded", each) for each in self.contenders()],
        )

    def forget_oldest(self) -> None:
        """Keep a tail of the discarded models, and results only while they can be of use."""
        self._database.execute(
            """DELETE FROM acdc_models WHERE serial IN (
                SELECT serial FROM acdc_models WHERE state != 'member' AND origin != 'seed'
                ORDER BY serial DESC LIMIT -1 OFFSET ?)""",
            (self._tail,),
        )
        self._database.execute(
            """DELETE FROM acdc_results
               WHERE model NOT IN (SELECT id FROM acdc_models WHERE state = 'member')
                  OR task NOT IN (SELECT id FROM acdc_tasks)"""
        )
        self._database.execute(
            """DELETE FROM acdc_replies
               WHERE model NOT IN (SELECT id FROM acdc_models WHERE state = 'member')
                  OR task NOT IN (SELECT id FROM acdc_tasks WHERE state = 'active')"""
        )

    def _ids(self, condition: str, *values: str) -> list[str]:
        query = f"SELECT id FROM acdc_models WHERE {condition} ORDER BY id"
        return [row[0] for row in self._database.execute(query, values)]
