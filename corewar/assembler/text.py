"""From the bytes of a text file, however it was saved, to text."""

import codecs

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Keyed by the surrogates that stand for bytes which are not UTF-8.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}
_DOS_END_OF_FILE = "\x1a"


def decode_text(content: bytes | str) -> str:
    """Text with LF line ends and no byte-order mark. Never fails.

    Reads UTF-8, UTF-16 and UTF-32. A byte that is not UTF-8 is taken as Windows-1252, which
    includes Latin-1, so a file that has been through several editors is read too.
    """
    text = content if isinstance(content, str) else _decode(content)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\0\n" + _DOS_END_OF_FILE) + "\n"


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, "replace")
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    sample = content[:400].rstrip(b"\0")
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > len(sample) // 4:
        return content.decode("utf-16-be" if even > odd else "utf-16-le", "replace")
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode(errors="surrogateescape").translate(_WINDOWS_1252)
