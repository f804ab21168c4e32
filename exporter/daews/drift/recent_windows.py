"""The scores of the last windows, which are kept so that an episode can say when a change began."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats
from daews.checkpoint.component import COHORT, CONTRAST, OTHER, Axes, Component
from daews.drift import tuning
from daews.drift.baseline import DriftBaseline
from daews.drift.records import RecentWindowsRecord
from daews.drift.step import DriftStep

_MAX_HALF_PRECISION = 1e4


@dataclass
class RecentWindows(Component, record=RecentWindowsRecord):
    """The first axis is the window. Scores are NaN where a cell was not scored."""

    # The standardised contrasts against each reference.
    scores: Annotated[Floats, Axes(OTHER, COHORT, OTHER, CONTRAST, empty=np.nan)]

    @classmethod
    def empty(cls, drift: DriftBaseline) -> Self:
        return cls(np.empty((0, 0, len(drift.standardisers), len(drift.design.names)), np.float16))

    def extended(self, step: DriftStep, drift: DriftBaseline) -> Self:
        """Returns a copy in which the last entries are those of the step's windows."""
        self.resize(step.scores.shape[1])
        return type(self)(np.concatenate([self.scores, _contrast_scores(step, drift)], dtype=np.float16))

    def trimmed(self) -> Self:
        """Returns only what the next step needs."""
        return type(self)(self.scores[-tuning.RECENT_WINDOWS :])


def _contrast_scores(step: DriftStep, drift: DriftBaseline) -> Floats:
    scores = []
    for found in step.by_reference:
        scored = found.comparison.rows[..., drift.design.signal_of] > 0
        scores.append(np.where(scored, found.scores.clip(-_MAX_HALF_PRECISION, _MAX_HALF_PRECISION), np.nan))
    return np.stack(scores, axis=2)
