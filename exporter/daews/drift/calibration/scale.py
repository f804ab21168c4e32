"""Standardises a statistic by its own mean and variation over the reference's windows."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, mean_where
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import ScaleRecord


@dataclass(frozen=True)
class Scale(Storable, record=ScaleRecord):
    """Arrays are [cohort, ...], which is the statistic's shape without its window axis."""

    centre: Floats  # the mean
    unit: Floats  # the standard deviation
    rows: Floats  # the rows of a typical reference window

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.centre[cohorts], self.unit[cohorts], self.rows[cohorts])

    def standardise(self, values: Floats, rows: Floats) -> Floats:
        """Returns z-scores, which are 0 where there are no rows."""
        return (_size_adjusted(values, rows, self.rows) - self.centre) / self.unit * (rows > 0)


def _size_adjusted(values: Floats, rows: Floats, typical_rows: Floats) -> Floats:
    """Shrinks the values of small windows, which are noisier.

    A large window is not taken to be steadier, because its rows are correlated.
    """
    return values * np.sqrt(np.minimum(rows / typical_rows, 1))


def _typical_rows(rows: Floats) -> Floats:
    return np.maximum(mean_where(rows, rows > 0), 1)


def fit_distance_scale(values: Floats, rows: Floats) -> Scale:
    """Fits the mean and the standard deviation, with a floor for a distance that hardly varies."""
    known, typical_rows = rows > 0, _typical_rows(rows)
    values = _size_adjusted(values, rows, typical_rows)
    mean = mean_where(values, known)
    deviation = np.sqrt(mean_where((values - mean) ** 2, known))
    floor = np.maximum(
        tuning.DISTANCE_DEVIATION_FLOOR * mean, tuning.DISTANCE_DEVIATION_FLOOR / np.sqrt(typical_rows)
    )
    return Scale(mean, np.maximum(deviation, floor), typical_rows)


def fit_contrast_scale(values: Floats, rows: Floats) -> Scale:
    """Fits the mean and the long-run deviation, by which correlated windows add up as independent ones do."""
    known, typical_rows = rows > 0, _typical_rows(rows)
    values = _winsorised(_size_adjusted(values, rows, typical_rows), known)
    mean = mean_where(values, known)
    centred = (values - mean) * known
    variance = np.maximum(
        long_run_variance(centred, known, tuning.LONG_RUN_WINDOWS), mean_where(centred**2, known)
    )
    floor = tuning.CONTRAST_VARIANCE_FLOOR / typical_rows
    return Scale(mean, np.sqrt(np.maximum(variance, floor)), typical_rows)


def _winsorised(values: Floats, known: Bools) -> Floats:
    mean = mean_where(values, known)
    limit = tuning.CONTRAST_WINSOR_DEVIATIONS * np.sqrt(mean_where((values - mean) ** 2, known))
    return np.clip(values, mean - limit, mean + limit)


def long_run_variance(centred: Floats, known: Bools, span: int) -> Floats:
    """Estimates it by overlapping batch means of `span` windows, with the series wrapped into a circle."""
    running_sums = np.cumsum(
        np.concatenate([np.zeros_like(centred[:1]), centred, centred[: span - 1]]), axis=0
    )
    batch_sums = running_sums[span:] - running_sums[:-span]
    terms = span * known.sum(axis=0, dtype=np.float32)
    return cast(Floats, (batch_sums**2).sum(axis=0) / np.maximum(terms, 1))
