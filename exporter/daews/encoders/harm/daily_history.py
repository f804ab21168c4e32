"""Keeps one input vector for each recent day, so that the network sees weeks whatever the window's length."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats, Ints, widen
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.durations import DAY
from daews.encoders.harm.inputs import INPUTS
from daews.encoders.inputs import LONG, horizons
from daews.encoders.records import DailyHistoryRecord


@dataclass(frozen=True)
class DailySequences:
    """Some windows with the days before them."""

    days: Floats  # [cohort, day, input]: the vector of each day's last window
    positions: Ints  # [window]: its day
    vectors: Floats  # [window, cohort, input]

    def horizons(self, windows: Ints, cohorts: Ints) -> Floats:
        """Returns the network's input as [sample, step, input]: the earlier days, and then the window."""
        steps = horizons(self.days, cohorts, self.positions[windows])
        steps[:, -1] = self.vectors[windows, cohorts]
        return steps


@dataclass
class DailyHistory(Component, record=DailyHistoryRecord):
    days: Annotated[Floats, Axes(COHORT)]  # [cohort, day, input], up to the newest day
    newest_day: int = 0  # counted from the epoch

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, LONG, len(INPUTS)), np.float32))

    def add(self, ends: Ints, vectors: Floats) -> DailySequences:
        """Takes in consecutive windows, whose vectors are [window, cohort, input]."""
        self.resize(vectors.shape[1])
        numbers = (ends - 1) // DAY
        positions = LONG - 1 + np.cumsum(np.diff(numbers, prepend=self.newest_day).clip(0, LONG))
        is_last_of_day = np.diff(positions, append=-1) != 0
        days = widen(self.days, positions[-1] + 1, axis=1).copy()
        days[:, positions[is_last_of_day]] = vectors[is_last_of_day].swapaxes(0, 1)
        self.days, self.newest_day = days[:, -LONG:].copy(), int(numbers[-1])
        return DailySequences(days, positions, vectors)
