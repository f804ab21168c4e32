"""The last windows, which are kept so that an episode can say when a change began and show what changed."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats, ratio
from daews.checkpoint.component import BIN, COHORT, CONTRAST, OTHER, SIGNAL, Axes, Component
from daews.drift import tuning
from daews.drift.baseline import ANCHOR, DriftBaseline
from daews.drift.records import RecentWindowsRecord
from daews.drift.step import DriftStep

_MAX_HALF_PRECISION = 1e4
_MAX_SINGLE_PRECISION = 1e30


@dataclass
class RecentWindows(Component, record=RecentWindowsRecord):
    """The first axis is the window. Scores and means are NaN where a cell was not scored."""

    # The standardised contrasts against each reference.
    scores: Annotated[Floats, Axes(OTHER, COHORT, OTHER, CONTRAST, empty=np.nan)]
    # The observed mean and then each reference's, less the first bin's centre to keep their precision.
    means: Annotated[Floats, Axes(OTHER, COHORT, SIGNAL, empty=np.nan)]
    # The observed counts and then each reference's, as exponentially weighted sums.
    histograms: Annotated[Floats, Axes(OTHER, COHORT, SIGNAL, OTHER, BIN)]

    @classmethod
    def empty(cls, drift: DriftBaseline) -> Self:
        signals, references = drift.anchor.signals, len(drift.standardisers)
        return cls(
            scores=np.empty((0, 0, references, len(drift.design.names)), np.float16),
            means=np.empty((0, 0, len(signals), references + 1), np.float32),
            histograms=np.zeros((1, 0, len(signals), references + 1, signals.width), np.float32),
        )

    def extended(self, step: DriftStep, drift: DriftBaseline) -> Self:
        """Returns a copy in which the last entries of each array are those of the step's windows."""
        self.resize(step.scores.shape[1])
        return type(self)(
            scores=np.concatenate([self.scores, _contrast_scores(step, drift)], dtype=np.float16),
            means=np.concatenate([self.means, _means(step, drift)], dtype=np.float32),
            histograms=_weighted_histograms(step, self.histograms[-1]),
        )

    def trimmed(self) -> Self:
        """Returns only what the next step needs."""
        recent = slice(-tuning.RECENT_WINDOWS, None)
        return type(self)(self.scores[recent], self.means[recent], self.histograms[-1:])


def _contrast_scores(step: DriftStep, drift: DriftBaseline) -> Floats:
    scores = []
    for found in step.by_reference:
        scored = found.comparison.rows[..., drift.design.signal_of] > 0
        scores.append(np.where(scored, found.scores.clip(-_MAX_HALF_PRECISION, _MAX_HALF_PRECISION), np.nan))
    return np.stack(scores, axis=2)


def _means(step: DriftStep, drift: DriftBaseline) -> Floats:
    signals, rows = drift.anchor.signals, step.by_reference[ANCHOR].comparison.rows
    bias = drift.mean_bias[drift.anchor.sources(rows.shape[1])]
    centres = (signals.centres - signals.centres[:, :1]).astype(np.float32)
    means = [ratio(step.totals, rows, np.nan) - signals.centres[:, 0]]
    for found in step.by_reference:
        expected_totals = np.einsum("...sb,sb->...s", found.comparison.expected, centres)
        means.append(ratio(expected_totals, found.comparison.rows, np.nan) + bias)
    return np.stack(means, axis=-1).clip(-_MAX_SINGLE_PRECISION, _MAX_SINGLE_PRECISION)


def _weighted_histograms(step: DriftStep, previous: Floats) -> Floats:
    expected = [found.comparison.expected for found in step.by_reference]
    histograms = np.stack([step.by_reference[ANCHOR].comparison.observed, *expected], axis=3)
    for current, scored in zip(histograms, step.scored, strict=True):
        memory = np.where(scored, np.float32(tuning.HISTOGRAM_MEMORY), np.float32(1))
        current += previous * memory[..., None, None]
        previous = current
    return histograms
