"""Tells a step in a column from the movement of a season, against its recent past and its cohort's peers."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Floats, Ints, ratio, shares
from daews.breaks import tuning
from daews.breaks.records import ColumnStepsRecord
from daews.breaks.steps import Steps, StepTest
from daews.checkpoint.component import COHORT, Axes, Component
from daews.drift.comparison import Comparison

_NEVER = -(2**40)
_LENGTHS = tuning.QUICK_STEP_WINDOWS, tuning.LASTING_STEP_WINDOWS


class ColumnStep(NamedTuple):
    cohort: int
    column: int
    size: float  # signed, in standard deviations of rows
    score: float


@dataclass
class ColumnSteps(Component, record=ColumnStepsRecord):
    """Arrays are [cohort, numeric column]."""

    test: StepTest  # of the low quantile, the mean and the minimum
    began: Annotated[Ints, Axes(COHORT, empty=_NEVER)]  # the window of the newest step, however short
    # The lasting step that has not been undone, if its size is not 0.
    sizes: Annotated[Floats, Axes(COHORT)]
    levels: Annotated[Floats, Axes(COHORT)]  # before it
    statistics: Annotated[Ints, Axes(COHORT)]  # that showed it
    threshold: float  # of a lasting step's score

    @classmethod
    def empty(cls, columns: int, threshold: float) -> Self:
        whole_numbers, numbers = np.zeros((2, 0, columns), np.int64), np.zeros((2, 0, columns))
        return cls(
            StepTest.empty(0, columns, 3),
            whole_numbers[0],
            numbers[0],
            numbers[1],
            whole_numbers[1],
            threshold,
        )

    def update(self, gaps: Floats, groups: list[Ints], window: int) -> list[ColumnStep]:
        """Takes in one window's gaps from the anchor. Returns the new lasting steps, the clearest first."""
        self.resize(len(gaps))
        quick, lasting = self.test.update(_against_peers(gaps, groups), _LENGTHS)
        is_new = window - self.began >= tuning.STEP_VALID_WINDOWS
        is_quick_step = _scores(quick).max(axis=-1) >= tuning.QUICK_STEP_SCORE
        self.began[is_new & is_quick_step] = window + 1 - tuning.QUICK_STEP_WINDOWS

        scores = _scores(lasting)
        found = []
        for cohort, column in np.argwhere(scores.max(axis=-1) >= self.threshold).tolist():
            cell, statistic = (cohort, column), int(scores[cohort, column].argmax())
            size, level = float(lasting.sizes[*cell, statistic]), float(lasting.levels[*cell, statistic])
            if self.sizes[cell] and not is_new[cell]:  # the same step shows for several windows
                continue
            if self.sizes[cell] and size * self.sizes[cell] < 0 and self.is_back(cell, 1):
                continue
            self.began[cell] = window + 1 - tuning.LASTING_STEP_WINDOWS
            self.sizes[cell], self.levels[cell], self.statistics[cell] = size, level, statistic
            found.append(ColumnStep(cohort, column, size, float(scores[*cell, statistic])))
        for cohort, column in np.argwhere(self.sizes).tolist():
            if self.is_back(
                (cohort, column), tuning.PAST_WINDOWS
            ):  # its repair can no longer pass for a step
                self.sizes[cohort, column] = 0
        return sorted(found, key=lambda step: -step.score)

    def is_back(self, cell: tuple[int, int], windows: int) -> bool:
        """Whether the cell's lasting step has been undone for so many windows."""
        series = *cell, int(self.statistics[cell])
        return not self.sizes[cell] or self.test.is_back(series, self.levels[cell], self.sizes[cell], windows)

    def size_now(self, cell: tuple[int, int]) -> float:
        """How far the cell now is from its level before its lasting step."""
        newest = self.test.values[*cell, self.statistics[cell], -tuning.QUICK_STEP_WINDOWS :]
        return float(np.median(newest)) - float(self.levels[cell])


def step_threshold(reference_gaps: Floats, groups: list[Ints]) -> float:
    """A step is news only if it is clearer than any in the reference, whose windows count as normal."""
    by_cohort = _against_peers(reference_gaps[-tuning.MOST_REFERENCE_WINDOWS :].swapaxes(0, 1), groups)
    clearest = 0.0
    for series in (by_cohort[:1], by_cohort[1:]):  # `all` has values in many more windows than a thin cohort
        # A series moves on only when it gets a value, so its values are moved to the front.
        missing = np.isnan(series)
        series = np.take_along_axis(series, np.argsort(missing, axis=1, kind="stable"), axis=1)
        test = StepTest.empty(len(series), *series.shape[2:])
        for position in range((~missing).sum(axis=1).max(initial=0)):
            _, lasting = test.update(series[:, position], _LENGTHS)
            clearest = max(clearest, float(_scores(lasting).max(initial=0)))
    return max(tuning.LASTING_STEP_SCORE, tuning.REFERENCE_STEP_MARGIN * clearest)


def _against_peers(gaps: Floats, groups: list[Ints]) -> Floats:
    series = gaps.copy()
    for members in groups:
        if len(members) > tuning.FEWEST_PEERS:
            series[members] -= _median_of_the_others(gaps[members])
    return series


def _scores(steps: Steps) -> Floats:
    """Of the steps that are large enough, and lead away from the anchor. One towards it is a repair."""
    away = np.abs(steps.levels + steps.sizes) > np.abs(steps.levels)
    scores: Floats = steps.scores * (away & (np.abs(steps.sizes) >= tuning.STEP_EFFECT))
    return scores


def gaps_from_the_anchor(comparison: Comparison, totals: Floats, minima: Floats, columns: Ints) -> Floats:
    """[window, cohort, column, statistic], in standard deviations; NaN where unscored."""
    centres, rows = comparison.signals.centres[columns], comparison.rows[:, :, columns]
    observed, expected = (shares(each[:, :, columns]) for each in (comparison.observed, comparison.expected))
    usual_low = _low_quantile(expected, centres)
    low = _low_quantile(observed, centres) - usual_low
    minimum = (
        minima[:, :, columns] - usual_low
    )  # it still moves once the values have left the reference's bins
    mean = ratio(totals[:, :, columns], rows) - (expected * centres).sum(axis=-1)
    gaps = ratio(np.stack([low, mean, minimum], axis=-1), comparison.signals.deviations[columns, None])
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
