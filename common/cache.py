"""Results that took long to work out, kept in a table of SQLite."""

import sqlite3
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any


class Cache:
    """A row is the `keys` that decide a result, and then its `values`. Each is committed at once.

    A result that can be worked out again for free is not worth ending a long run for, so a full
    disk is ignored unless the results are `paid` for.
    """

    def __init__(
        self,
        database: sqlite3.Connection,
        table: str,
        keys: Sequence[str],
        values: Sequence[str],
        *,
        paid: bool = False,
    ) -> None:
        self._database, self._table, self._keys = database, table, ", ".join(keys)
        self._ignored = () if paid else (sqlite3.OperationalError,)
        columns, self._match = ", ".join(values), " AND ".join(f"{key} = ?" for key in keys)
        self._select = f"SELECT {columns} FROM {table} WHERE {self._match}"
        schema = f"{self._keys}, {columns}, PRIMARY KEY ({self._keys})"
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({schema})")

    def get(self, *key: object) -> tuple[Any, ...] | None:
        row: tuple[Any, ...] | None = self._database.execute(self._select, key).fetchone()
        return row

    def put(self, *row: object) -> None:
        with suppress(*self._ignored), self._database:
            marks = ", ".join("?" * len(row))
            self._database.execute(f"REPLACE INTO {self._table} VALUES ({marks})", row)

    def keep_only(self, keys: Collection[tuple[object, ...]]) -> None:
        held = self._database.execute(f"SELECT {self._keys} FROM {self._table}").fetchall()
        with suppress(*self._ignored), self._database:
            stale = [key for key in held if key not in keys]
            self._database.executemany(f"DELETE FROM {self._table} WHERE {self._match}", stale)
