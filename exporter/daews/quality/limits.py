"""Compares each check's share of failures with what the reference shows to be usual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats
from daews.quality import tuning
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist, FailureCounts


@dataclass(frozen=True)
class CheckResults:
    """The shares of failures beside their limits. Arrays are [window, cohort, check]."""

    share: Floats
    usual: Floats
    limit: Floats
    judged: Bools  # the check had enough to test

    @cached_property
    def scores(self) -> Floats:
        """A score is 0 at the usual share and 0.5 at the limit, and tends to 1 beyond it."""
        excess = np.maximum(self.share - self.usual, 0)
        return excess / (excess + self.limit - self.usual)

    @cached_property
    def breached(self) -> Bools:
        return self.judged & (self.share > self.limit)

    def set_silence(self, silent: Bools, *, has_rows: Bools) -> None:
        """Puts a finding of silence, [window, cohort], in the place of the count of empty windows."""
        self.share[..., FRESHNESS] = silent
        self.usual[..., FRESHNESS] = 0
        self.limit[..., FRESHNESS] = 0.5
        self.judged[..., FRESHNESS] = has_rows | silent


def compare_with_limits(
    counts: FailureCounts,
    checklist: Checklist,
    usual: Floats,
    margin: Floats,
    dispersion: Floats | None = None,
) -> CheckResults:
    """Sets each limit so that a breach is beyond the margin, beyond noise, and more than a few stray rows."""
    total = np.maximum(counts.total, 1e-9)
    usual = np.minimum(usual, 1)
    variance = usual * (1 - usual)
    variance[..., [VOLUME, SURGE]] = 1 if dispersion is None else dispersion[..., None]
    sampling_noise = tuning.BREACH_STANDARD_ERRORS * np.sqrt(variance / total)
    stray_rows = (checklist.fewest - 0.5) / total
    return CheckResults(
        share=counts.failed / total,
        usual=usual,
        limit=usual + np.maximum(margin, np.maximum(sampling_noise, stray_rows)),
        judged=counts.total >= checklist.fewest,
    )
