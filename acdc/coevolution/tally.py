"""Named integers that outlive the process."""

import sqlite3


class Tally:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database = database
        self._name = name
        database.execute(
            """CREATE TABLE IF NOT EXISTS acdc_tallies (
                name TEXT NOT NULL, key TEXT NOT NULL, value INTEGER NOT NULL,
                PRIMARY KEY (name, key))"""
        )

    def __getitem__(self, key: str) -> int:
        query = "SELECT value FROM acdc_tallies WHERE name = ? AND key = ?"
        row = self._database.execute(query, (self._name, key)).fetchone()
        return int(row[0]) if row else 0

    def __setitem__(self, key: str, value: int) -> None:
        query = "INSERT OR REPLACE INTO acdc_tallies VALUES (?, ?, ?)"
        self._database.execute(query, (self._name, key, value))

    def all(self) -> dict[str, int]:
        query = "SELECT key, value FROM acdc_tallies WHERE name = ? ORDER BY key"
        return dict(self._database.execute(query, (self._name,)))

    def clear(self) -> None:
        self._database.execute("DELETE FROM acdc_tallies WHERE name = ?", (self._name,))
