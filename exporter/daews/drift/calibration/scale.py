"""Standardises a statistic by its own mean and variation over the reference's windows."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Floats, Ints, mean_where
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
    return cast(Floats, values * np.sqrt((rows / typical_rows).clip(0, 1)))


def _typical_rows(rows: Floats) -> Floats:
    return np.maximum(mean_where(rows, rows > 0), 1)


def fit_distance_scale(values: Floats, rows: Floats) -> Scale:
    """Fits the mean and the standard deviation, with a floor for a distance that hardly varies."""
    typical_rows = _typical_rows(rows)
    # With the distances first, NumPy's loops run over the cells and not over the few distances.
    by_distance = _size_adjusted(
        np.moveaxis(values, -1, 1).copy(), rows[:, None, ..., 0], typical_rows[..., 0]
    )
    known = _Known(rows[:, None, ..., 0])
    mean = known.mean(by_distance)
    deviation = np.moveaxis(np.sqrt(known.mean((by_distance - mean) ** 2)), 0, -1)
    mean = np.moveaxis(mean, 0, -1)
    floor = np.maximum(
        tuning.DISTANCE_DEVIATION_FLOOR * mean, tuning.DISTANCE_DEVIATION_FLOOR / np.sqrt(typical_rows)
    )
    return Scale(mean, np.maximum(deviation, floor), typical_rows)


def fit_contrast_scale(values: Floats, rows: Floats) -> Scale:
    """Fits the mean and the long-run deviation, by which correlated windows add up as independent ones do."""
    known, typical_rows = _Known(rows), _typical_rows(rows)
    values = _winsorised(_size_adjusted(values, rows, typical_rows), known)
    mean = known.mean(values)
    centred = (values - mean) * known.weights
    variance = np.maximum(
        long_run_variance(centred, known.windows, tuning.LONG_RUN_WINDOWS), known.mean(centred**2)
    )
    floor = tuning.CONTRAST_VARIANCE_FLOOR / typical_rows
    return Scale(mean, np.sqrt(np.maximum(variance, floor)), typical_rows)


class _Known:
    """The windows that have rows, in a form that is quick to take many means over."""

    def __init__(self, rows: Floats) -> None:
        self.weights = (rows > 0).astype(np.float32)
        self.windows: Floats = self.weights.sum(axis=0)

    def mean(self, values: Floats) -> Floats:
        return cast(Floats, np.einsum("w...,w...->...", values, self.weights) / np.maximum(self.windows, 1))


def _winsorised(values: Floats, known: _Known) -> Floats:
    mean = known.mean(values)
    limit = tuning.CONTRAST_WINSOR_DEVIATIONS * np.sqrt(known.mean((values - mean) ** 2))
    return cast(Floats, np.minimum(np.maximum(values, mean - limit), mean + limit))


def long_run_variance(centred: Floats, known_windows: Floats, span: int) -> Floats:
    """Estimates it by overlapping batch means of `span` windows, with the series wrapped into a circle."""
    circle = np.concatenate([centred, centred[: span - 1]])
    count = max(len(circle) - span + 1, 0)
    batch_sums = circle[:count].copy()
    for lag in range(1, span):
        batch_sums += circle[lag : lag + count]
    squares = np.einsum("w...,w...->...", batch_sums, batch_sums)
    return cast(Floats, squares / np.maximum(span * known_windows, 1))
