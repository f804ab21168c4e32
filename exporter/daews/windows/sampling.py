"""Samples each window's rows by hash, so that the sample depends on neither their order nor their batches."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from daews.config.schema import Model
from daews.ingest.batch import ID, TIME, cohort_column
from daews.ingest.values.categories import without_decimal_zero
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW

EXTRA = "extra"  # marks rows that are kept only because their cohort has a level
THINNED = "thinned"  # marks the rows of windows that had more rows than the sample keeps
EVIDENCE_ROWS = 30  # the most that an episode shows of its cohort
_MIN_QUOTA = 100  # rows of each window
_SLACK = 4  # thinning costs a sort, so it waits until this many times the quota is held


def in_cohorts(names: Iterable[str], model: Model) -> pl.Expr:
    """Returns an expression that is true for the rows of any of these cohorts."""
    wanted = set(names)
    if ALL in wanted:
        return pl.col(TIME).is_not_null()
    tests = [pl.col(TIME).is_null()]
    for column in model.cohorts:
        values = {name.removeprefix(f"{column}=") for name in wanted if name.startswith(f"{column}=")}
        plain = set(map(without_decimal_zero, values))
        spellings = values | plain | {f"{value}.0" for value in plain}
        if spellings:
            tests.append(pl.col(cohort_column(column)).is_in(sorted(spellings)))
    return pl.any_horizontal(tests)


def row_hashes(rows: pl.DataFrame) -> pl.Series:
    """Hashes each row by its id where there is one, so that a duplicate stays with its original."""
    if ID in rows and not rows[ID].has_nulls():
        return rows[ID].hash()
    return rows.drop(WINDOW, EXTRA, strict=False).hash_rows()


@dataclass
class Sampler:
    """Keeps about `size` bytes of each window's rows, and twice as much from the cohorts with a level."""

    model: Model
    size: int
    raised: list[str]  # the cohorts with a level
    windows: int = 1  # that the rows cover
    each_of: CohortIndex | None = None  # it also keeps a few rows of each of these cohorts
    _held: list[pl.DataFrame] = field(default_factory=list)
    _quota: int = _MIN_QUOTA  # rows of each window

    def add(self, rows: pl.DataFrame) -> None:
        if not self._held:
            self._quota = max(self.size * rows.height // int(rows.estimated_size()), _MIN_QUOTA)
        elif sum(map(len, self._held)) > _SLACK * self._quota * self.windows:
            self._held = [self.kept_rows()]
        self._held.append(rows)

    def kept_rows(self) -> pl.DataFrame:
        """Returns the sample's rows as they came."""
        return self._thinned().drop(EXTRA)

    def held(self) -> pl.DataFrame:
        """Returns all rows that are held now, which may be more than the sample keeps."""
        if len(self._held) > 1:
            self._held = [pl.concat(self._held, how="diagonal_relaxed")]
        return self._held[0] if self._held else pl.DataFrame()

    def sample(self) -> pl.DataFrame:
        """Returns the sample, with the columns `EXTRA` and `THINNED`. It is empty if no window had rows."""
        if not self._held:
            return pl.DataFrame()
        rows = self._thinned()
        return rows.with_columns((pl.len().over(WINDOW) >= self._quota).alias(THINNED))

    def _thinned(self) -> pl.DataFrame:
        """Returns the rows with the lowest hashes in each window, with the column `EXTRA`."""
        rows = self.held()
        if rows.height <= self._quota:
            return rows.with_columns(pl.repeat(False, rows.height, eager=True).alias(EXTRA))
        # `EXTRA` first holds each row's hash, and then its mark, which is null for a row that is dropped.
        hashed = pl.col(EXTRA)
        raised = in_cohorts(self.raised, self.model)
        in_sample = hashed.rank("ordinal").over(WINDOW) <= self._quota
        in_extra = pl.when(raised).then(hashed).rank("ordinal").over(WINDOW) <= 2 * self._quota
        extras = [in_extra if self.raised else pl.lit(False)]
        for split, column in enumerate(self.model.cohorts):
            if self.each_of:
                known = in_cohorts(
                    (self.each_of.names[each] for each in self.each_of.members(split)), self.model
                )
                cohort = pl.when(known).then(cohort_column(column))
                extras.append(hashed.rank("ordinal").over(WINDOW, cohort) <= EVIDENCE_ROWS)
        marks = pl.when(in_sample).then(False).when(pl.any_horizontal(extras)).then(True)
        return (
            rows.with_columns(row_hashes(rows).alias(EXTRA))
            .with_columns(marks.alias(EXTRA))
            .drop_nulls(EXTRA)
        )
