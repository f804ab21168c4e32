"""The local reference: the anchor, adjusted by the small and harmless movement of recent windows."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.checkpoint.component import BIN, COHORT, SIGNAL, Axes, Component
from daews.drift import tuning
from daews.drift.comparison import Comparison, cumulate_ordered
from daews.drift.records import LocalReferenceRecord
from daews.drift.signals import Signals


@dataclass
class LocalReference(Component, record=LocalReferenceRecord):
    """An exponentially weighted mean of the residuals from the anchor, updated once in each period."""

    change: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # the local reference's shares less the anchor's
    candidate: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # the sum of this period's residuals
    windows: Annotated[Floats, Axes(COHORT, SIGNAL)]  # the number of windows in that sum
    unsound: Annotated[Bools, Axes(COHORT, SIGNAL)]  # one of those windows had a level or a fault

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        cells = (0, len(signals))
        histograms = (*cells, signals.width)
        return cls(
            change=np.zeros(histograms, np.float32),
            candidate=np.zeros(histograms),
            windows=np.zeros(cells),
            unsound=np.zeros(cells, bool),
        )

    def add_windows(self, against_anchor: Comparison, abnormal: Bools) -> None:
        """Adds windows to this period. One that is `abnormal`, with a level or a fault, rules it out."""
        self.candidate += against_anchor.residual.sum(axis=0, dtype=np.float64)
        self.windows += (against_anchor.rows > 0).sum(axis=0)
        self.unsound |= abnormal.any(axis=0)

    def end_period(self, limit: float, signals: Signals) -> None:
        """Moves towards the period's mean residual where that is within the KS distance `limit`."""
        mean_residual = ratio(self.candidate, self.windows[..., None]).astype(np.float32)
        within_limit = np.abs(cumulate_ordered(mean_residual, signals)).max(axis=-1) <= limit
        accepted = ~self.unsound & within_limit & (self.windows > 0)
        gain = tuning.LOCAL_GAIN * accepted * self.windows / tuning.LOCAL_PERIOD
        self.change += gain[..., None].astype(np.float32) * (mean_residual - self.change)
        self.candidate[:] = 0
        self.windows[:] = 0
        self.unsound[:] = False
