"""Checks that need rows in order: duplicates, reordering, flat lines and slew."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, find_sorted, run_starts
from daews.checkpoint.component import (
    NUMERIC_COLUMN,
    OTHER,
    Axes,
    Component,
)
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, TIME, cohort_column, value_column
from daews.windows.grid import WINDOW, Grid
from daews.windows.records import PreviousRowsRecord


class DuplicateFilter:
    """Finds rows that their window has had before. It keeps 8 bytes a row until the windows close."""

    def __init__(self, model: Model) -> None:
        # Without an id, only a device that reports the same values for the same instant is surely repeating.
        by_content = (
            [DEVICE, TIME, *map(value_column, model.columns)] if model.device and model.timestamp else []
        )
        self._key = [ID] if model.id else by_content
        self._seen: list[Ints] = []  # sorted runs, each at least twice as long as the next

    def find(self, rows: pl.DataFrame) -> Bools:
        if not self._key:
            return np.zeros(rows.height, bool)
        hashes = rows.select(WINDOW, *self._key).hash_rows()
        fresh, firsts = np.unique(hashes.to_numpy(), return_index=True)
        for run in self._seen:
            new = ~find_sorted(run, fresh)[1]
            fresh, firsts = fresh[new], firsts[new]
        while self._seen and len(self._seen[-1]) < 2 * len(fresh):
            fresh = np.sort(np.append(self._seen.pop(), fresh), kind="stable")
        self._seen += [fresh] * bool(len(fresh))
        repeated: Bools = rows[self._key[0]].is_not_null().to_numpy(writable=True)
        repeated[firsts] = False
        return repeated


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
class ValueSteps:
    """Each numeric value against the one before it in its stream, as [column, row]."""

    taken: Bools
    flat: Bools
    steep: Bools


@dataclass
class PreviousRows(Component, record=PreviousRowsRecord):
    """The last row of each device, or else of each cohort, so that steps span chunks and windows."""

    values: Annotated[Floats, Axes(NUMERIC_COLUMN, OTHER)]  # [column, stream]
    keys: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.empty(0, np.uint64))  # sorted
    times: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.empty(0, np.int64))

    def follow(self, rows: pl.DataFrame, values: Floats, model: Model) -> ValueSteps:
        naming = [*([DEVICE] if model.device else map(cohort_column, model.cohorts))]
        own = rows.select(naming).hash_rows().to_numpy() if naming else np.zeros(rows.height, np.uint64)
        at, known = find_sorted(self.keys, present := np.unique(own))
        held = at[known]  # only these streams are touched, so that a large fleet costs a chunk nothing
        keys, times = np.append(self.keys[held], own), np.append(self.times[held], rows[TIME].to_numpy())
        values = np.concatenate([self.values[:, held], values], axis=1)
        order = np.lexsort((times, keys))
        starts = run_starts(keys[order])
        before = np.empty_like(order)
        before[order] = np.roll(order, 1)
        follows = np.ones(len(order), bool)
        follows[order[starts]] = False

        new = slice(len(held), None)
        change = np.abs(values[:, new] - values.take(before[new], axis=1))
        taken = follows[new] & ~np.isnan(change)
        seconds = (times[new] - times[before[new]]) / SECOND
        slews = [each.max_slew or np.inf for each in model.columns.values() if each.type != "categorical"]
        steep = np.zeros_like(taken)
        if (limited := np.isfinite(slews)).any():
            allowed = np.array(slews)[limited, None] * seconds
            steep[limited] = taken[limited] & (seconds > 0) & (change[limited] > allowed)

        last = order[np.append(starts[1:], len(order)) - 1]
        self.times[held], self.values[:, held] = times[last[known]], values[:, last[known]]
        if not known.all():
            last = last[~known]
            self._admit(present[~known], times[last], values[:, last], model.max_devices)
        return ValueSteps(taken, taken & (change == 0), steep)

    def _admit(self, keys: Ints, times: Ints, values: Floats, most: int) -> None:
        keys, times = np.append(self.keys, keys), np.append(self.times, times)
        kept = np.argsort(times, kind="stable")[-most:]
        kept = kept[np.argsort(keys[kept])]
        self.keys, self.times = keys[kept], times[kept]
        self.values = np.concatenate([self.values, values], axis=1).take(kept, axis=1)
