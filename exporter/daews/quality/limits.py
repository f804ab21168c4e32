"""Compares each check's share of failures with what the reference shows to be usual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.record import Storable
from daews.quality import tuning
from daews.quality.checks import SURGE, VOLUME, Checklist, FailureCounts
from daews.quality.records import QualityLimitsRecord
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True)
class QualityLimits(Storable, record=QualityLimitsRecord):
    """What the reference shows of each check. Arrays are [cohort, check]."""

    usual: SeasonalProfile  # the share of failures
    margin: Floats  # the rise over the usual share that the reference shows to be ordinary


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
