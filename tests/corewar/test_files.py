"""Warriors as people save them, alone and in folders."""

import codecs
import os

import pytest

from corewar import RedcodeError, Rules, assemble
from corewar.files import read_set, read_warrior

RULES = Rules()
SOURCE = """;redcode-94
;name Caf\xe9
gap equ -7
top add.ab #gap, \\
    aim
aim mov.i 3, 5 ; d\xe9j\xe0 vu
    jmp top
    end aim
"""
SAVED = {
    "UTF-8": SOURCE.encode(),
    "CRLF": SOURCE.replace("\n", "\r\n").encode(),
    "CR": SOURCE.replace("\n", "\r").encode(),
    "BOM": SOURCE.encode("utf-8-sig"),
    "two BOMs": codecs.BOM_UTF8 + SOURCE.encode("utf-8-sig"),
    "UTF-16 LE": codecs.BOM_UTF16_LE + SOURCE.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + SOURCE.encode("utf-16-be"),
    "UTF-16 LE, no BOM": SOURCE.encode("utf-16-le"),
    "UTF-16 BE, no BOM": SOURCE.encode("utf-16-be"),
    "UTF-32": SOURCE.encode("utf-32"),
    "Latin-1": SOURCE.encode("latin-1"),
    "Latin-1 and UTF-8": SOURCE.encode().replace("\xe0".encode(), b"\xe0\x85 dat 1\x81"),
    "tabs": SOURCE.replace(" ", "\t").encode(),
    "non-breaking spaces": SOURCE.replace(" ", "\xa0").encode(),
    "non-breaking spaces, Latin-1": SOURCE.replace(" ", "\xa0").encode("latin-1"),
    "zero-width spaces": SOURCE.replace(",", ",\u200b").encode(),
    "minus signs": SOURCE.replace("-7", "\u22127").encode(),
    "capitals": SOURCE.replace("add.ab", "ADD.Ab").replace("end", "END").encode(),
    "mail": f"From: a@example.org\nSubject: end of 1+1\n\nHi, all!\n{SOURCE}-- \nBye".encode(),
    "no final newline": SOURCE.rstrip().encode(),
    "DOS end of file": SOURCE.rstrip().encode() + b"\x1a\x00\x00",
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_it_is_the_same_warrior(form, tmp_path):
    path = tmp_path / "warrior.red"
    path.write_bytes(SAVED[form])
    warrior = read_warrior(path, RULES)
    assert warrior.listing() == ["ADD.AB #7993, $1", "MOV.I $3, $5", "JMP.B $7998, $0"]
    assert (warrior.start, warrior.name) == (1, "Caf\xe9")


def test_a_warrior_without_a_name_takes_its_files(tmp_path):
    (tmp_path / "runner.red").write_text("mov 0, 1")
    assert read_warrior(tmp_path / "runner.red", RULES).name == "runner"


def test_errors_and_warnings_name_the_file_and_line(tmp_path):
    path = tmp_path / "bad\x1b.red"
    path.write_bytes(b"x dat 0\r\nx dat 1\r\njmp nowhere\r\n")
    warnings = []
    with pytest.raises(RedcodeError) as caught:
        read_warrior(path, RULES, warn=warnings.append)
    assert str(caught.value).startswith(f"{tmp_path}/bad\\x1b.red:3: ")
    assert [(each.file, each.line) for each in warnings] == [(str(path), 2)]


@pytest.mark.parametrize(
    ("name", "words"), [("absent.red", "No such file"), (".", "directory"), ("big.red", "limit")]
)
def test_a_file_that_cannot_be_read_is_an_error_like_any_other(name, words, tmp_path):
    (tmp_path / "big.red").write_bytes(b"dat 0\n" + b"\n" * 2**20)
    with pytest.raises(RedcodeError, match=words):
        read_warrior(tmp_path / name, RULES)


def test_a_set_goes_on_past_bad_files(tmp_path):
    files = {"b.RED": "jmp 2", "a.red": "jmp 1", "c.red": "oops!", "._a.red": "?", "README": "?"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    os.mkfifo(tmp_path / "d.red")
    (tmp_path / "e.red").symlink_to("gone")
    warriors, errors, _ = read_set(tmp_path, RULES)
    assert warriors == [assemble("jmp 1", RULES), assemble("jmp 2", RULES)]
    assert [each.file for each in errors] == [str(tmp_path / f"{name}.red") for name in "cde"]


def test_a_set_without_warriors_is_an_error(tmp_path):
    with pytest.raises(RedcodeError, match="No such file"):
        read_set(tmp_path / "absent", RULES)
    with pytest.raises(RedcodeError, match=r"no \.red files"):
        read_set(tmp_path, RULES)
    (tmp_path / "a.red").write_text("jmp nowhere")
    with pytest.raises(RedcodeError, match=r"no file assembles.*a\.red:1"):
        read_set(tmp_path, RULES)
