"""The form in which runs are recorded: short enough to read, and yet a change in any byte shows."""

import hashlib
import json
import re
from contextlib import suppress

_ID = re.compile(r"\b([0-9a-f]{8})[0-9a-f]{56}\b|\b12D3KooW\w{38}(\w{6})\b")
_LONGEST_TEXT = 100
_LONGEST_LINE = 400


def digest(data):
    return "#" + hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()[:12]


def brief(value):
    """As JSON's types, with ids cut short, and bytes and long texts as hashes."""
    if isinstance(value, dict):
        return {brief(key): brief(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [brief(each) for each in value]
    if isinstance(value, bytes):
        return digest(value)
    if isinstance(value, str):
        text = _ID.sub(lambda match: match[1] or match[2], value)
        return text if len(text) <= _LONGEST_TEXT else digest(value)
    return value


def without(keys, value):
    if isinstance(value, dict):
        return {key: without(keys, each) for key, each in value.items() if key not in keys}
    return [without(keys, each) for each in value] if isinstance(value, list) else value


def tables(database, prefix):
    """Every row of the tables whose names start so, with columns of JSON opened."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ? ORDER BY name"
    found = {}
    for (name,) in database.execute(query, (f"{prefix}*",)).fetchall():
        rows = database.execute(f"SELECT * FROM {name} ORDER BY 1")
        columns = [column[0] for column in rows.description]
        found[name] = [dict(zip(columns, map(_opened, row), strict=True)) for row in rows]
    return found


def _opened(value):
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith("{"):
            return json.loads(value)
    return value


def as_text(value, indent=""):
    """JSON with about one row on a line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(line) <= _LONGEST_LINE or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, dict):
        parts = [f"{json.dumps(key)}: {as_text(each, inner)}" for key, each in value.items()]
    elif any(isinstance(each, dict | list | str) for each in value):
        parts = [as_text(each, inner) for each in value]
    else:
        return line
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{line[-1]}"
