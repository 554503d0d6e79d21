"""Find the warrior in a file: its statements, without comments, and its name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from common.text import decode_text, printable
from corewar.assembler.errors import RedcodeError
from corewar.assembler.limits import MAX_NAME, MAX_SOURCE

ASSERT = ";"  # begins the text of a line that holds an assertion

_DIRECTIVE = re.compile(r";(redcode| *(?:name|author|assert))\b(.*)", re.ASCII | re.IGNORECASE)
_TYPOGRAPHIC_SPACES = "".join(map(chr, range(0x2000, 0x200B)))
_SPACES = "\t\v\f\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + _TYPOGRAPHIC_SPACES
_INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_DASHES = "\u2010\u2011\u2012\u2013\u2212"
_PLAIN = str.maketrans(_SPACES + _DASHES, " " * len(_SPACES) + "-" * len(_DASHES), _INVISIBLE)


class Line(NamedTuple):
    number: int
    text: str  # its only white space is the ASCII blank


class Source(NamedTuple):
    lines: list[Line]
    name: str
    author: str


def read_source(content: bytes | str) -> Source:
    """Keep what lies between the first `;redcode` line, if there is one, and the second."""
    if len(content) > MAX_SOURCE:
        raise RedcodeError(f"the source is larger than the limit of {MAX_SOURCE // 1024} KiB")
    lines: list[Line] = []
    credits_ = {"name": "", "author": ""}
    begun = False
    for number, text in _joined_lines(decode_text(content).translate(_PLAIN)):
        if not text.startswith(";"):
            if text:
                lines.append(Line(number, text.partition(";")[0]))
        elif directive := _DIRECTIVE.match(text):
            word, rest = directive[1].strip().lower(), directive[2]
            if word == "assert":
                lines.append(Line(number, ASSERT + rest.partition(";")[0]))
            elif word != "redcode":
                credits_[word] = printable(rest.strip()[:MAX_NAME])
            elif begun:
                break
            else:
                begun = True
                lines.clear()
    return Source(lines, **credits_)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """A backslash at its end continues a line, even a comment."""
    pieces: list[str] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.endswith("\\"):
            pieces.append(line[:-1])
        else:
            yield number - len(pieces), "".join([*pieces, line]).strip(" ")
            pieces.clear()
