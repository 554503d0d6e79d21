from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.text import decode_table, decode_text, one_line, plain, printable, printable_lines

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\x1a\ufeff"))


@given(TEXTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_unicode_reads_as_it_was_written(text, encoding):
    assert decode_text(f"{text}.".encode(encoding)) == f"{text}.\n"
    assert decode_table(text.encode(encoding), Path("rows.csv")) == text


@given(st.binary())
def test_any_bytes_give_text_that_can_be_written_again(content):
    assert decode_text(content).encode().endswith(b"\n")


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b'a = "\x93x\x94\t\xa0"\r\nb = 1', 'a = "\u201cx\u201d\t\xa0"\nb = 1\n'),
        (b"caf\xc3\xa9 caf\xe9 \x81", "caf\xe9 caf\xe9 \x81\n"),
        (b"\0a secret of random bytes", "\0a secret of random bytes\n"),
        ("\u201cImp\u201d, unmarked".encode("utf-16-le"), "\u201cImp\u201d, unmarked\n"),
        ("cut short".encode("utf-16")[:-1], "cut shor\ufffd\n"),
    ],
)
def test_odd_files_read_as_in_the_first_release(content, text):
    assert decode_text(content) == text


def test_a_table_is_in_one_encoding_throughout(caplog):
    text = "\u201eGru\xdf\u201c"
    assert decode_table(text.encode("cp1252"), Path("rows.csv")) == text
    assert "rows.csv is not Unicode" in caplog.text


@given(st.text(st.characters()))
def test_nothing_is_left_for_a_terminal_to_obey(text):
    assert printable(text).isprintable()
    assert one_line(text).isprintable()
    for lines in (plain(text), printable_lines(text)):
        assert lines.replace("\n", "").isprintable()
