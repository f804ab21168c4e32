"""Rows that missed their own window, and are scored in a later one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.config.schema import Model
from daews.ingest.batch import DEVICE, TIME, VERSION, cohort_column
from daews.windows.grid import WINDOW, Grid, Windows
from daews.windows.summaries.row_order import DuplicateFilter
from daews.windows.summaries.summarise import SummariserState

_ROWS = "rows"


@dataclass(frozen=True)
class LateRows:
    """Counts of late rows, ordered by the window that takes them. Entries run along the last axis."""

    windows: Ints  # the window that takes the rows
    starts: Ints  # of the window that their event time lies in
    ends: Ints
    devices: Ints  # -1 for none
    cohorts: Ints  # [split, entry]; 0 for none
    rows: Floats

    @classmethod
    def empty(cls) -> Self:
        index = np.empty(0, np.int64)
        return cls(index, index, index, index, index[None], np.empty(0))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, entries: slice | Bools) -> Self:
        return type(self)(*(array[..., entries] for array in vars(self).values()))

    def within(self, first: int, end: int) -> Self:
        """Returns the entries of a range of windows, which are numbered again from its start."""
        if not len(self):
            return self
        entries = slice(*self.windows.searchsorted([first, end]))
        part = self[entries]
        return replace(part, windows=part.windows - first)

    def by_cohort(
        self, keys: Ints, shape: tuple[int, int], values: Floats, merge: np.ufunc = np.add
    ) -> Floats:
        """Merges a value for each entry into [key, cohort]. Every entry also counts for `all`."""
        merged = np.zeros(shape)
        merge.at(merged[:, 0], keys, values)
        for split in self.cohorts:
            merge.at(merged.ravel(), keys * shape[1] + split, values * (split > 0))
        return merged


class LateRowCounter:
    """Counts the late rows in the chunks on their way to being summarised."""

    def __init__(self, model: Model, windows: Windows) -> None:
        self._model = model
        self._starts = windows.starts
        self._grid = Grid.of(model)
        self._duplicates = DuplicateFilter(model)
        self._counts: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        if self._model.window.micros:
            late = rows[TIME].to_numpy() < self._starts[rows[WINDOW].to_numpy()]
            if late.any():
                self._count(rows.filter(late))

    def late_rows(self, summariser: SummariserState) -> LateRows:
        """Returns the counts. Call it after summarising, when the cohorts and devices have positions."""
        if not self._counts:
            return LateRows.empty()
        model = self._model
        counts = pl.concat(self._counts, how="diagonal_relaxed").sort(WINDOW)
        numbers = counts[TIME].to_numpy()  # `_count` has replaced each time by the number of its window
        if model.device:
            devices = summariser.devices.place(counts[DEVICE], model.max_devices)
        else:
            devices = np.full(len(numbers), -1)
        return LateRows(
            windows=counts[WINDOW].to_numpy(),
            starts=self._grid.start(numbers),
            ends=self._grid.start(numbers + 1),
            devices=devices,
            cohorts=summariser.cohort_index.place(counts, model),
            rows=counts[_ROWS].to_numpy().astype(float),
        )

    def _count(self, rows: pl.DataFrame) -> None:
        rows = rows.filter(~self._duplicates.find(rows))
        keys = [name for name in (DEVICE, VERSION, *map(cohort_column, self._model.cohorts)) if name in rows]
        numbered = rows.select(WINDOW, *keys).with_columns(
            pl.Series(TIME, self._grid.number(rows[TIME].to_numpy()))
        )
        self._counts.append(numbered.group_by(WINDOW, TIME, *keys, maintain_order=True).len(_ROWS))
