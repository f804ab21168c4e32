"""The last windows, kept so that an alert can say since when, and show what changed."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats, ratio
from daews.checkpoint.component import (
    BIN,
    COHORT,
    CONTRAST,
    OTHER,
    SIGNAL,
    Axes,
    Component,
)
from daews.drift.baseline import DriftBaseline
from daews.drift.records import RecentWindowsRecord
from daews.drift.stage import DriftStep

KEPT = 48
_FADE = 0.6


@dataclass
class RecentWindows(Component, record=RecentWindowsRecord):
    """The first axis is the window. Values are NaN where a cell was not scored."""

    scores: Annotated[Floats, Axes(OTHER, COHORT, OTHER, CONTRAST, empty=np.nan)]  # against each reference
    means: Annotated[Floats, Axes(OTHER, COHORT, SIGNAL, empty=np.nan)]  # observed, then each reference's
    histograms: Annotated[Floats, Axes(OTHER, COHORT, SIGNAL, OTHER, BIN)]  # likewise, as fading sums

    @classmethod
    def empty(cls, drift: DriftBaseline) -> Self:
        signals, references = drift.anchor.signals, len(drift.standardisers)
        return cls(
            np.empty((0, 0, references, len(drift.design.names)), np.float16),
            np.empty((0, 0, len(signals), references + 1), np.float32),
            np.zeros((1, 0, len(signals), references + 1, signals.width), np.float32),
        )

    def extended(self, step: DriftStep, drift: DriftBaseline) -> Self:
        """Afterwards, the last entries of each array are those of the step's windows."""
        own, signals = step.views[0].comparison, drift.anchor.signals
        cohorts = own.rows.shape[1]
        self.resize(cohorts)
        sources = drift.anchor.sources(cohorts)
        scores = [
            np.where(
                view.comparison.rows[..., drift.design.signal_of] > 0, view.scores.clip(-1e4, 1e4), np.nan
            )
            for view in step.views
        ]
        expected = [view.comparison.expected for view in step.views]
        # Means are kept as gaps from the first bin's, which single precision can hold whatever their size.
        centres = (signals.centres - signals.centres[:, :1]).astype(np.float32)
        means = [ratio(step.totals, own.rows, np.nan) - signals.centres[:, 0]] + [
            ratio(np.einsum("...sb,sb->...s", counts, centres), view.comparison.rows, np.nan)
            + drift.mean_bias[sources]
            for view, counts in zip(step.views, expected, strict=True)
        ]
        histograms = np.stack([own.observed, *expected], axis=3)
        before = self.histograms[-1]
        for now, scored in zip(histograms, step.scored, strict=True):
            now += before * np.where(scored, np.float32(_FADE), np.float32(1))[..., None, None]
            before = now
        return type(self)(
            np.concatenate([self.scores, np.stack(scores, axis=2)], dtype=np.float16),
            np.concatenate(
                [self.means, np.stack(means, axis=-1).clip(-1e30, 1e30)],
                dtype=np.float32,
            ),
            histograms,
        )

    def trimmed(self) -> Self:
        return type(self)(self.scores[-KEPT:], self.means[-KEPT:], self.histograms[-1:])
