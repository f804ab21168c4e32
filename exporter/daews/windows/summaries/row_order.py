"""Checks that need rows in order: duplicates, reordering, flat lines and slew."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, find_sorted, run_starts, stable_order
from daews.checkpoint.component import NUMERIC_COLUMN, OTHER, Axes, Component
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, TIME, cohort_column, value_column
from daews.windows.grid import WINDOW, Grid
from daews.windows.records import PreviousRowsRecord


class DuplicateFilter:
    """Finds rows that their window has had before. It keeps 8 bytes a row until the windows close."""

    def __init__(self, model: Model) -> None:
        self._key: list[str] = []
        if model.id:
            self._key = [ID]
        elif model.device and model.timestamp:
            # Without an id, only the same values from the same device and instant are surely a duplicate.
            self._key = [DEVICE, TIME, *map(value_column, model.columns)]
        self._seen: list[Ints] = []  # sorted runs, each at least twice as long as the next

    def find(self, rows: pl.DataFrame) -> Bools:
        """Marks the duplicates among these rows, and remembers the others."""
        if not self._key:
            return np.zeros(rows.height, bool)
        hashes = rows.select(WINDOW, *self._key).hash_rows().to_numpy()
        order = np.argsort(hashes)  # a stable sort, as `np.unique` takes, is five times as slow
        starts = run_starts(hashes[order])
        fresh, firsts = hashes[order[starts]], np.minimum.reduceat(order, starts)
        for run in self._seen:
            new = ~find_sorted(run, fresh)[1]
            fresh, firsts = fresh[new], firsts[new]
        while self._seen and len(self._seen[-1]) < 2 * len(fresh):
            fresh = np.sort(np.append(self._seen.pop(), fresh), kind="stable")
        if len(fresh):
            self._seen.append(fresh)
        repeated: Bools = rows[self._key[0]].is_not_null().to_numpy(writable=True)
        repeated[firsts] = False
        return repeated


def reordered(rows: pl.DataFrame, model: Model) -> Bools:
    """Marks the rows that arrived after a later row of the same device and window."""
    if not model.device or rows[TIME].is_sorted():
        return np.zeros(rows.height, bool)
    # A backlog that follows a device's current rows is late, and not out of order.
    if model.window.micros:
        event_window = pl.Series(Grid.of(model).number(rows[TIME].to_numpy()))
    else:
        event_window = rows[WINDOW]
    rows = rows.select(TIME, DEVICE, WINDOW, event_window=event_window)
    behind = pl.col(TIME) < pl.col(TIME).cum_max().over(WINDOW, DEVICE, "event_window")
    return rows.select(behind & pl.col(DEVICE).is_not_null()).to_series().to_numpy()


def series_columns(model: Model) -> list[str]:
    """Returns the columns that tell one series of rows from another."""
    return [DEVICE] if model.device else [cohort_column(name) for name in model.cohorts]


@dataclass(frozen=True)
class ValueSteps:
    """How each numeric value compares with the one before it in its series. Arrays are [column, row]."""

    taken: Bools  # both values exist, so there is a step
    flat: Bools  # the two are equal
    steep: Bools  # the value changed faster than `max_slew` allows
    changes: Floats  # the value less the one before it; meaningless where no step was taken
    seconds: Floats  # [row]: the time since the row before it; likewise


@dataclass
class PreviousRows(Component, record=PreviousRowsRecord):
    """The last row of each series, so that steps span chunks and windows.

    A series is the rows of one device or, without devices, of one combination of cohorts.
    """

    # [column, series]
    values: Annotated[Floats, Axes(NUMERIC_COLUMN, OTHER)]
    # The sorted hashes that identify the series.
    keys: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.empty(0, np.uint64))
    times: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.empty(0, np.int64))

    def add_rows(self, rows: pl.DataFrame, values: Floats, model: Model) -> ValueSteps:
        """Returns the steps to these rows' `values`, [column, row], and remembers each series' last row."""
        if key_columns := series_columns(model):
            row_keys = rows.select(key_columns).hash_rows().to_numpy()
        else:
            row_keys = np.zeros(rows.height, np.uint64)
        present = pl.Series(row_keys).unique().sort().to_numpy()
        matches, known = find_sorted(self.keys, present)

        # The remembered rows go in front. Only the series in this chunk are touched, however large the fleet.
        held = matches[known]
        series = np.append(np.flatnonzero(known), np.searchsorted(present, row_keys))
        times = np.append(self.times[held], rows[TIME].to_numpy())
        values = np.concatenate([self.values[:, held], values], axis=1)
        order = np.argsort(times, kind="stable")
        order = order[stable_order(series[order])]
        starts = run_starts(series[order])
        previous = np.empty_like(order)
        previous[order] = np.roll(order, 1)
        has_previous = np.ones(len(order), bool)
        has_previous[order[starts]] = False

        new = slice(len(held), None)
        change = values[:, new] - values.take(previous[new], axis=1)
        taken = has_previous[new] & ~np.isnan(change)
        seconds = (times[new] - times[previous[new]]) / SECOND
        numeric = [column for column in model.columns.values() if column.type != "categorical"]
        slews = np.array([column.max_slew or np.inf for column in numeric])
        limited = np.isfinite(slews)
        steep = np.zeros_like(taken)
        if limited.any():
            allowed = slews[limited, None] * seconds
            steep[limited] = taken[limited] & (seconds > 0) & (np.abs(change[limited]) > allowed)

        last = order[np.append(starts[1:], len(order)) - 1]
        self.times[held] = times[last[known]]
        self.values[:, held] = values[:, last[known]]
        if not known.all():
            last = last[~known]
            self._add_series(present[~known], times[last], values[:, last], model.max_devices)
        return ValueSteps(taken, taken & (change == 0), steep, change, seconds)

    def _add_series(self, keys: Ints, times: Ints, values: Floats, most: int) -> None:
        """Adds new series, and keeps only the `most` that have the newest rows."""
        keys, times = np.append(self.keys, keys), np.append(self.times, times)
        kept = np.argsort(times, kind="stable")[-most:]
        kept = kept[np.argsort(keys[kept])]
        self.keys, self.times = keys[kept], times[kept]
        self.values = np.concatenate([self.values, values], axis=1).take(kept, axis=1)
