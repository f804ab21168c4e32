"""Samples the rows of an open window, a few from each cohort in each short look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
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
    return rows.filter(pl.any_horizontal(_is_taken(model, split) for split in model.cohorts or [None]))


def _is_taken(model: Model, split: str | None) -> pl.Expr:
    groups = [pl.col(TIME) // look_length(model), *([cohort_column(split)] if split else [])]
    return pl.col(_HASH).rank("ordinal").over(groups) <= ROWS_PER_LOOK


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
        rows, by_split = pl.concat(parts), []
        for split in model.cohorts or [None]:
            # Thinning took the rows of every split, and each part by itself.
            taken = (
                rows if len(parts) == 1 and len(model.cohorts) < 2 else rows.filter(_is_taken(model, split))
            )
            by_split.append(taken.with_columns(cohort=cohort_index.positions_of(taken, split)))
        ordered = pl.concat(by_split).filter(pl.col("cohort") >= 0).sort(TIME, _HASH, "cohort")
        values = ordered.select(map(value_column, columns)).to_numpy().clip(-1e38, 1e38)
        return cls(ordered[TIME].to_numpy(), ordered["cohort"].to_numpy(), values.astype(np.float32))

    def between(self, start: int, end: int) -> Self:
        return self.where(slice(*self.times.searchsorted([start, end])))

    def where(self, kept: slice | Bools) -> Self:
        return type(self)(self.times[kept], self.cohorts[kept], self.values[kept])
