"""Tells a step in a column from the movement of a season, against its recent past and its cohort's peers.

A step raises nothing by itself, so the false-alert budget holds. It marks drift that the calibrated detectors
have raised as a break, which is news even where the column had been drifting for months.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick, ratio, shares
from daews.breaks import tuning
from daews.breaks.records import ColumnStepsRecord
from daews.breaks.steps import StepTest
from daews.checkpoint.component import COHORT, Axes, Component
from daews.drift.comparison import Comparison

_NEVER = -(2**40)


@dataclass
class ColumnSteps(Component, record=ColumnStepsRecord):
    """The last axis of an array is one of the model's numeric columns."""

    test: StepTest  # of the low quantile and the mean
    began: Annotated[Ints, Axes(COHORT, empty=_NEVER)]  # the window of the newest step

    @classmethod
    def empty(cls, columns: int) -> Self:
        return cls(StepTest.empty(0, columns, 2), np.zeros((0, columns), np.int64))

    def update(self, gaps: Floats, groups: list[Ints], window: int) -> None:
        """Takes in one window's gaps from the anchor, [cohort, column, statistic]."""
        self.resize(len(gaps))
        series = gaps.copy()
        for members in groups:
            if len(members) > tuning.FEWEST_PEERS:
                series[members] -= _median_of_the_others(gaps[members])
        steps = self.test.update(series, tuning.STEP_WINDOWS)
        # A step back towards the anchor is a repair.
        away = np.abs(steps.levels + steps.sizes) > np.abs(steps.levels)
        scores = steps.scores * (away & (np.abs(steps.sizes) >= tuning.STEP_EFFECT))
        found = (scores.max(axis=-1) >= tuning.STEP_SCORE) & ~self.are_recent(window)
        self.began[found] = window + 1 - pick(steps.lengths, scores.argmax(axis=-1))[found]

    def are_recent(self, window: int) -> Bools:
        return window - self.began < tuning.STEP_VALID_WINDOWS

    def can_tell(self, cohort: int, column: int) -> bool:
        """Whether the cell has enough of a past for a step to have shown."""
        return bool(self.test.tested[cohort, column].max() > tuning.STEP_VALID_WINDOWS / 2)


def gaps_from_the_anchor(comparison: Comparison, totals: Floats, columns: Ints) -> Floats:
    """[window, cohort, column, low quantile or mean], in standard deviations; NaN where unscored."""
    centres, rows = comparison.signals.centres[columns], comparison.rows[:, :, columns]
    observed, expected = (shares(each[:, :, columns]) for each in (comparison.observed, comparison.expected))
    low = _low_quantile(observed, centres) - _low_quantile(expected, centres)
    mean = ratio(totals[:, :, columns], rows) - (expected * centres).sum(axis=-1)
    gaps = ratio(np.stack([low, mean], axis=-1), comparison.signals.deviations[columns, None])
    return np.where(rows[..., None] > 0, gaps.clip(-1e6, 1e6), np.nan)


def _low_quantile(bin_shares: Floats, centres: Floats) -> Floats:
    """The mean of the values up to twice the quantile, which unlike a quantile of bins moves smoothly."""
    lowest = np.diff(np.minimum(np.cumsum(bin_shares, axis=-1), 2 * tuning.LOW_QUANTILE), prepend=0)
    mean: Floats = (lowest * centres).sum(axis=-1) / (2 * tuning.LOW_QUANTILE)
    return mean


def _median_of_the_others(values: Floats) -> Floats:
    """Along the first axis; NaN where too few others have a value."""
    ordered, others = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0, keepdims=True) - 1
    middles = []
    for position in ((others - 1) // 2, others // 2):
        position = position.clip(0, len(values) - 2)
        lower, upper = (np.take_along_axis(ordered, position + step, 0) for step in (0, 1))
        middles.append(np.where(values <= lower, upper, lower))
    return np.where(others >= tuning.FEWEST_PEERS, (middles[0] + middles[1]) / 2, np.nan)
