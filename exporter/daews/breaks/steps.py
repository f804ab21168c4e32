"""Tests many series for a step away from their own recent past, which a moving season does not give."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats
from daews.breaks import tuning
from daews.breaks.records import StepTestRecord
from daews.checkpoint.component import COHORT, Axes, Component

_KEPT = tuning.PAST_WINDOWS + tuning.LASTING_STEP_WINDOWS
_QUANTILES = (np.array([0.15, 0.5, 0.85]) * (tuning.PAST_WINDOWS - 1)).round().astype(int)
_NORMAL_RANGE = 2.07  # standard deviations between those outer quantiles
_SMALLEST_NOISE = 0.01


class Steps(NamedTuple):
    """Shaped as the series are."""

    scores: Floats  # in robust standard deviations of the recent past; 0 where there is no test
    sizes: Floats  # signed, in the series' own unit
    levels: Floats  # before the step


@dataclass
class StepTest(Component, record=StepTestRecord):
    """Series are [cohort or segment, column, statistic]. Each moves on only when it gets a value."""

    values: Annotated[Floats, Axes(COHORT, empty=np.nan)]  # along a last axis, with the newest last
    noise: Annotated[Floats, Axes(COHORT)]  # the usual variance of the past windows
    tested: Annotated[Floats, Axes(COHORT)]  # the windows behind it

    @classmethod
    def empty(cls, groups: int, columns: int, statistics: int) -> Self:
        shape = groups, columns, statistics
        return cls(np.full((*shape, _KEPT), np.nan, np.float32), *np.zeros((2, *shape), np.float32))

    def update(self, values: Floats, lengths: tuple[int, ...]) -> list[Steps]:
        """Takes in one window's values, with NaN where a series has none. Tests a step of each length."""
        present: Bools = ~np.isnan(values)
        shifted = np.concatenate([self.values[..., 1:], values[..., None].astype(np.float32)], axis=-1)
        self.values = np.where(present[..., None], shifted, self.values)
        found = []
        for length in lengths:
            past = self.values[..., -length - tuning.PAST_WINDOWS : -length]
            testable = present & ~np.isnan(past[..., 0])
            low, middle, high = np.moveaxis(np.sort(past)[..., _QUANTILES], -1, 0)
            variance = np.where(testable, ((high - low) / _NORMAL_RANGE) ** 2, 0)
            if length == lengths[0]:
                self.tested = np.minimum(self.tested + testable, tuning.NOISE_MEMORY)
                self.noise = self.noise + testable * (variance - self.noise) / np.maximum(self.tested, 1)
            # Most of the new values must be this far out, so that one or two odd windows are no step.
            gaps, odd = np.sort(self.values[..., -length:]) - middle[..., None], tuning.ODD_WINDOWS[length]
            sizes = np.where(testable, np.maximum(gaps[..., odd], 0) + np.minimum(gaps[..., -1 - odd], 0), 0)
            noise = np.sqrt((variance + self.noise) / 2 + _SMALLEST_NOISE**2)
            found.append(Steps(np.abs(sizes) / noise, sizes, middle))
        return found

    def is_back(self, series: tuple[int, int, int], before: float, size: float, windows: int) -> bool:
        """Whether the last so many values are nearer to their level before a step than to that after it."""
        return bool(((self.values[series][-windows:] - before) / size < 0.5).all())
