"""Puts the direction and size of a numeric column's change into words."""

from typing import NamedTuple

import numpy as np

from daews.arrays import Floats
from daews.episodes import tuning
from daews.episodes.wording import number
from daews.windows.summaries.bins import NumericBins


class NumericShift(NamedTuple):
    text: str
    effect: float  # signed, in standard deviations
    observed: float  # the mean or the median
    expected: float


def describe_shift(
    bins: NumericBins, live: Floats, usual: Floats, means: Floats, effect: float, against: str
) -> NumericShift:
    """Describes the change from the `usual` shares to the `live` ones, for which a detector found `effect`.

    `means` holds the observed and the expected mean, and `against` names the reference in words. The ranks
    decide what kind of change it is, since a heavy tail can move a mean either way.
    """
    ranks = bins.ranks()
    rank_shift = _standardised_contrast(ranks, live, usual)
    spread_change = _standardised_contrast(np.abs(ranks - 0.5), live, usual)
    deviation = bins.deviation or 1

    statistic = "mean"
    observed, expected = means.tolist()
    ranks_moved = bins.deviation > 0 and abs(rank_shift) > tuning.CLEAR_RANK_SHIFT
    if ranks_moved and (observed - expected) / deviation / rank_shift < tuning.MIN_MEAN_TO_RANK_SHIFT:
        statistic = "median"
        observed, expected = _median(bins, live), _median(bins, usual)
    shift = (observed - expected) / deviation
    values = f"{statistic} {number(observed)}, against {number(expected)} {against}"

    shape_changed = bins.deviation > 0 and abs(shift) < abs(effect) / tuning.SHAPE_EFFECT_MULTIPLE
    least_change = abs(effect) * tuning.SPREAD_EFFECT_SHARE if shape_changed else tuning.MIN_SPREAD_CHANGE
    if abs(spread_change) > max(tuning.SPREAD_RANK_MULTIPLE * abs(rank_shift), least_change):
        text = f"{'more' if spread_change > 0 else 'less'} spread out ({abs(spread_change):.2f} sd)"
        return NumericShift(f"{text}: {values}", spread_change, observed, expected)

    text = f"{'up' if shift > 0 else 'down'} by {number(abs(observed - expected))}"
    if bins.deviation:
        text += f" ({shift:+.2f} sd)"
    if shape_changed:
        text += f", with a changed shape ({abs(effect):.2f} sd)"
    signed_effect = float(np.copysign(effect, shift)) if shape_changed else shift
    return NumericShift(f"{text}: {values}", signed_effect, observed, expected)


def _standardised_contrast(weights: Floats, live: Floats, usual: Floats) -> float:
    deviation = float(np.sqrt(usual @ (weights - usual @ weights) ** 2))
    return float((live - usual) @ weights) / max(deviation, tuning.RANK_DEVIATION_FLOOR)


def _median(bins: NumericBins, shares: Floats) -> float:
    return float(np.interp(0.5, np.cumsum(shares) - shares / 2, bins.centres))
