"""Read warriors from disk: one file, or a folder that holds a set."""

from collections.abc import Callable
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
    """Read a folder's `.red` files, going on past those that are no warriors.

    Raises RedcodeError if the folder cannot be listed or yields no warrior at all.
    """
    try:
        paths = sorted(filter(_is_warrior_file, folder.iterdir()))
    except OSError as error:
        raise RedcodeError(f"cannot list the folder ({error.strerror})", file=str(folder)) from None
    if not paths:
        raise RedcodeError("the folder holds no .red files", file=str(folder))
    found = WarriorSet([], [])
    for path in paths:
        try:
            if not path.is_file():  # opening a named pipe would wait for ever
                raise RedcodeError("it is not a regular file", file=str(path))
            found.warriors.append(read_warrior(path, rules, entry=entry))
        except RedcodeError as error:
            found.errors.append(error)
    if not found.warriors:
        raise RedcodeError(f"no file assembles; the first: {found.errors[0]}", file=str(folder))
    return found


def _is_warrior_file(path: Path) -> bool:
    # macOS leaves a hidden `._NAME.red` beside each file that it copies to a foreign disk.
    return path.suffix.lower() == ".red" and not path.name.startswith(".")
