"""Tests many series for a step away from their own recent past, which a moving season does not give."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.breaks import tuning
from daews.breaks.records import StepTestRecord
from daews.checkpoint.component import COHORT, Axes, Component

_KEPT = tuning.PAST_WINDOWS + max(*tuning.STEP_WINDOWS, *tuning.SEGMENT_STEP_WINDOWS)
_MOST_ODD = 2
_QUANTILES = (np.array([0.15, 0.5, 0.85]) * (tuning.PAST_WINDOWS - 1)).round().astype(int)
_NORMAL_RANGE = 2.07  # standard deviations between those outer quantiles
_SMALLEST_NOISE = 0.01


class Steps(NamedTuple):
    """Shaped as the series are."""

    scores: Floats  # in robust standard deviations of the recent past; 0 where there is no test
    sizes: Floats  # signed, in the series' own unit
    levels: Floats  # before the step
    lengths: Ints  # values since the step


@dataclass
class StepTest(Component, record=StepTestRecord):
    """Series are [group, column, statistic]. Each moves on only in the windows that give it a value."""

    values: Annotated[Floats, Axes(COHORT, empty=np.nan)]  # the newest last
    noise: Annotated[Floats, Axes(COHORT)]  # the usual variance of the past windows
    tested: Annotated[Floats, Axes(COHORT)]

    @classmethod
    def empty(cls, groups: int, columns: int, statistics: int) -> Self:
        shape = groups, columns, statistics
        return cls(np.full((*shape, _KEPT), np.nan, np.float32), *np.zeros((2, *shape), np.float32))

    def update(self, values: Floats, lengths: tuple[int, ...]) -> Steps:
        """Takes in one window's values, with NaN where a series has none."""
        present: Bools = ~np.isnan(values)
        shifted = np.concatenate([self.values[..., 1:], values[..., None].astype(np.float32)], axis=-1)
        self.values = np.where(present[..., None], shifted, self.values)
        best = Steps(
            np.zeros(values.shape),
            np.zeros(values.shape),
            np.zeros(values.shape),
            np.zeros(values.shape, np.int64),
        )
        for length in lengths:
            past = self.values[..., -length - tuning.PAST_WINDOWS : -length]
            testable = present & ~np.isnan(past[..., 0])
            low, middle, high = np.moveaxis(np.sort(past)[..., _QUANTILES], -1, 0)
            variance = np.where(testable, ((high - low) / _NORMAL_RANGE) ** 2, 0)
            if length == lengths[0]:
                self.tested = np.minimum(self.tested + testable, tuning.NOISE_MEMORY)
                self.noise = self.noise + testable * (variance - self.noise) / np.maximum(self.tested, 1)
            # Most of the new values must be this far out, so that one or two odd windows are no step.
            gaps = np.sort(self.values[..., -length:]) - middle[..., None]
            odd = min(int(tuning.ODD_SHARE * length), _MOST_ODD)
            up, down = gaps[..., odd], gaps[..., -1 - odd]
            size = np.where(testable, np.maximum(up, 0) + np.minimum(down, 0), 0)
            noise = np.sqrt((variance + self.noise) / 2 + _SMALLEST_NOISE**2)
            scores = np.abs(size) / noise * (length / lengths[0]) ** 0.25
            better = scores > best.scores
            best.scores[better], best.sizes[better] = scores[better], size[better]
            best.levels[better], best.lengths[better] = middle[better], length
        return best
