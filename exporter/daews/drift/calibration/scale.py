"""Puts a statistic on the scale of its own variation between reference windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints, mean_where
from daews.checkpoint.record import Storable
from daews.drift.records import ScaleRecord

_SPAN = 4  # windows in the sums that show the long-run variance


@dataclass(frozen=True)
class Scale(Storable, record=ScaleRecord):
    """Arrays are [cohort, ...], as the statistic is after its window axis."""

    centre: Floats
    unit: Floats
    rows: Floats  # of a typical reference window

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.centre[cohorts], self.unit[cohorts], self.rows[cohorts])

    def standardise(self, values: Floats, rows: Floats) -> Floats:
        """Zero where there are no rows."""
        return (values * _precision(rows, self.rows) - self.centre) / self.unit * (rows > 0)


def _precision(rows: Floats, typical: Floats) -> Floats:
    """A smaller window is noisier. A larger one is not taken for steadier: its rows move together."""
    return np.sqrt(np.minimum(rows / typical, 1))


def _evened(values: Floats, rows: Floats) -> tuple[Floats, Floats]:
    typical = np.maximum(mean_where(rows, rows > 0), 1)
    return values * _precision(rows, typical), typical


def fit_distance_scale(values: Floats, rows: Floats) -> Scale:
    even, typical = _evened(values, rows)
    centre = mean_where(even, rows > 0)
    deviation = np.sqrt(mean_where((even - centre) ** 2, rows > 0))
    return Scale(centre, np.maximum(deviation, np.maximum(0.1 * centre, 0.1 / np.sqrt(typical))), typical)


def fit_contrast_scale(values: Floats, rows: Floats) -> Scale:
    """The unit is the long-run deviation, so that correlated windows add up as independent ones do."""
    known = rows > 0
    even, typical = _evened(values, rows)
    middle = mean_where(even, known)
    reach = 4 * np.sqrt(mean_where((even - middle) ** 2, known))
    even = np.clip(even, middle - reach, middle + reach)
    centre = mean_where(even, known)
    gaps = (even - centre) * known
    sums = np.cumsum(np.concatenate([np.zeros_like(gaps[:1]), gaps, gaps[: _SPAN - 1]]), axis=0)
    lasting = ((sums[_SPAN:] - sums[:-_SPAN]) ** 2).sum(axis=0) / np.maximum(
        _SPAN * known.sum(axis=0, dtype=np.float32), 1
    )
    variance = np.maximum(lasting, mean_where(gaps**2, known))
    return Scale(centre, np.sqrt(np.maximum(variance, 0.01 / typical)), typical)
