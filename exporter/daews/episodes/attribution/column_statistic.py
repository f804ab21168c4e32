"""Chooses the one statistic of a column that shows its change best."""

from typing import NamedTuple

import numpy as np

from daews.arrays import Bools, Floats
from daews.drift.signals import DriftSignal, SignalKind
from daews.episodes import tuning
from daews.episodes.measurement import Statistic
from daews.windows.summaries.bins import CategoryBins, NumericBins


class ChosenStatistic(NamedTuple):
    statistic: Statistic
    bins: Bools | None = None  # those whose share it is
    edges: tuple[int, ...] = ()  # the positions of its bounds among the bins' edges
    subject: str | None = None  # a category


def numeric_statistic(bins: NumericBins, usual: Floats, gaps: Floats, shift: float) -> ChosenStatistic:
    """`gaps` is the change in the bins' `usual` shares, and `shift` the mean's, in standard deviations.

    The mean is the plainest figure. But it misses a change of spread, and a heavy tail can move it against
    most of the values or hide their move. The share of values beyond a bound then shows the change.
    """
    ranks = bins.ranks()
    rank_shift = _standardised(ranks, usual, gaps)
    spread_change = _standardised(np.abs(ranks - 0.5), usual, gaps)
    is_far = abs(shift) > max(tuning.FAR_MEAN_MULTIPLE * abs(spread_change), tuning.FAR_MEAN_SHIFT)
    if (is_far and shift * rank_shift >= 0) or not bins.deviation or np.count_nonzero(bins.shares) <= 2:
        return ChosenStatistic("mean")

    gaps_below = np.cumsum(gaps)[:-1]  # at each edge
    low, high = sorted([int(gaps_below.argmin()), int(gaps_below.argmax())])
    edge = int(np.abs(gaps_below).argmax())
    in_range, on_one_side = abs(gaps_below[high] - gaps_below[low]), abs(gaps_below[edge])
    is_spread = abs(spread_change) > tuning.SPREAD_RANK_MULTIPLE * abs(rank_shift)
    positions = np.arange(len(gaps))
    if (
        in_range
        > (tuning.RANGE_GAP_MULTIPLE_OF_SPREAD if is_spread else tuning.RANGE_GAP_MULTIPLE) * on_one_side
    ):
        inside = (positions > low) & (positions <= high)
        is_middle = usual[: low + 1].sum() < 0.5 and usual[high + 1 :].sum() < 0.5
        if is_middle and is_spread:
            return ChosenStatistic("share_outside", ~inside, (low, high))
        return ChosenStatistic("share_between", inside, (low, high))

    agrees = shift * gaps_below[edge] < 0 and abs(shift) >= tuning.MIN_MEAN_TO_RANK_SHIFT * abs(rank_shift)
    if agrees and abs(shift) >= tuning.SMALLEST_MEAN_SHIFT and not is_spread:
        return ChosenStatistic("mean")
    if gaps_below[edge] < 0:
        return ChosenStatistic("share_above", positions > edge, (edge,))
    return ChosenStatistic("share_below", positions <= edge, (edge,))


def share_of_category(signal: DriftSignal, category: int) -> ChosenStatistic:
    """The last bin holds the rare and the new categories, and has no name."""
    assert isinstance(signal.bins, CategoryBins)
    names = signal.bins.names
    return ChosenStatistic(
        "cohort_share" if signal.sort == SignalKind.MIX else "category_share",
        np.arange(len(names) + 1) == category,
        subject=names[category] if category < len(names) else None,
    )


def changed_category(usual: Floats, gaps: Floats, rows: int) -> int:
    """Returns the category whose change is the least likely to be noise, which a large one has more of."""
    middle = (usual + gaps / 2).clip(0, 1)
    changes = gaps / np.sqrt(middle * (1 - middle) + tuning.CATEGORY_PSEUDOCOUNT / rows)
    return int(np.argmax(np.maximum(changes, -tuning.CATEGORY_LOSS_WEIGHT * changes)))


def _standardised(weights: Floats, usual: Floats, gaps: Floats) -> float:
    deviation = float(np.sqrt(usual @ (weights - usual @ weights) ** 2))
    return float(gaps @ weights) / max(deviation, tuning.RANK_DEVIATION_FLOOR)
