"""Samples the rows of an open window, a few from each cohort in each short look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, stable_order
from daews.breaks.tuning import LOOKS_PER_WINDOW, ROWS_PER_LOOK
from daews.config.schema import Model
from daews.ingest.batch import TIME, cohort_column, value_column
from daews.windows.cohorts import CohortIndex

_HASH = "hash"


def look_length(model: Model) -> int:
    return max(model.window.micros // LOOKS_PER_WINDOW, 1)


def thinned(rows: pl.DataFrame, model: Model, columns: Sequence[str]) -> pl.DataFrame:
    """The rows that any cohort's looks take. Thinning in parts and then together gives the same rows."""
    values = [value_column(name) for name in columns]
    rows = rows.select(TIME, *map(cohort_column, model.cohorts), *values)
    # By hash and not by order, or one device that always reports first would stand for its cohort.
    rows = rows.with_columns(pl.struct(TIME, *values[:3]).hash().alias(_HASH))
    return rows.filter(np.any([_is_taken(rows, model, split) for split in model.cohorts or [None]], axis=0))


def _is_taken(rows: pl.DataFrame, model: Model, split: str | None) -> Bools:
    """Marks the rows with the lowest hashes in each look and cohort."""
    order = rows[_HASH].arg_sort().to_numpy()
    looks = rows[TIME].to_numpy() // look_length(model)
    groups = looks - looks.min(initial=np.iinfo(np.int64).max)
    if split:
        cohorts = rows[cohort_column(split)]
        distinct = cohorts.unique()
        groups = groups * len(distinct) + cohorts.cast(pl.Enum(distinct)).to_physical().to_numpy()
    order = order[stable_order(groups[order])]
    groups, taken = groups[order], np.ones(rows.height, bool)
    taken[order[ROWS_PER_LOOK:]] = groups[ROWS_PER_LOOK:] != groups[:-ROWS_PER_LOOK]
    return taken


@dataclass(frozen=True)
class SampledRows:
    """Ordered by time. A row comes once for each cohort that took it."""

    times: Ints
    cohorts: Ints
    values: Floats  # [row, column]

    @classmethod
    def of(
        cls, parts: Sequence[pl.DataFrame], model: Model, columns: Sequence[str], cohort_index: CohortIndex
    ) -> Self:
        """The parts have been thinned. Rows of a cohort that has no position yet are left out."""
        if not parts:
            return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, len(columns)), np.float32))
        rows, chosen, cohorts = pl.concat(parts), [], []
        for split in model.cohorts or [None]:
            positions = cohort_index.positions_of(rows, split)
            taken = positions >= 0
            # Thinning took the rows of every split, and each part by itself.
            if len(parts) > 1 or len(model.cohorts) > 1:
                taken &= _is_taken(rows, model, split)
            chosen.append(np.flatnonzero(taken))
            cohorts.append(positions[taken])
        keys = rows.select(TIME, _HASH)[np.concatenate(chosen)].with_columns(
            cohort=np.concatenate(cohorts), row=np.concatenate(chosen)
        )
        keys = keys.sort(TIME, _HASH, "cohort")
        values = np.empty((len(columns), rows.height), np.float32)
        for out, name in zip(values, columns, strict=True):
            out[:] = rows[value_column(name)].to_numpy().clip(-1e38, 1e38)
        ordered = values.T.take(keys["row"].to_numpy(), axis=0)
        return cls(keys[TIME].to_numpy(), keys["cohort"].to_numpy(), ordered)

    def between(self, start: int, end: int) -> Self:
        return self.where(slice(*self.times.searchsorted([start, end])))

    def where(self, kept: slice | Bools) -> Self:
        return type(self)(self.times[kept], self.cohorts[kept], self.values[kept])
