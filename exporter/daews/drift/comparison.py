"""Windows' histograms beside those that one reference expects: what the detectors are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from daews.arrays import Floats, shares
from daews.drift.signals import Signals


@dataclass(frozen=True)
class Comparison:
    """Windows against one reference. Histograms are [window, cohort, signal, bin], and 0 where unscored."""

    observed: Floats
    expected: Floats  # with the same sums
    signals: Signals
    beyond: Floats | None = None  # standard deviations by which the true mean differs from the bins'

    def __getitem__(self, windows: slice) -> "Comparison":
        beyond = None if self.beyond is None else self.beyond[windows]
        return Comparison(self.observed[windows], self.expected[windows], self.signals, beyond)

    @cached_property
    def rows(self) -> Floats:
        return cast(Floats, self.observed.sum(axis=-1))

    @cached_property
    def residual(self) -> Floats:
        """Observed less expected shares."""
        return (self.observed - self.expected) / np.maximum(self.rows, 1)[..., None]

    @cached_property
    def lead(self) -> Floats:
        """The absolute gap between the cumulative shares; for categories, between the shares."""
        lead = cumulate(self.residual)
        lead[:, :, ~self.signals.ordered] = self.residual[:, :, ~self.signals.ordered]
        return np.abs(lead, out=lead)

    @cached_property
    def padded(self) -> tuple[Floats, Floats]:
        """Observed and expected shares, with no bin empty."""
        return shares(self.observed + self.signals.prior), shares(
            np.maximum(self.expected, 0) + self.signals.prior
        )

    @cached_property
    def log_ratio(self) -> Floats:
        return np.log(self.padded[0] / self.padded[1])


def cumulate(histograms: Floats) -> Floats:
    """A running sum over the bins. As a matrix product it is several times as fast as `cumsum`."""
    width = histograms.shape[-1]
    return (histograms.reshape(-1, width) @ np.tri(width, dtype=histograms.dtype).T).reshape(histograms.shape)
