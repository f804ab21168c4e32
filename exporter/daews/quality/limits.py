"""How much of each failure is usual, and how far a window is beyond that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, quantile_where, ratio
from daews.checkpoint.record import Storable
from daews.quality.checks import SURGE, VOLUME, Checklist, FailureCounts
from daews.quality.records import QualityLimitsRecord
from daews.windows.seasonality import SeasonalProfile, cross_fit, fit_profile

_SIGMAS = 4.5
_SELDOM = 0.005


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


def no_limits(checklist: Checklist) -> QualityLimits:
    """Without a reference nothing is usual, except that coarse values often repeat."""
    margin = np.where(checklist.named("flat_line"), np.float32(0.9), checklist.floors)
    return QualityLimits(SeasonalProfile(np.zeros((1, len(margin), 1), np.float32), ()), margin[None])


def fit_limits(
    tally: FailureCounts,
    checklist: Checklist,
    slots: list[tuple[Ints, int]],
    folds: list[slice],
    gross: float,
) -> QualityLimits:
    """A rise of `gross` is a fault even if the reference had it now and then."""
    failed, total = tally.failed[..., None].copy(), tally.total[..., None]
    failed[:, :, [VOLUME, SURGE]] = 0  # the expected rows already follow the season
    excess = ratio(tally.failed, tally.total) - cross_fit(failed, total, slots, folds)[..., 0]
    judged = tally.total >= 2 * checklist.fewest
    common, rare = (quantile_where(excess, judged, level)[0] for level in (0.97, 0.995))
    # One cohort's worst windows are few, so what is rare is also judged by the others'.
    rare[1:] = (
        np.maximum(rare[1:], quantile_where(rare[1:], any_along(judged[:, 1:], 0), 0.75))
        if len(rare) > 1
        else 0
    )
    typical = quantile_where(ratio(tally.failed, tally.total), judged, 0.5)[0]
    flat = checklist.named("flat_line")
    margin = np.maximum(1.25 * common, np.minimum(1.5 * rare, gross))
    # Coarse or smooth values repeat in runs, so for them only a nearly flat window is surely a fault.
    repeats = flat & (ratio(tally.failed.sum(axis=0), tally.total.sum(axis=0)) > _SELDOM)
    margin = np.where(repeats, np.maximum(margin, 0.75 * (1 - typical)), margin)
    return QualityLimits(
        fit_profile(failed, total, slots), np.maximum(margin, checklist.floors).astype(np.float32)
    )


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
