"""Tasks on disk: a folder each, with task.json and, for a Python task, task.py."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from acdc.errors import AcdcError
from acdc.tasks.task import MAX_TASK_BYTES, Task, first_problem, one_line

# The names that AC/DC's own task.json files use.
_ALIASES = {
    "name_of_task": "name",
    "description_of_task": "description",
    "capability_being_measured": "capability",
    "estimated_human_difficulty": "difficulty",
    "example_instruction": "instruction",
}


class TaskError(AcdcError):
    """A task folder is unusable. The message names the file and what to change."""


def load_folder(folder: Path) -> list[Task]:
    """Every task under `folder`, in the order of their paths. Their code is read, never run."""
    if not folder.is_dir():
        raise TaskError(f"{folder} is not a folder")
    places = {path.parent for name in ("task.json", "task.py") for path in folder.rglob(name)}
    if not places:
        raise TaskError(f"{folder} has no tasks: each needs a folder with a task.json in it")
    tasks = map(_load, sorted(places))
    return list({task.id: task for task in tasks}.values())


def write_folder(tasks: Iterable[Task], folder: Path) -> list[Path]:
    """Write what `load_folder` reads. Folders are named by id, as names are peers' text."""
    places = []
    for task in tasks:
        place = folder / task.id
        place.mkdir(parents=True, exist_ok=True)
        fields = json.dumps(task.model_dump(exclude={"code"}), indent=2, ensure_ascii=False)
        (place / "task.json").write_text(fields + "\n", encoding="utf-8")
        if task.code:
            (place / "task.py").write_text(task.code, encoding="utf-8")
        places.append(place)
    return places


def _load(place: Path) -> Task:
    metadata, code = place / "task.json", place / "task.py"
    try:
        given = json.loads(_read(metadata))
    except (ValueError, RecursionError) as error:
        raise TaskError(f"{metadata} is not JSON: {one_line(str(error))}") from None
    if not isinstance(given, dict):
        raise TaskError(f"{metadata} must hold one JSON object")
    fields: dict[str, Any] = {"name": place.resolve().name}
    fields |= {_ALIASES.get(key, str(key)): value for key, value in given.items()}
    if code.exists():
        fields = {"instruction": "", **fields, "check": "python", "code": _read(code)}
    try:
        return Task.model_validate(fields, strict=False)
    except ValidationError as error:
        raise TaskError(f"{place}: {first_problem(error)}") from None


def _read(path: Path) -> str:
    limit = 2 * MAX_TASK_BYTES
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise TaskError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TaskError(f"{path} is not UTF-8 text") from None
    if len(text) > limit:
        raise TaskError(f"{path} is too long: a task may take {MAX_TASK_BYTES} bytes")
    return text
