"""Rows from a user's CSV or JSON file, however it was saved."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from acdc.benchmarks.interface import BenchmarkError
from acdc.tasks.task import one_line
from common.text import decode_table

MAX_FILE_BYTES = 64 * 2**20

_DELIMITERS = ",;\t|"
_ROWS_BEFORE_HEADER = 50
_JSON_START = re.compile(r"\s*(?:\[\s*)?\{")
_VALUE_START = re.compile(r"[^\s,\[\]]")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, Any]  # by plain column name; a number is the text that it was written as
    columns: frozenset[str]  # the names of its empty cells too

    def error(self, problem: str) -> BenchmarkError:
        return BenchmarkError(f"{self.place}: {problem}")


def read_rows(path: Path, is_header: IsHeader) -> tuple[list[Row], str]:
    """The rows and their delimiter, which is empty for JSON. With no header, there are no rows."""
    text = _text(path)
    if _JSON_START.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return list(_json_rows(path, text, is_header)), ""
    lines = io.StringIO(text).readlines()
    found = None
    for number, line in enumerate(islice(lines, _ROWS_BEFORE_HEADER), 1):
        # A title such as "Questions, answers" reads as a header, but the true one follows it.
        if header := _as_header(line, is_header):
            found = number, *header
        elif found and plain_name(line):
            break
    return (list(_csv_rows(path, lines, *found)), found[-1]) if found else ([], "")


def _as_header(line: str, is_header: IsHeader) -> tuple[list[str], str] | None:
    """The columns' names and the delimiter."""
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(names := [plain_name(cell) for cell in cells]):
                return names, delimiter
    return None


def plain_name(name: str) -> str:
    """`Correct_Answer:` and `correctAnswer` are both `correctanswer`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BenchmarkError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise BenchmarkError(f"{path} is over {MAX_FILE_BYTES // 2**20} MB. Split it.")
    if content.startswith(_WORKBOOK_STARTS):
        raise BenchmarkError(f"{path} is a workbook. Save it as CSV UTF-8.")
    return decode_table(content, path)


def _csv_rows(
    path: Path, lines: list[str], header_line: int, header: list[str], delimiter: str
) -> Iterator[Row]:
    reader = csv.reader(
        lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True
    )
    width = max(place for place, name in enumerate(header, 1) if name)
    while True:
        place = f"{path}, line {header_line + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise BenchmarkError(
                f"{place}: a quote is not closed, or text follows it ({error}). Put the whole "
                'cell in quotes, and write each quote inside it as "".'
            ) from None
        if cells is None:
            return
        if any(cell.strip() for cell in cells[width:]):
            raise BenchmarkError(
                f"{place}: more cells than the header has names. If a cell holds {delimiter!r}, "
                "put it in double quotes."
            )
        if any(map(str.strip, cells)) and list(map(plain_name, cells))[:width] != header[:width]:
            yield _row(place, list(zip_longest(header, cells, fillvalue="")))


def _json_rows(path: Path, text: str, is_header: IsHeader) -> Iterator[Row]:
    """One object a line, objects spread over lines, and a list of objects all read alike."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    line, counted, position = 1, 0, 0
    while found := _VALUE_START.search(text, position):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        place = f"{path}, line {line}"
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise BenchmarkError(
                f"{place}: not JSON ({error.msg}: line {error.lineno}, column {error.colno})."
            ) from None
        except RecursionError:
            raise BenchmarkError(f"{place}: nested too deeply.") from None
        if not isinstance(value, dict):
            raise BenchmarkError(f'{place}: expected {{"question": ..., "answer": ...}}.')
        own = [plain_name(name) for name, each in value.items() if not isinstance(each, list)]
        # A question may carry worked `examples`, which are not its rows.
        if not is_header(own) and (wrapped := _wrapped_rows(value)):
            for number, fields in enumerate(wrapped, 1):
                yield _row(f"{place}, item {number}", list(fields.items()))
        else:
            yield _row(place, list(value.items()))


def _wrapped_rows(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `{"questions": [...]}`."""
    for name, items in value.items():
        is_named = plain_name(name) in ("questions", "data", "examples", "items", "rows")
        if is_named and isinstance(items, list) and all(isinstance(i, dict) for i in items):
            return items
    return []


def _row(place: str, named: list[tuple[str, Any]]) -> Row:
    cells: dict[str, Any] = {}
    for name, value in named:
        key, value = plain_name(name), value.strip() if isinstance(value, str) else value
        if key and value not in (None, "", []) and cells.setdefault(key, value) != value:
            raise BenchmarkError(
                f"{place}: two columns are called {one_line(key, 40)}. Rename one."
            )
    return Row(place, cells, frozenset(plain_name(name) for name, _ in named))
