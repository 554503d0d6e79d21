"""The experiments that `init` writes, with the founder's own warriors if there are any."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from common.errors import UserError
from common.text import printable
from corewar import hill
from corewar.assembler import Entry, RedcodeError
from corewar.files import load_file, read_set
from corewar.redqueen.settings import ENGINE, MAX_LEFT_OUT, Settings
from corewar.redqueen.settings import preset as papers_preset
from corewar.rules import Rules

logger = logging.getLogger(__name__)

# A round takes some seconds on one core.
_GENETIC_CALLS = {"gauntlet": 200, "nano": 16, "tiny": 6, "94nop": 3}
_MAX_WARNINGS = 5


class Folders(NamedTuple):
    opponents: Path | None = None
    warriors: Path | None = None  # to start the archive with


def preset(name: str, folders: Folders | None = None) -> Settings:
    opponents, warriors = folders or Folders()
    if name not in _GENETIC_CALLS:
        if opponents or warriors:
            raise UserError(
                f"The {name} preset is a paper's protocol, and takes no warriors of your own. "
                f"Add --preset {' or --preset '.join(_GENETIC_CALLS)}."
            )
        return papers_preset(name)

    values: dict[str, Any] = {"engine": ENGINE, "objective": "panel", "feedback": True}
    values |= {"repair": True, "genetic_calls": _GENETIC_CALLS[name]}
    rules, key = Rules(), "panel"
    if chosen := hill.PRESETS.get(name):
        rules, key, opponents = chosen.rules, "opponents", opponents or chosen.opponents
        values |= {"objective": "hill", "duels": chosen.duels, "rules": asdict(rules)}
        values["new_share"] = 0.02  # the genetic operator makes fresh starts of its own
        values["edges"] = [[*map(float, axis)] for axis in chosen.edges]
    left_out: list[str] = []
    for field, folder in ((key, opponents), ("starting_warriors", warriors)):
        if folder:
            values[field] = _sources(folder, rules, left_out)
    for problem in left_out[:_MAX_WARNINGS]:
        logger.warning("Left out %s", problem)
    if len(left_out) > _MAX_WARNINGS:
        logger.warning("Left out %d more, which `check` lists.", len(left_out) - _MAX_WARNINGS)
    try:
        return Settings.model_validate(values | {"left_out": left_out[:MAX_LEFT_OUT] or None})
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(f"The {name} preset can't take these warriors: {cause}.") from None


def _sources(folder: Path, rules: Rules, left_out: list[str]) -> list[str]:
    """As listings, which are small and quick to assemble. Peers get no comment and no path."""
    try:
        found = read_set(folder, rules, entry=Entry(warriors=2, rounds=1, seat=1))
    except RedcodeError as error:
        raise UserError(
            f"{error}. Name a folder of warriors that fit the preset's rules."
        ) from None
    for each in found.errors:
        name = Path(each.file or folder).relative_to(folder).as_posix()
        left_out.append(printable(str(RedcodeError(each.cause, each.line, name)))[:200])
    return [load_file(each, rules) for each in dict.fromkeys(found.warriors)]
