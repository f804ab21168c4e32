"""Observed histograms beside those that one reference expects. This is what the detectors are given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from daews.arrays import Bools, Floats, shares
from daews.drift.signals import Signals


@dataclass(frozen=True)
class Comparison:
    """Histograms are counts, [window, cohort, signal, bin], and are 0 in the cells that are not scored."""

    observed: Floats
    expected: Floats  # with the same sums as `observed`
    signals: Signals
    # The standard deviations by which the true mean differs from the mean that the bins imply.
    hidden_shift: Floats | None = None

    def __getitem__(self, windows: slice) -> "Comparison":
        hidden_shift = None if self.hidden_shift is None else self.hidden_shift[windows]
        return Comparison(self.observed[windows], self.expected[windows], self.signals, hidden_shift)

    def of_cohorts(self, chosen: Bools) -> "Comparison":
        """Returns the cohorts that are `chosen` in each window, as the cohorts of a single window."""
        hidden_shift = None if self.hidden_shift is None else self.hidden_shift[chosen][None]
        return Comparison(
            self.observed[chosen][None], self.expected[chosen][None], self.signals, hidden_shift
        )

    def with_reference_moved(self, change: Floats) -> Self:
        """Returns the comparison with a reference whose shares differ by `change`.

        An expected count can fall below 0. Clipping it would bias the expected mean.
        """
        return replace(self, expected=self.expected + self.rows[..., None] * change)

    @cached_property
    def rows(self) -> Floats:
        return cast(Floats, self.observed.sum(axis=-1))

    @cached_property
    def residual(self) -> Floats:
        """The observed shares less the expected shares."""
        return (self.observed - self.expected) / np.maximum(self.rows, 1)[..., None]

    @cached_property
    def absolute_gaps(self) -> Floats:
        """The absolute gap between the cumulative shares or, for categories, between the shares."""
        categorical = ~self.signals.ordered
        gaps = cumulate(self.residual)
        gaps[:, :, categorical] = self.residual[:, :, categorical]
        return np.abs(gaps, out=gaps)

    @cached_property
    def smoothed_shares(self) -> tuple[Floats, Floats]:
        """The observed and expected shares after additive smoothing, which leaves no bin empty."""
        observed = shares(self.observed + self.signals.pseudocounts)
        expected = shares(np.maximum(self.expected, 0) + self.signals.pseudocounts)
        return observed, expected

    @cached_property
    def log_ratio(self) -> Floats:
        observed, expected = self.smoothed_shares
        return np.log(observed / expected)


def cumulate(histograms: Floats) -> Floats:
    """Returns the running sum over the bins. As a matrix product it is several times as fast as `cumsum`."""
    width = histograms.shape[-1]
    upper_triangle = np.tri(width, dtype=histograms.dtype).T
    return (histograms.reshape(-1, width) @ upper_triangle).reshape(histograms.shape)


def cumulate_ordered(histograms: Floats, signals: Signals) -> Floats:
    """Cumulates the histograms of numeric signals. Categories have no order, so theirs are unchanged."""
    return np.where(signals.ordered[:, None], cumulate(histograms), histograms)
