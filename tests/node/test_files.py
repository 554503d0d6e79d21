import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.files import csv_text, write_atomically


def read(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_formulas_become_text_and_numbers_stay_numbers():
    row = ["=1+1", "\t@SUM(A1)", "-x", -1.5, None, 'a "b",\nc']
    assert read(csv_text(["+"], [row])) == [
        ["'+"],
        ["'=1+1", "'\t@SUM(A1)", "'-x", "-1.5", "", 'a "b",\nc'],
    ]


@given(st.text(st.sampled_from("=+-@ \t\r\n,\"'a")))
def test_any_text_stays_in_its_field(text):
    _, (field, last) = read(csv_text(["a", "b"], [[text, "end"]]))
    assert last == "end"
    assert field in (text, f"'{text}")
    assert field.lstrip()[:1] not in tuple("=+-@")


def test_a_failed_write_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError) as caught:
        write_atomically(tmp_path / "taken", "text")
    assert caught.value.filename == str(tmp_path / "taken")
    assert [each.name for each in tmp_path.iterdir()] == ["taken"]
