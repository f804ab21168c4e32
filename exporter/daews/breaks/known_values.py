"""Which values each numeric column has been seen to take, in the reference and in sound live windows.

Ranges and magnitudes are pooled over the cohorts, and only grow. So a season that creeps stays plausible,
and a jump does not.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, marked_cells, ratio
from daews.breaks import tuning
from daews.breaks.records import KnownValuesRecord
from daews.checkpoint.component import OTHER, Axes, Component

# A float32's sign, exponent and first two bits number its magnitude's bin: four to an octave, for each sign.
_BIN_SHIFT = 21
BINS = 2 ** (32 - _BIN_SHIFT)
_LAST_FINITE_BIN = BINS // 2 - 5
_NAN_BINS = [sign * BINS // 2 + _LAST_FINITE_BIN + after for sign in (0, 1) for after in (2, 3, 4)]


def magnitude_bins(values: Floats) -> Ints:
    """NaN gets a bin past the finite ones of either sign."""
    bits = (values.astype(np.float32, copy=False) + np.float32(0)).view(np.uint32)  # adding 0 turns -0 into 0
    bins: Ints = bits >> _BIN_SHIFT
    return bins


def _cells(values: Floats) -> Ints:
    """Takes [row, column], and returns each value's position in the flattened `KnownValues.counts`."""
    cells: Ints = magnitude_bins(values) + np.arange(values.shape[1]) * BINS
    return cells


@dataclass
class KnownValues(Component, record=KnownValuesRecord):
    low: Annotated[Floats, Axes(OTHER, empty=np.nan)]
    high: Annotated[Floats, Axes(OTHER, empty=np.nan)]
    counts: Annotated[Floats, Axes(OTHER)]  # [column, magnitude bin]

    @classmethod
    def empty(cls, columns: int) -> Self:
        low, high = np.full((2, columns), np.nan)
        return cls(low, high, np.zeros((columns, BINS), np.float32))

    def add(self, values: Floats) -> None:
        """Takes in [row, column], where NaN stands for no value."""
        self.low = np.fmin(self.low, np.fmin.reduce(values, initial=np.nan))
        self.high = np.fmax(self.high, np.fmax.reduce(values, initial=np.nan))
        counts = np.bincount(_cells(values).ravel(), minlength=self.counts.size).reshape(self.counts.shape)
        counts[:, _NAN_BINS] = 0
        self.counts += counts

    def merge(self, other: "KnownValues", columns: Bools) -> None:
        self.low = np.where(columns, np.fmin(self.low, other.low), self.low)
        self.high = np.where(columns, np.fmax(self.high, other.high), self.high)
        self.counts[columns] += other.counts[columns]


class Plausibility:
    """Judges values by what is known. Values are [row] for one column, or [row, column] for all."""

    def __init__(self, known: KnownValues, spreads: Floats) -> None:
        self._counts, self._totals = known.counts, known.counts.sum(axis=1)
        self.low, self.high, self.spreads = known.low, known.high, spreads
        width, least = known.high - known.low, tuning.SMALLEST_MARGIN * spreads
        self._lowest = self.low - np.maximum(np.minimum(tuning.RANGE_MARGIN * abs(self.low), width), least)
        self._highest = self.high + np.maximum(np.minimum(tuning.RANGE_MARGIN * abs(self.high), width), least)
        # A column with spikes has a wide range, but seldom stays near its top.
        positive = self._counts[:, : BINS // 2]
        above = np.cumsum(positive[:, ::-1], axis=1)[:, ::-1]
        first_rare = (above > tuning.RARELY_HIGHER * self._totals[:, None]).sum(axis=1)
        edges = ((first_rare + 1).clip(max=_LAST_FINITE_BIN).astype(np.uint32) << _BIN_SHIFT).view(np.float32)
        self._rarely_above = np.where(
            (first_rare > 1) & (self._totals >= tuning.FEWEST_VALUES), edges, np.inf
        )

    def is_outside(self, values: Floats, column: int | Ints) -> Bools:
        """Well outside the range."""
        outside: Bools = (values < self._lowest[column]) | (values > self._highest[column])
        return outside & (self.high[column] > self.low[column])

    def is_implausible(self, values: Floats, column: int | Ints) -> Bools:
        """Outside the range, rarely so high, or of a magnitude never seen, as 0.1 among whole numbers."""
        implausible = self.is_outside(values, column) | (values > self._rarely_above[column])
        # A temperature may creep below zero, so a new sign alone is not implausible.
        smaller = np.where(values > 0, values < self.high[column], (values < 0) & (values > self.low[column]))
        totals = self._totals[column]
        seldom = self._counts[column, magnitude_bins(values)] <= tuning.NEVER_SEEN * totals
        if (candidates := smaller & seldom & (totals >= tuning.FEWEST_VALUES)).any():
            columns = np.broadcast_to(column, values.shape)[candidates]
            implausible[candidates] |= self._density(values[candidates], columns) < tuning.NEVER_SEEN
        return implausible

    def exceptions(self, values: Floats) -> tuple[Ints, Ints]:
        """Takes [row, column]. Returns the rows and columns of the few values that may be implausible."""
        unusual = (self._counts <= tuning.NEVER_SEEN * self._totals[:, None]).take(_cells(values))
        with np.errstate(over="ignore"):
            limits = np.array([self._lowest, np.fmin(self._highest, self._rarely_above)], np.float32)
        unusual |= (values <= limits[0]) | (values >= limits[1])
        return marked_cells(unusual)

    def is_far(self, values: Floats, column: int) -> Bools:
        """Beyond the range by more than its width."""
        low, high = self.low[column], self.high[column]
        far: Bools = np.maximum(low - values, values - high) > high - low
        return far

    def log_likelihood(self, values: Floats, column: int) -> float:
        """For each value, on a logarithmic scale, on which a factor or a sign needs no Jacobian."""
        return float(np.log(self._density(values, column) + tuning.RARE_DENSITY).mean())

    def _density(self, values: Floats, column: int | Ints) -> Floats:
        bins = magnitude_bins(np.where(np.isnan(values), 0, values)).astype(np.intp)
        offsets = range(-tuning.SMOOTHING_BINS, tuning.SMOOTHING_BINS + 1)
        nearby = sum(self._counts[column, np.clip(bins + offset, 0, BINS - 1)] for offset in offsets)
        return ratio(nearby / np.where(bins == 0, 1, len(offsets)), self._totals[column])
