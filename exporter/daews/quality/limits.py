"""How much of each failure is usual, and how far a window is beyond that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.record import Storable
from daews.quality.checks import SURGE, VOLUME, Checklist, FailureCounts
from daews.quality.records import QualityLimitsRecord
from daews.windows.seasonality import SeasonalProfile

_SIGMAS = 4.5


@dataclass(frozen=True)
class QualityLimits(Storable, record=QualityLimitsRecord):
    """Shaped [cohort, check]."""

    usual: SeasonalProfile
    margin: Floats  # the rise over the usual share that the reference shows to be ordinary


@dataclass(frozen=True)
class CheckResults:
    """Shaped [window, cohort, check]."""

    share: Floats
    usual: Floats
    limit: Floats
    judged: Bools

    @cached_property
    def scores(self) -> Floats:
        """From 0 for the usual share towards 1; above 0.5 is a breach."""
        excess = np.maximum(self.share - self.usual, 0)
        return excess / (excess + self.limit - self.usual)

    @cached_property
    def breached(self) -> Bools:
        return self.judged & (self.share > self.limit)


def judge(
    tally: FailureCounts,
    checklist: Checklist,
    usual: Floats,
    margin: Floats,
    dispersion: Floats | None = None,
) -> CheckResults:
    """A breach is beyond the margin, beyond sampling noise, and more than a few stray rows."""
    total = np.maximum(tally.total, 1e-9)
    usual = np.minimum(usual, 1)
    variance = usual * (1 - usual)
    variance[..., [VOLUME, SURGE]] = 1 if dispersion is None else dispersion[..., None]
    noise = np.maximum(_SIGMAS * np.sqrt(variance / total), (checklist.fewest - 0.5) / total)
    judged = tally.total >= checklist.fewest
    return CheckResults(tally.failed / total, usual, usual + np.maximum(margin, noise), judged)
