"""Learns how far the mean of a window may lie from the anchor, where the reference is brief.

A few dozen windows show nothing of the tails that the budget asks about, and a slow sensor shows only a part
of its range in them. So the limit is a prediction interval of Student's t, whose degrees of freedom follow
the number of independent windows that the reference is worth.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daews.arrays import Bools, Floats, Ints, concatenated, mean_where, ratio, shares, widen
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import MeanShiftLimitsRecord
from daews.drift.references.anchor import Anchor
from daews.drift.signals import Signals
from daews.windows.summaries.blocks import column_blocks
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class MeanShiftLimits(Storable, record=MeanShiftLimitsRecord):
    """Arrays are [cohort, signal], and sizes are in standard deviations of the reference's rows."""

    limits: Floats  # infinite for a signal that is not tested
    deviations: Floats  # of the means of the reference's windows
    # [anchor or peers, cohort, signal]: the reference holds too little of the column's variation for its
    # histogram to describe the next windows, because the column wanders slowly or seldom moves.
    undersampled: Bools

    def for_cohorts(self, sources: Ints) -> "MeanShiftLimits":
        """Returns the limits of live cohorts, given the reference cohort that stands for each."""
        is_pooled = sources != np.arange(len(sources))
        limits = np.maximum(self.limits[sources], tuning.GROSS_SHIFT * is_pooled[:, None])
        return MeanShiftLimits(limits, self.deviations[sources], self.undersampled[:, sources])

    def around(self, anchor: Anchor, drifting: Bools, summary: Summary) -> "MeanShiftLimits":
        """Adapts limits that were fitted on warm-up windows to the anchor that stays in force.

        The gap between the two counts as usual, except in a signal that is drifting. There, the change
        itself may have looked like wandering.
        """
        signals = anchor.signals
        usual = anchor.profile.mean[anchor.sources(len(self.limits))]
        rows, totals = _rows_and_totals(summary, signals)
        gaps = ratio(totals.sum(axis=0), rows.sum(axis=0)) - signals.implied_totals(shares(usual)[None])[0]
        limits = self.limits + ratio(np.abs(gaps), signals.deviations) * ~drifting
        return MeanShiftLimits(limits, self.deviations, self.undersampled & ~drifting)


class _Variation(NamedTuple):
    """How the means of the reference's windows vary."""

    deviations: Floats
    independent_windows: Floats  # their effective sample size
    wanders: Bools


def fit_mean_shift_limits(
    summary: Summary, signals: Signals, tested: Bools, *, provisional: bool
) -> MeanShiftLimits:
    """`summary` holds the reference's windows in their order, and `tested` marks some of the columns."""
    parts = [
        _fit_block(summary.of_columns(block), signals.block(block), tested[block], provisional=provisional)
        for block in column_blocks(len(signals), summary.counts.shape)
    ]
    fitted = concatenated(parts, axis=-1)
    # The joint signals are functions of the columns, so they are known no better than any of those.
    fitted.undersampled[..., signals.joint] = fitted.undersampled.any(axis=-1, keepdims=True)
    return fitted


def _fit_block(summary: Summary, signals: Signals, tested: Bools, *, provisional: bool) -> MeanShiftLimits:
    counts = widen(summary.counts[:, :, : signals.columns], len(signals), axis=2)
    rows, totals = _rows_and_totals(summary, signals)
    means = ratio(totals, rows * signals.deviations)
    tested = tested & (signals.deviations > 0) & ((rows > 0).sum(axis=0) >= tuning.MIN_REFERENCE_WINDOWS)

    row_variances = _row_variances(counts, signals)
    variation = _variation(means, rows, row_variances)
    from_peers = _variation(means - means[:, :1], rows, row_variances)
    undersampled = np.array([variation.wanders, from_peers.wanders])
    if not provisional:  # the rule of a large PSI already allows for rare values
        undersampled |= _seldom_moves(counts)
    span = np.fmax.reduce(summary.newest[:, 0]) - np.fmin.reduce(summary.newest[:, 0])
    undersampled &= tested & (span < tuning.LONGEST_UNDERSAMPLED_REFERENCE)

    degrees_of_freedom = variation.independent_windows + tuning.PRIOR_DEGREES_OF_FREEDOM
    multiples = np.minimum(_t_quantile(tuning.MEAN_SHIFT_Z, degrees_of_freedom), tuning.MAX_LIMIT_DEVIATIONS)
    # A slow swing can hide under the noise of a brief reference.
    floor = np.minimum(tuning.HIDDEN_SWING_DEVIATIONS * variation.deviations, tuning.GROSS_SHIFT)
    if provisional:  # it is not known how a window varies with the time of day
        floor = np.where(undersampled[0], np.maximum(floor, tuning.MIN_PROVISIONAL_SHIFT), tuning.GROSS_SHIFT)
    # A coarse sensor may flicker to its next value for no real change.
    resolutions = np.where(signals.bin_spacing > 0, signals.bin_spacing, np.inf).min(axis=-1)
    flickering = tuning.FLICKERING_ROWS / np.maximum(mean_where(rows, rows > 0), 1)
    floor = np.maximum(floor, np.minimum(flickering, tuning.MAX_FLICKERING_SHARE) * resolutions)
    limits = np.maximum(multiples * variation.deviations, floor)
    return MeanShiftLimits(np.where(tested, limits, np.inf), variation.deviations, undersampled)


def _rows_and_totals(summary: Summary, signals: Signals) -> tuple[Floats, Floats]:
    """Returns the number and the sum of each column's values, as [window, cohort, signal]."""
    rows = summary.counts[:, :, : signals.columns].sum(axis=-1)
    return widen(rows, len(signals), axis=-1), widen(summary.totals, len(signals), axis=-1)


def _row_variances(counts: Floats, signals: Signals) -> Floats:
    """Returns the variance of each cohort's rows, as a share of the variance of all rows."""
    usual = shares(counts.sum(axis=0))
    centred = signals.centres - (usual * signals.centres).sum(axis=-1, keepdims=True)
    return ratio((usual * centred**2).sum(axis=-1), signals.deviations**2)


def _seldom_moves(counts: Floats) -> Bools:
    """Returns the cells in which most windows hold nothing but the most frequent value."""
    rows = counts.sum(axis=-1)
    most_frequent = counts.sum(axis=0).argmax(axis=-1)
    at_rest = np.take_along_axis(counts, most_frequent[None, ..., None], axis=-1)[..., 0] == rows
    return mean_where(at_rest.astype(float), rows > 0) > tuning.SELDOM_MOVING_SHARE


def _variation(means: Floats, rows: Floats, row_variances: Floats) -> _Variation:
    known = rows > 0
    windows = np.maximum(known.sum(axis=0), tuning.MIN_REFERENCE_WINDOWS)
    typical_rows = mean_where(rows, known)
    centre = ratio((means * rows).sum(axis=0), rows.sum(axis=0))
    # A window with few rows, as at either end of the reference, is noisier and counts for less.
    centred = (means - centre) * np.sqrt(np.minimum(ratio(rows, typical_rows), 1))
    variances = (centred**2).sum(axis=0) / (windows - 1)
    independent_windows = _effective_sample_size(centred, windows)

    # The means of independent rows can look correlated by chance, but they vary no more than sampling says.
    dispersion = ratio(variances * typical_rows, row_variances)
    has_correlated_rows = dispersion > np.minimum(tuning.CORRELATED_ROWS_DISPERSION, typical_rows / 2)
    most_windows = np.minimum(tuning.WANDERING_SHARE * windows, tuning.WANDERING_WINDOWS)
    wanders = has_correlated_rows & (independent_windows < most_windows)
    # In a few hundred correlated rows, a slow swing may not show at all.
    has_few_rows = rows.sum(axis=0) < tuning.ROWS_THAT_SHOW_WANDERING
    may_wander = has_few_rows & (dispersion > tuning.CORRELATED_ROWS_DISPERSION)
    return _Variation(np.sqrt(variances), independent_windows, wanders | may_wander)


def _effective_sample_size(centred: Floats, windows: Ints) -> Floats:
    """Returns the smaller of two estimates: one for an AR(1) series, and one for a slow swing under noise."""
    squares = (centred**2).sum(axis=0)
    autocorrelation = ratio((centred[1:] * centred[:-1]).sum(axis=0), squares)
    # In n windows, that estimate is low by about (1 + 3 * correlation) / n.
    unbiased = np.clip((windows * autocorrelation + 1) / (windows - 3), 0, 1)
    # The KPSS statistic has a mean of 1/6 for independent windows, and grows as they become fewer.
    kpss = ratio((np.cumsum(centred, axis=0) ** 2).sum(axis=0), windows * squares)
    return np.minimum(windows * (1 - unbiased) / (1 + unbiased), ratio(windows, 6 * kpss, np.inf))


def _t_quantile(z: float, degrees_of_freedom: Floats) -> Floats:
    """Approximates the quantile of Student's t that has the tail probability of the normal quantile `z`."""
    exponent = z**2 * (degrees_of_freedom - 1.5) / (degrees_of_freedom - 1) ** 2
    quantile: Floats = np.sqrt(degrees_of_freedom * np.expm1(exponent))
    return quantile
