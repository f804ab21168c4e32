"""The cautious rule for a reference without a clock, until live windows have calibrated it."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, ratio, shares, smooth
from daews.checkpoint.component import (
    BIN,
    COHORT,
    SIGNAL,
    Axes,
    Component,
)
from daews.config.durations import DAY, MINUTE
from daews.config.schema import Model
from daews.drift.comparison import Comparison
from daews.drift.detectors.distances import population_stability
from daews.drift.records import ProvisionalRuleRecord
from daews.drift.signals import Signals

SMALL_PSI, LARGE_PSI = 0.1, 0.25
_TAIL = 12


@dataclass
class ProvisionalRule(Component, record=ProvisionalRuleRecord):
    """Measures how large a lasting change is, where the usual variation is not yet known."""

    mean: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # of the recent residuals
    previous: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]
    step: Annotated[Floats, Axes(COHORT, SIGNAL)]  # chi-square distance between the last two windows
    jitter: Annotated[Floats, Axes(COHORT, SIGNAL)]  # its usual size
    windows: Annotated[Floats, Axes(COHORT, SIGNAL)]

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        histograms, cells = (
            np.zeros((0, len(signals), signals.width), np.float32),
            np.zeros((0, len(signals))),
        )
        return cls(histograms, histograms, cells, cells, cells)

    def clear_evidence(self, cells: Bools) -> None:
        self.mean = self.mean * ~cells[..., None]

    def psi(self, own: Comparison, reference_rows: Floats, model: Model) -> Floats:
        """The PSI of the recent windows together, less what noise explains.

        Windows of a minute or more are averaged over a day, because a daily cycle is not yet known.
        """
        span = max(DAY / model.window.micros, 4) if model.window.micros >= MINUTE else 4
        lasting = smooth(own.residual, (own.rows > 0)[..., None], self.mean, 1 - 1 / span)
        self.mean = lasting[-1]
        rows = (own.rows * (2 * span - 1))[..., None].astype(np.float32)
        usual = shares(own.expected)
        pooled = Comparison(shares(np.maximum(usual + lasting, 0)) * rows, usual * rows, own.signals)
        bins = np.count_nonzero(usual, axis=-1)
        sampling = (bins + 3 * np.sqrt(2 * bins)) * (ratio(1, rows[..., 0]) + 1 / reference_rows)
        # Rows that move together make noise of few dimensions, which has a long tail.
        together = np.maximum(self._jitter(own) - ratio(bins, own.rows), 0) * _TAIL / (2 * span - 1)
        # The size of a discrepancy depends on how rows move together, which drawn windows cannot show.
        return np.where(own.signals.probed, 0, population_stability(pooled) - sampling - together)

    def _jitter(self, own: Comparison) -> Floats:
        """How much neighbouring windows differ. The smaller of two steps counts, so a change does not."""
        jitter = np.empty(own.rows.shape)
        for window, (residual, usual) in enumerate(zip(own.residual, own.padded[1], strict=True)):
            scored = own.rows[window] > 0
            step = ((residual - self.previous) ** 2 / (2 * usual)).sum(axis=-1)
            self.windows = self.windows + scored
            gain = scored * (self.windows > 2) / np.clip(self.windows - 2, 1, 30)
            self.jitter = jitter[window] = self.jitter + gain * (np.minimum(step, self.step) - self.jitter)
            self.step = np.where(scored, step, self.step)
            self.previous = np.where(scored[..., None], residual, self.previous)
        return jitter
