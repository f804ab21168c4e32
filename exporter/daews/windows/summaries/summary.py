"""The summary of closed windows. Its size depends on cohorts and columns, never on rows."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen
from daews.checkpoint.record import Storable
from daews.windows.records import SummaryRecord
from daews.windows.summaries.basis import Basis


class RowCount(IntEnum):
    """What a summary counts of the rows."""

    ROWS = 0  # without duplicates
    DUPLICATE = 1
    REORDERED = 2


class ValueCount(IntEnum):
    """What a summary counts of each column's values."""

    MISSING = 0
    TYPE = 1  # values of the wrong type
    RANGE = 2  # values outside the configured range
    ABSENT = 3  # rows that lack the column
    UNSEEN = 4  # categories that the reference lacks
    STEPS = 5  # values that have a previous value to be compared with
    FLAT = 6  # values that equal the previous one
    STEEP = 7  # values that changed faster than `max_slew` allows
    RESTING = 8  # repeats of a value that the reference often repeats; not counted as flat
    JUMPS = 9  # values that jumped from the previous one; counted only with `Basis.jump_limits`


# How each field merges, and its value for no rows.
MERGING: dict[str, tuple[np.ufunc, float]] = {
    "row_tallies": (np.add, 0),
    "value_tallies": (np.add, 0),
    "counts": (np.add, 0),
    "totals": (np.add, 0),
    "low": (np.fmin, np.nan),
    "high": (np.fmax, np.nan),
    "jumps": (np.add, 0),
    "waves": (np.add, 0),
    "newest": (np.fmax, np.nan),
}
BY_COLUMN = ("value_tallies", "counts", "totals", "low", "high", "jumps")  # their third axis is the column


@dataclass(frozen=True)
class Summary(Storable, record=SummaryRecord):
    """Histograms, sums and counts of some windows. Every array is [window, cohort, ...]."""

    row_tallies: Floats  # [..., RowCount]
    value_tallies: Floats  # [..., column, ValueCount]
    counts: Floats  # [..., column, bin]; after the columns, embeddings' regions and the reconstruction error
    totals: Floats  # [..., column]: sum, minimum and maximum of the usable numbers
    low: Floats
    high: Floats
    jumps: Floats  # [..., column]: the signed sum of the jumps between rows; 0 without `Basis.jump_limits`
    waves: Floats  # [..., term]: `JointFeatures.sums`, and sums of `EmbeddingSpace.terms`
    newest: Floats  # event time of the last row

    @classmethod
    def empty(cls, windows: int, cohorts: int, basis: Basis) -> Self:
        def filled(name: str, *shape: int, dtype: type[np.floating[Any]] = np.float32) -> Floats:
            return np.full((windows, cohorts, *shape), MERGING[name][1], dtype)

        columns = len(basis.names)
        return cls(
            filled("row_tallies", len(RowCount), dtype=np.float64),
            filled("value_tallies", columns, len(ValueCount)),
            filled("counts", columns + len(basis.spaces) + 1, basis.width),
            filled("totals", columns, dtype=np.float64),
            filled("low", columns, dtype=np.float64),
            filled("high", columns, dtype=np.float64),
            filled("jumps", columns, dtype=np.float64),
            filled("waves", sum(basis.terms)),
            filled("newest", dtype=np.float64),
        )

    @property
    def rows(self) -> Floats:
        return self.row_tallies[..., RowCount.ROWS]

    def __getitem__(self, windows: slice | Ints) -> Self:
        return type(self)(**{name: getattr(self, name)[windows] for name in MERGING})

    def of_columns(self, columns: slice, fields: tuple[str, ...] = BY_COLUMN) -> Self:
        """Returns the summary with these fields cut to some columns."""
        return replace(self, **{name: getattr(self, name)[:, :, columns] for name in fields})

    def widened(self, cohorts: int) -> Self:
        """Returns the summary with empty cohorts added, up to this number."""
        return type(self)(
            **{name: widen(getattr(self, name), cohorts, 1, fill) for name, (_, fill) in MERGING.items()}
        )

    def without(self, cohorts: Bools) -> Self:
        """Returns a copy in which these cohorts have no rows."""
        parts = {name: getattr(self, name).copy() for name in MERGING}
        for name, part in parts.items():
            part[:, cohorts] = MERGING[name][1]
        return type(self)(**parts)

    def merge_in(self, windows: Ints, cohorts: Ints | int, parts: dict[str, Floats]) -> None:
        """Merges in summaries of further rows, at most one for each window and cohort."""
        for name, part in parts.items():
            array = getattr(self, name)
            array[windows, cohorts] = MERGING[name][0](array[windows, cohorts], part)
