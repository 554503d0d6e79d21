"""Bytes as text, and strangers' text made safe for a terminal."""

import codecs
import json
import logging
import re
from pathlib import Path

logger = logging.getLogger(__name__)

# Controls, line separators, direction overrides and surrogates. Nodes must keep the same records,
# so the wire refuses this fixed set: `str.isprintable` changes with Python's version.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_DOS_END_OF_FILE = "\x1a"


def plain(text: str) -> str:
    """Blank out what a terminal might obey, such as the escape codes of a peer or a server."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def printable(text: str) -> str:
    """Spell out control and invisible characters, for a reader who must see that they are there."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def printable_lines(source: str) -> str:
    """A whole source in that way. Its lines end where `decode_text` ends them."""
    lines = decode_text(source).strip("\n").split("\n")
    return "\n".join(printable(line.expandtabs()) for line in lines)


def one_line(text: str) -> str:
    """A server's or a library's words, fit to be quoted in a message."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def encodable(text: str) -> str:
    """A server's JSON and a shell's arguments can both hold lone surrogates, which UTF-8 can't."""
    return text.encode(errors="replace").decode()


def decode_text(content: bytes | str) -> str:
    """A file that a person edits, with LF line ends and no byte-order mark. Never fails.

    Reads UTF-8, UTF-16 and UTF-32. A byte that is not UTF-8 is taken as Windows-1252, which
    includes Latin-1, so a file that has been through several editors is read too.
    """
    if isinstance(content, bytes):
        content = content.decode(_encoding_of(content), "acdc-node.windows-1252")
    text = content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\0\n" + _DOS_END_OF_FILE) + "\n"


def decode_table(content: bytes, path: Path) -> str:
    """A file that a program exported, and so in one encoding throughout.

    Byte by byte, the end of Windows-1252's `Gruß“` would pass for a character of UTF-8.
    """
    try:
        text = content.decode(json.detect_encoding(content))  # UTF-8, 16 or 32, marked or not
    except UnicodeDecodeError:
        logger.warning("%s is not Unicode, so it is read as Windows-1252.", path)
        text = content.decode("cp1252", "replace")
    return re.sub("\r\r?\n|\r", "\n", text).lstrip("\ufeff").rstrip("\0" + _DOS_END_OF_FILE)


def _encoding_of(content: bytes) -> str:
    if (marked := json.detect_encoding(content)) in ("utf-16", "utf-32"):
        return marked
    # Without a mark, the library takes one zero among the first two bytes for UTF-16. That would
    # change 1 in 128 secrets of random bytes, and part their nodes from those of release 0.1.0.
    sample = content[:400].rstrip(b"\0")
    excess = sample[::2].count(0) - sample[1::2].count(0)
    if abs(excess) <= len(sample) // 4:
        return "utf-8"
    return "utf-16-be" if excess > 0 else "utf-16-le"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        return "\ufffd", error.end
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("acdc-node.windows-1252", _as_windows_1252)
