"""Checks that need rows in order: duplicates, reordering, flat lines and slew."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, run_starts
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, TIME, cohort_column, value_column
from daews.summaries.windows import WINDOW, Grid


class Repeats:
    """Finds rows that their window has had before. It keeps 8 bytes a row until the windows close."""

    def __init__(self, model: Model) -> None:
        # Without an id, only a device that reports the same values for the same instant is surely repeating.
        by_content = (
            [DEVICE, TIME, *map(value_column, model.columns)] if model.device and model.timestamp else []
        )
        self._key = [ID] if model.id else by_content
        self._seen = pl.Series(dtype=pl.UInt64)

    def find(self, rows: pl.DataFrame) -> Bools:
        if not self._key:
            return np.zeros(rows.height, bool)
        hashes = rows.select(WINDOW, *self._key).hash_rows()
        repeated = ~hashes.is_first_distinct() | hashes.is_in(self._seen.implode())
        self._seen.append(hashes)
        return (repeated & rows[self._key[0]].is_not_null()).to_numpy()


def reordered(rows: pl.DataFrame, model: Model) -> Bools:
    """Rows that arrived after a later one of the same device and window."""
    if not model.device or rows[TIME].is_sorted():
        return np.zeros(rows.height, bool)
    # A backlog that follows a device's current rows is late, and not out of order.
    own = pl.Series(Grid.of(model).number(rows[TIME].to_numpy())) if model.window.micros else rows[WINDOW]
    rows = rows.select(TIME, DEVICE, WINDOW, own=own)
    behind = pl.col(TIME) < pl.col(TIME).cum_max().over(WINDOW, DEVICE, "own")
    return rows.select(behind & pl.col(DEVICE).is_not_null()).to_series().to_numpy()


@dataclass(frozen=True)
class Steps:
    """Each numeric value against the one before it in its stream, as [column, row]."""

    taken: Bools
    flat: Bools
    steep: Bools


@dataclass
class Streams:
    """The last row of each device, or else of each cohort, so that steps span chunks and windows."""

    values: Floats  # [column, stream]
    keys: Ints = field(default_factory=lambda: np.empty(0, np.uint64))
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def follow(self, rows: pl.DataFrame, values: Floats, model: Model) -> Steps:
        naming = [*([DEVICE] if model.device else map(cohort_column, model.cohorts))]
        own = rows.select(naming).hash_rows().to_numpy() if naming else np.zeros(rows.height, np.uint64)
        keys, times = np.append(self.keys, own), np.append(self.times, rows[TIME].to_numpy())
        values = np.concatenate([self.values, values], axis=1)
        order = np.lexsort((times, keys))
        starts = run_starts(keys[order])
        before = np.empty_like(order)
        before[order] = np.roll(order, 1)
        follows = np.ones(len(order), bool)
        follows[order[starts]] = False

        new = slice(len(self.keys), None)
        change = np.abs(values[:, new] - values.take(before[new], axis=1))
        taken = follows[new] & ~np.isnan(change)
        seconds = (times[new] - times[before[new]]) / SECOND
        slews = [each.max_slew or np.inf for each in model.columns.values() if each.type != "categorical"]
        steep = np.zeros_like(taken)
        if (limited := np.isfinite(slews)).any():
            allowed = np.array(slews)[limited, None] * seconds
            steep[limited] = taken[limited] & (seconds > 0) & (change[limited] > allowed)

        last = order[np.append(starts[1:], len(order)) - 1]
        last = last[np.argsort(times[last], kind="stable")[-model.max_devices :]]
        self.keys, self.times, self.values = keys[last], times[last], values[:, last]
        return Steps(taken, taken & (change == 0), steep)
