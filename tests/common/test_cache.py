import sqlite3
from contextlib import closing

import pytest

from common.cache import Cache


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as connection:
        yield connection


def test_a_result_is_committed_at_once_and_found_by_its_whole_key(database, tmp_path):
    columns = "duels", ["first", "second"], ["score", "log"]
    cache = Cache(database, *columns)
    cache.put("a", "b", 1.0, None)
    cache.put("a", "b", 0.5, b"\0")
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as other:
        later = Cache(other, *columns)
        assert (later.get("a", "b"), later.get("b", "a")) == ((0.5, b"\0"), None)


def test_only_the_keys_to_keep_stay(database):
    cache = Cache(database, "squares", ["number"], ["square"])
    for number in range(4):
        cache.put(number, number**2)
    cache.keep_only({(2,), (9,)})
    assert [cache.get(number) for number in range(4)] == [None, None, (4,), None]


def test_a_full_disk_matters_only_to_results_that_were_paid_for(database):
    free, paid = (Cache(database, "replies", ["key"], ["text"], paid=p) for p in (False, True))
    database.execute("PRAGMA max_page_count = 1")
    free.put("long", "x" * 100_000)
    with pytest.raises(sqlite3.OperationalError, match="full"):
        paid.put("long", "x" * 100_000)
    paid.put("short", "x")
    assert (free.get("long"), free.get("short")) == (None, ("x",))
