"""Read warriors from disk: one file, or a folder that holds a set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from common.text import printable
from corewar.assembler import ALONE, Entry, RedcodeError, assemble
from corewar.assembler.limits import MAX_SOURCE
from corewar.rules import Rules
from corewar.warrior import Warrior


class WarriorSet(NamedTuple):
    warriors: list[Warrior]  # in the order of their files' names
    errors: list[RedcodeError]  # one for each file that was left out
    paths: list[Path]  # one for each warrior


def read_warrior(
    path: Path,
    rules: Rules,
    *,
    entry: Entry = ALONE,
    warn: Callable[[RedcodeError], None] = lambda _: None,
) -> Warrior:
    """`assemble` a file. Every failure is a RedcodeError that names the file.

    A warrior without a `;name` is named after its file.
    """

    def in_file(problem: RedcodeError) -> RedcodeError:
        return RedcodeError(problem.cause, problem.line, str(path))

    try:
        with path.open("rb") as file:
            content = file.read(MAX_SOURCE + 1)
    except OSError as error:
        raise RedcodeError(f"cannot read it ({error.strerror})", file=str(path)) from None
    try:
        warrior = assemble(content, rules, entry=entry, warn=lambda each: warn(in_file(each)))
    except RedcodeError as error:
        raise in_file(error) from None
    return warrior if warrior.name else replace(warrior, name=printable(path.stem))


def read_set(folder: Path, rules: Rules, *, entry: Entry = ALONE) -> WarriorSet:
    """Read the `.red` files of a folder and its subfolders, going on past any that is no warrior.

    Raises RedcodeError if the folder cannot be listed or yields no warrior at all.
    """
    found = WarriorSet([], [], [])
    for path in warrior_files(folder):
        try:
            if not path.is_file():  # opening a named pipe would wait for ever
                raise RedcodeError("it is not a regular file", file=str(path))
            found.warriors.append(read_warrior(path, rules, entry=entry))
            found.paths.append(path)
        except RedcodeError as error:
            found.errors.append(error)
    if not found.warriors:
        raise RedcodeError(f"no file assembles; the first: {found.errors[0]}", file=str(folder))
    return found


def warrior_files(folder: Path) -> list[Path]:
    """Raises RedcodeError if there is none. Links to folders are not followed, as they may loop."""

    def refuse(error: OSError) -> None:
        raise RedcodeError(f"cannot list the folder ({error.strerror})", file=error.filename)

    paths = []
    # Hidden names are skipped: macOS leaves a `._NAME.red` beside each file on a foreign disk.
    for place, subfolders, files in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths += [Path(place, name) for name in files if not name.startswith(".")]
    if found := sorted(path for path in paths if path.suffix.lower() == ".red"):
        return found
    raise RedcodeError("the folder holds no .red files", file=str(folder))


def load_file(
    warrior: Warrior, rules: Rules, hill: str = "94", comments: Sequence[str] = ()
) -> str:
    """A listing that is itself a source."""
    head = [f";redcode-{hill}", f";name {warrior.name}"]
    if warrior.author:
        head.append(f";author {warrior.author}")
    head += comments
    if warrior.pin is not None:
        head.append(f"PIN {warrior.pin}")
    # The blank keeps a final backslash in a name from continuing the line.
    lines = (line + " " * line.endswith("\\") for line in head)
    return "\n".join([*lines, warrior.to_redcode(rules)])
