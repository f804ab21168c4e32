"""The join and the wait, on a clock that the test turns."""

import numpy as np
import polars as pl
import pytest

from daews.config.durations import DAY, HOUR, SECOND
from daews.config.schema import Model
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.labels.join import LabelCounts, LabelJoin
from daews.windows.grid import Windows

ROWS = 10


class Books:
    """A ledger that is rebuilt from what it stored at every step."""

    def __init__(self, window="1h", **label):
        prediction = {"column": "p", "task": "binary"}
        self.model = Model(
            name="m", id="id", window=window, prediction=prediction, label={"column": "y", **label}
        )
        self.stored, self.tally, self.coverage = {}, LabelCounts(), []

    def step(self, number, labelled=(), *, rows=True, in_row=0):
        """Closes a window, takes labels as (window, row), and scores what is due."""
        length, table_chunks = self.model.window.micros, TableChunks(self.stored)
        label_join, now = LabelJoin(self.model, table_chunks, self.tally), (number + 1) * length
        if rows:
            labels = pl.Series([1.0] * in_row + [None] * (ROWS - in_row), dtype=pl.Float64)
            table = pl.DataFrame({"id": [f"{number}-{row}" for row in range(ROWS)], "label": labels})
            table = table.with_columns(window=pl.lit(0, pl.Int64), time=pl.lit(now - 1, pl.Int64))
            label_join.add_rows(Windows.between(np.array([now - length]), np.array([now])), table, now)
        if ids := [f"{window}-{row}" for window, row in labelled if window >= 0]:
            label_join.add_labels(
                pl.DataFrame({"id": ids, "label": 1.0}).with_columns(arrived=pl.lit(now, pl.Int64))
            )
        if mature := label_join.take_mature(now, 1000):
            counts = mature[1].group_by("window").agg(pl.count("label")).sort("window")
            self.coverage += [count / ROWS for count in counts["label"]]
        label_join.prune(now)
        self.gauges = {(each.metric.name, *each.labels[1:]): each.value for each in label_join.samples(now)}
        self.stored = {
            name: page
            for name, page in (self.stored | table_chunks.take_changes()).items()
            if page is not None
        }


@pytest.mark.parametrize("window", ["1s", "1h"])
def test_quick_labels_do_not_close_a_window_on_those_ten_windows_late(window):
    books = Books(window)
    for number in range(40):
        books.step(
            number, [(number + 1, 2), (number - 1, 3), *((number - 10, row) for row in (4, 5))], in_row=2
        )
    assert books.coverage[1:] == [0.6] * (len(books.coverage) - 1)
    assert len(books.coverage) == 20
    assert (books.tally.late, books.tally.repeated) == (0, 0)


def test_labels_weeks_late_are_waited_for_without_any_setting():
    books = Books("1d")
    for number in range(70):
        books.step(number, [(number - 30, 0), (number - 40, 1)])
    assert books.coverage
    assert set(books.coverage) == {0.2}
    assert books.gauges["daews_label_wait_seconds",] > 40 * DAY / SECOND


def test_partial_labels_that_only_come_in_the_row_stop_waiting():
    books = Books()
    for number in range(25):
        books.step(number, in_row=5)
    assert books.coverage == [0.5] * 24


def test_a_window_is_scored_once_and_what_comes_later_is_counted():
    books = Books(maturity="2h")
    books.step(0, [(0, 0), (0, 0)])
    books.step(2, [(0, 1)], rows=False)
    books.step(3, [(0, 1), (0, 2), (99, 0)], rows=False)
    books.step(4, [(0, 2), (99, 0)], rows=False)
    assert books.coverage == [0.2]
    assert (books.tally.joined, books.tally.late, books.tally.repeated) == (2, 1, 4)
    assert books.gauges["daews_orphan_labels",] == 1


def test_nothing_outlasts_the_retention_and_missing_labels_are_overdue():
    books = Books(retention="3d")
    books.step(0, [(99, 0)])
    assert not books.gauges["daews_labels_overdue",]
    books.step(2 * DAY // HOUR, rows=False)
    assert (books.coverage, books.gauges["daews_labels_overdue",]) == ([], 1)
    books.step(3 * DAY // HOUR, rows=False)
    assert (books.coverage, books.tally.expired, books.stored) == ([0], 1, {})


def test_beyond_max_rows_the_oldest_windows_are_scored_and_counted():
    books = Books(max_rows=1000)
    for number in range(103):
        books.step(number)
    assert (books.coverage, books.tally.evicted) == ([0] * 3, 3)
    assert len(books.stored) < 15
