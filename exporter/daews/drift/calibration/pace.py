"""Relates each cell's scored windows to the budget period, so that results do not hinge on the window."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, mean_where, ratio
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.calibration.scale import long_run_variance
from daews.drift.records import PaceRecord


@dataclass(frozen=True)
class Pace(Storable, record=PaceRecord):
    """A step is a fixed share of the budget period. Arrays are [..., cohort, contrast]."""

    steps: Floats  # that one scored window counts for
    gains: Floats  # turn the mean z-score of a step's windows into the z-score of that step

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.steps[cohorts], self.gains[cohorts])

    @classmethod
    def stacked(cls, paces: list[Self]) -> Self:
        return cls(np.stack([pace.steps for pace in paces]), np.stack([pace.gains for pace in paces]))


ONE_STEP_PER_WINDOW = Pace(np.ones(1, np.float32), np.ones(1, np.float32))


def fit_pace(scores: Floats, known: Bools, budget: float) -> Pace:
    """`scores` are the reference's z-scores, [window, cohort, contrast]; `budget` is in windows."""
    # The reference must hold enough steps to show how they vary.
    windows_per_step = min(budget / tuning.STEPS_PER_BUDGET, max(len(scores) / tuning.MIN_REFERENCE_STEPS, 1))
    steps = ratio(1, windows_per_step * known.mean(axis=0), 1).clip(tuning.MIN_PACE, tuning.MAX_PACE)

    # Windows within a step are often correlated for longer than a z-score's own scale allows for.
    centred = (scores - mean_where(scores, known)) * known
    span = round(tuning.LONG_RUN_WINDOWS * np.clip(windows_per_step, 1, 1 / tuning.MIN_PACE))
    windows = known.sum(axis=0, dtype=np.float32)
    inflation = ratio(
        long_run_variance(centred, windows, min(span, len(scores))),
        long_run_variance(centred, windows, tuning.LONG_RUN_WINDOWS),
    )
    gains = 1 / np.sqrt(steps * np.maximum(inflation, 1))
    return Pace(steps.astype(np.float32), gains.astype(np.float32))
