"""The last windows, kept so that an alert can say since when, and show what changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Floats, ratio, widen
from daews.checkpoint.record import Storable
from daews.drift.baseline import DriftBaseline
from daews.drift.records import RecentWindowsRecord
from daews.drift.stage import DriftStep

KEPT = 48
_FADE = 0.6


@dataclass(frozen=True)
class RecentWindows(Storable, record=RecentWindowsRecord):
    scores: Floats  # [window, cohort, reference, contrast]; NaN where unscored
    means: Floats  # [window, cohort, signal, observed then each reference's]; NaN likewise
    histograms: Floats  # [window, cohort, signal, observed then each reference's, bin], as fading sums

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
        before = widen(self.histograms[-1], cohorts)
        for now, scored in zip(histograms, step.scored, strict=True):
            now += before * np.where(scored, np.float32(_FADE), np.float32(1))[..., None, None]
            before = now
        return type(self)(
            np.concatenate(
                [widen(self.scores, cohorts, 1, np.nan), np.stack(scores, axis=2)], dtype=np.float16
            ),
            np.concatenate(
                [widen(self.means, cohorts, 1, np.nan), np.stack(means, axis=-1).clip(-1e30, 1e30)],
                dtype=np.float32,
            ),
            histograms,
        )

    def trimmed(self) -> Self:
        return type(self)(self.scores[-KEPT:], self.means[-KEPT:], self.histograms[-1:])
