"""The options of a file's multiple-choice questions, and which of them its answers name."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from acdc.benchmarks.rows import Row
from acdc.tasks.task import one_line

LETTERS = "ABCDEFGHIJ"

_LIST_COLUMNS = ("choices", "options", "alternatives")
_OPTION_COLUMN = re.compile(r"(?:option|choice|answer)?([a-j])|(?:option|choice)(\d|10)")
_LABEL = re.compile(r"\(?([A-Ja-j])[).:]\s+")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")

Reading = Callable[[str, Sequence[str]], int | None]


def choices_of(row: Row) -> list[str]:
    """From one column that lists them, or from a column each: A, B, … or option 1, option 2, …"""
    listed = next((row.cells[name] for name in _LIST_COLUMNS if name in row.cells), None)
    found = _from_columns(row) if listed is None else _from_list(listed)
    if not found and listed is None:
        return []
    if not 2 <= len(found) <= len(LETTERS) or not all(isinstance(i, str | bool) for i in found):
        raise row.error("a question needs 2 to 10 choices, as a list or as text like red|green.")
    texts = [" ".join(str(choice).split()) for choice in found]
    labels = [_LABEL.match(text) for text in texts]
    if all(label and label[1].upper() == own for label, own in zip(labels, LETTERS, strict=False)):
        return [_LABEL.sub("", text, count=1) for text in texts]
    return texts


def right_letters(questions: Sequence[tuple[Row, str, Sequence[str]]]) -> list[str]:
    """Each answer's letter. All of a file is read one way, as `1` may be a text or a place."""
    readings: list[Reading] = [_by_letter, _by_text, partial(_by_place, 0), partial(_by_place, 1)]
    tried = [[read(answer, choices) for _, answer, choices in questions] for read in readings]
    whole = [places for places in tried if None not in places]
    letters = []
    for index, (row, answer, _) in enumerate(questions):
        places = {place for each in whole or tried[:2] if (place := each[index]) is not None}
        if len(places) != 1:
            trouble = "could mean several" if places else "is none"
            raise row.error(
                f"the answer {one_line(answer, 60)!r} {trouble} of the choices. Give the letter "
                "of the right one in every row: A for the first."
            )
        letters.append(LETTERS[places.pop()])
    return letters


def _from_columns(row: Row) -> list[Any]:
    named = {}
    for name, value in row.cells.items():
        if found := _OPTION_COLUMN.fullmatch(name):
            named[LETTERS.index(found[1].upper()) + 1 if found[1] else int(found[2])] = value
    if len(named) < 2:
        return []
    if min(named) > 1 or max(named) - min(named) >= len(named):
        raise row.error("one of the choices is empty, though a later one is not.")
    return [named[place] for place in sorted(named)]


def _from_list(listed: Any) -> list[Any]:
    if isinstance(listed, dict):  # {"A": …, "B": …}, or {"text": […], "label": […]}
        texts = listed.get("text")
        return texts if isinstance(texts, list) else [listed[key] for key in sorted(listed)]
    if not isinstance(listed, str):
        return listed if isinstance(listed, list) else []
    if listed.startswith("[") and listed.endswith("]"):
        with suppress(ValueError, RecursionError):
            return list(json.loads(listed, parse_int=str, parse_float=str))
        return [one or other for one, other in _QUOTED.findall(listed)]  # as pandas saves a list
    separator = next((each for each in ("\n", "|", ";", ", ") if each in listed), ",")
    return [choice for choice in listed.split(separator) if choice.strip()]


def _by_letter(answer: str, choices: Sequence[str]) -> int | None:
    labelled = _LABEL.match(answer)
    letter = (labelled[1] if labelled else answer.strip("().")).upper()
    return LETTERS.index(letter) if letter in list(LETTERS[: len(choices)]) else None


def _by_text(answer: str, choices: Sequence[str]) -> int | None:
    wanted = " ".join(answer.split())
    same = [place for place, text in enumerate(choices) if text == wanted]
    alike = [place for place, text in enumerate(choices) if text.casefold() == wanted.casefold()]
    return next(iter(same or alike), None)


def _by_place(first: int, answer: str, choices: Sequence[str]) -> int | None:
    numbers = [str(first + place) for place in range(len(choices))]
    number = answer.removesuffix(".0")
    return numbers.index(number) if number in numbers else None
