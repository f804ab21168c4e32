"""The cautious rule for a reference without timestamps, until warm-up windows complete its calibration."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, ratio, shares, smooth
from daews.checkpoint.component import BIN, COHORT, SIGNAL, Axes, Component
from daews.config.durations import DAY, MINUTE
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.comparison import Comparison
from daews.drift.detectors.distances import population_stability, psi_sampling_noise
from daews.drift.records import ProvisionalRuleRecord
from daews.drift.signals import Signals


@dataclass
class ProvisionalRule(Component, record=ProvisionalRuleRecord):
    """Measures how large a lasting change is, while the usual variation between windows is unknown."""

    mean: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # the exponentially weighted mean of the residuals
    previous: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # the residual of the last scored window
    step: Annotated[Floats, Axes(COHORT, SIGNAL)]  # the chi-square distance between the last two windows
    jitter: Annotated[Floats, Axes(COHORT, SIGNAL)]  # the usual size of that distance
    windows: Annotated[Floats, Axes(COHORT, SIGNAL)]  # the number of scored windows

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        histograms = np.zeros((0, len(signals), signals.width), np.float32)
        cells = np.zeros((0, len(signals)))
        return cls(mean=histograms, previous=histograms, step=cells, jitter=cells, windows=cells)

    def clear_evidence(self, cells: Bools) -> None:
        self.mean = self.mean * ~cells[..., None]

    def lasting_psi(self, comparison: Comparison, reference_rows: Floats, model: Model) -> Floats:
        """Returns the PSI of the recent windows together, less what noise explains.

        Windows of a minute or more are averaged over a day, because a daily cycle is not yet known.
        """
        windows_in_a_day = DAY / model.window.micros if model.window.micros >= MINUTE else 0
        span = max(windows_in_a_day, tuning.MIN_PROVISIONAL_WINDOWS)
        effective_windows = 2 * span - 1  # the effective sample size of the exponentially weighted mean
        mean_residual = smooth(comparison.residual, (comparison.rows > 0)[..., None], self.mean, 1 - 1 / span)
        self.mean = mean_residual[-1]

        rows = (comparison.rows * effective_windows)[..., None].astype(np.float32)
        usual = shares(comparison.expected)
        recent = shares(np.maximum(usual + mean_residual, 0))
        psi = population_stability(Comparison(recent * rows, usual * rows, comparison.signals))

        bins = np.count_nonzero(usual, axis=-1)
        sampling_noise = psi_sampling_noise(bins, rows[..., 0], reference_rows)
        # Correlated rows add noise beyond that of sampling. It has few dimensions, and so a long tail.
        overdispersion = np.maximum(self._update_jitter(comparison) - ratio(bins, comparison.rows), 0)
        correlated_noise = overdispersion * tuning.JITTER_MULTIPLE / effective_windows
        # A discrepancy's size depends on how rows are correlated, which such a reference cannot show.
        return np.where(comparison.signals.is_discrepancy, 0, psi - sampling_noise - correlated_noise)

    def _update_jitter(self, comparison: Comparison) -> Floats:
        """Returns the running mean of the chi-square distance between successive windows.

        Only the smaller of two successive distances counts, so that a step change is not taken for noise.
        """
        _, expected_shares = comparison.smoothed_shares
        jitter = np.empty(comparison.rows.shape)
        for window, (residual, usual) in enumerate(zip(comparison.residual, expected_shares, strict=True)):
            scored = comparison.rows[window] > 0
            step = ((residual - self.previous) ** 2 / (2 * usual)).sum(axis=-1)
            self.windows = self.windows + scored
            pairs_of_steps = self.windows - 2
            gain = (scored & (pairs_of_steps > 0)) / np.clip(pairs_of_steps, 1, tuning.JITTER_WINDOWS)
            self.jitter = self.jitter + gain * (np.minimum(step, self.step) - self.jitter)
            self.step = np.where(scored, step, self.step)
            self.previous = np.where(scored[..., None], residual, self.previous)
            jitter[window] = self.jitter
        return jitter
