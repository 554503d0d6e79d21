"""Finished work, by the hash of all that decides it. Each piece is committed as it ends."""

import hashlib
import json
import sqlite3
from pathlib import Path
from typing import Any

from backends import Prompt
from common import cache
from common.text import encodable


class Cache:
    def __init__(self, database: sqlite3.Connection, experiment: str) -> None:
        self._results = cache.Cache(database, "results", ["key"], ["value"], paid=True)
        self._experiment = experiment

    def key(self, *parts: object) -> str:
        """The experiment is always a part: it fixes the tokenizer, the prompts and the limits."""
        content = json.dumps([self._experiment, *parts], default=_fields)
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    def __contains__(self, key: str) -> bool:
        return self._results.get(key) is not None

    def get(self, key: str) -> Any:
        row = self._results.get(key)
        return row[0] if row else None

    def put(self, key: str, value: str | float | bytes) -> None:
        self._results.put(key, encodable(value) if isinstance(value, str) else value)


def folder_stamp(folder: Path) -> list[tuple[str, int, int]]:
    """A user may train a model again, and save it under the same name."""
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _fields(prompt: Prompt) -> object:
    return prompt.chat(), prompt.json_schema, prompt.token_limit, prompt.temperature, prompt.seed
