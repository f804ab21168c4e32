"""Finds a change that lasts for months, where a yearly cycle says what each month should be like.

On single days, such a change can be smaller than the weather, and the CUSUM remembers only a few weeks.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, mean_where, run_starts, smooth
from daews.checkpoint.component import COHORT, SIGNAL, Axes, Component
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.calibration.budget import score_at_share_of_limit
from daews.drift.calibration.standardiser import HeldOut
from daews.drift.contrasts import ContrastDesign
from daews.drift.records import SlowTrendLimitsRecord, SlowTrendRecord
from daews.drift.signals import SignalKind, Signals
from daews.drift.step import ReferenceScores


@dataclass(frozen=True)
class SlowTrendLimits(Storable, record=SlowTrendLimitsRecord):
    limits: Floats  # [cohort, signal]: of the mean z-score; infinite for a signal that is not tested
    windows_in_a_month: float


def fit_slow_trend_limits(
    held_out: HeldOut, design: ContrastDesign, signals: Signals, folds: list[slice]
) -> Floats:
    """Sets each limit by how far the reference's folds, of about a month, lie from what the rest expects."""
    scores = _clipped_rank_scores(held_out.contrasts, design)
    fold_means = np.array([mean_where(scores[fold], held_out.known[fold]) for fold in folds])
    fold_is_known = np.array([held_out.known[fold].any(axis=0) for fold in folds])
    deviations = np.sqrt(mean_where(fold_means**2, fold_is_known))
    limits = np.maximum(tuning.SLOW_TREND_DEVIATIONS * deviations, tuning.MIN_SLOW_TREND)
    is_tested = (signals.sorts == SignalKind.COLUMN) & (
        fold_is_known.sum(axis=0) >= tuning.MIN_SLOW_TREND_FOLDS
    )
    return np.where(is_tested, limits, np.inf)


@dataclass
class SlowTrend(Component, record=SlowTrendRecord):
    """Exponentially weighted means of each signal's first contrast against the anchor."""

    of_months: Annotated[Floats, Axes(COHORT, SIGNAL)]
    of_last_month: Annotated[Floats, Axes(COHORT, SIGNAL)]  # ends the level soon after the change has ended

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        return cls(np.zeros((0, len(signals))), np.zeros((0, len(signals))))

    def clear_evidence(self, cells: Bools) -> None:
        self.of_months = self.of_months * ~cells
        self.of_last_month = self.of_last_month * ~cells

    def scores(
        self,
        fitted: SlowTrendLimits | None,
        sources: Ints,
        against_anchor: ReferenceScores,
        design: ContrastDesign,
    ) -> Floats:
        """Returns scores that pass 0.5 at the limit, as [window, cohort, signal]; 0 without limits."""
        scored = against_anchor.comparison.rows > 0
        if not fitted:
            return np.zeros(scored.shape)
        scores, month = _clipped_rank_scores(against_anchor.scores, design), fitted.windows_in_a_month
        of_months = smooth(scores, scored, self.of_months, np.exp(-1 / (tuning.SLOW_TREND_MONTHS * month)))
        of_last_month = smooth(scores, scored, self.of_last_month, np.exp(-1 / month))
        self.of_months, self.of_last_month = of_months[-1], of_last_month[-1]
        still_there = np.maximum(of_last_month * np.sign(of_months), 0) / tuning.RECENT_SHARE_OF_SLOW_TREND
        shares_of_limit = np.minimum(np.abs(of_months), still_there) / fitted.limits[sources]
        fall_counts = design.sides[1, run_starts(design.signal_of)]
        return score_at_share_of_limit(shares_of_limit * (scored & (fall_counts | (of_months > 0))))


def _clipped_rank_scores(contrasts: Floats, design: ContrastDesign) -> Floats:
    """Returns the z-scores of a number's mean rank, or of a column's most frequent category."""
    first = contrasts[..., run_starts(design.signal_of)]
    return first.clip(-tuning.SLOW_TREND_CLIP, tuning.SLOW_TREND_CLIP)
