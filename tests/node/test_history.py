"""The aggregator's history on disk."""

import csv
import sqlite3
from contextlib import closing
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import UserError
from node.aggregate import history as module
from node.aggregate.history import COLUMNS, GAP_SECONDS, HISTORY, open_history, thinned, to_csv
from node.aggregate.liveness import Sighting
from node.storage.experiment import Experiment
from tests.support.nodes import small_settings

NOW = 1_800_000_000
EXPERIMENT = Experiment.new("small", small_settings())


def test_restarts_lost_connections_sleep_and_a_clock_set_back_leave_gaps(tmp_path):
    sightings = {"a": Sighting(5, 6.5)}
    with open_history(tmp_path, EXPERIMENT) as history:
        history.add(NOW, {"calls": 1}, {})
        history.add(NOW + 60, {"calls": 2}, sightings)
    with open_history(tmp_path, EXPERIMENT) as history:
        assert history.sightings() == sightings
        history.add(NOW + 70, {"calls": 3}, {})
        history.interrupt()
        for seconds in (80, 90, 91 + GAP_SECONDS, 0):
            history.add(NOW + seconds, {"calls": 4}, {})
    rows = list(csv.DictReader(to_csv(history.samples).splitlines()))
    assert [row["stretch"] for row in rows] == list("1123345")
    assert tuple(rows[0]) == COLUMNS
    assert (rows[1]["time"], rows[1]["calls"]) == ("2027-01-15T08:01:00Z", "2")


def test_a_long_watch_stays_bounded_and_keeps_its_whole_span(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_SAMPLES", 40)
    with open_history(tmp_path, EXPERIMENT) as history:
        for minute in range(200):
            history.add(NOW + 60 * minute, {"calls": minute}, {})
    with open_history(tmp_path, EXPERIMENT) as again:
        minutes = [sample["calls"] for sample in again.samples]
    assert again.samples == history.samples
    assert len(minutes) <= 40 and (minutes[0], minutes[-1]) == (0, 199)
    assert {minute // 20 for minute in minutes} == set(range(10))


@given(st.lists(st.tuples(st.integers(-50, 10**5), st.booleans()), max_size=60), st.integers(8, 30))
def test_thinning_keeps_the_ends_the_order_and_the_limit(steps, limit):
    times = accumulate(seconds for seconds, _ in steps)
    stretches = accumulate(int(has_gap) for _, has_gap in steps)
    samples = [
        {"n": n, "time": time, "stretch": stretch}
        for n, (time, stretch) in enumerate(zip(times, stretches, strict=True))
    ]
    kept = thinned(samples, limit)
    assert len(kept) <= limit
    assert kept[:1] + kept[-1:] == samples[:1] + samples[-1:]
    assert kept == [sample for sample in samples if sample in kept]


def test_thinning_keeps_the_edges_of_a_gap():
    samples = [{"time": n, "stretch": int(n > 333)} for n in range(1000)]
    assert {333, 334} <= {sample["time"] for sample in thinned(samples, 10)}


def test_a_sample_from_long_before_does_not_use_up_the_places():
    week = [{"time": NOW + 60 * n, "stretch": 2} for n in range(10_080)]
    assert len(thinned([{"time": 0, "stretch": 1}, *week], 1000)) > 990


def test_a_reader_holds_nothing_up_and_a_writer_only_delays_the_saving(tmp_path, caplog):
    with (
        open_history(tmp_path, EXPERIMENT) as history,
        closing(sqlite3.connect(tmp_path / HISTORY)) as other,
    ):
        history._database.execute("PRAGMA busy_timeout = 0")
        other.executescript("BEGIN; SELECT * FROM samples")
        history.add(NOW, {}, {})
        other.executescript("BEGIN IMMEDIATE")
        history.add(NOW + 1, {}, {})
        assert caplog.text.count("database is locked") == 1
        other.rollback()
        history.add(NOW + 2, {}, {})
    with open_history(tmp_path, EXPERIMENT) as again:
        assert [sample["time"] - NOW for sample in again.samples] == [0, 1, 2]


def test_a_folder_has_one_aggregator_and_one_experiment(tmp_path):
    with open_history(tmp_path, EXPERIMENT), pytest.raises(UserError, match="Another aggregator"):
        open_history(tmp_path, EXPERIMENT).__enter__()
    with pytest.raises(UserError, match=f"history of experiment {EXPERIMENT.id[:12]}"):
        open_history(tmp_path, Experiment.new("other", small_settings())).__enter__()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 2", "later release"),
        ("CREATE TABLE theirs (x)", "another program's"),
        (None, "move it away"),
    ],
)
def test_a_file_that_is_not_ours_to_read_is_left_as_it_is(tmp_path, script, message):
    file = tmp_path / HISTORY
    if script:
        with closing(sqlite3.connect(file)) as database:
            database.executescript(script)
    else:
        file.write_text("damaged " * 99)
    before = file.read_bytes()
    with pytest.raises(UserError, match=message):
        open_history(tmp_path, EXPERIMENT).__enter__()
    assert file.read_bytes() == before
