"""Puts a difference into words, and into a histogram that can be drawn."""

from itertools import pairwise

import numpy as np

from daews.arrays import Floats, shares
from daews.comparison.differences import ColumnDifference
from daews.drift.signals import SignalKind
from daews.episodes.episode import Histogram
from daews.episodes.wording import number
from daews.windows.summaries.bins import CategoryBins, NumericBins

_OTHER = "(other)"
# A shift or a change of spread describes a difference if it gives this share of its effect.
_LEADING_SHARE = 0.5


def describe(difference: ColumnDifference) -> str:
    """Returns what changed, or an empty text if nothing did."""
    signal, fault = difference.signal, difference.fault
    if fault:
        return f"{fault.shares[1]:.0%} {fault.check.wording}, against {fault.shares[0]:.0%} in the reference"
    if difference.state == "unjudged":
        past, now = difference.counts.sum(axis=1)
        return f"too few values to judge: {past:,.0f} in the reference, and {now:,.0f} now"
    if difference.state == "fine":
        return ""
    if signal.sort == SignalKind.RECONSTRUCTION:
        return "each column is as before, but they no longer fit each other as they did"
    if difference.sensitive:
        return "it differs from the reference"
    if signal.layer == "latent":
        return "its mix of words has changed" if difference.is_text else "the embeddings have moved"
    if isinstance(signal.bins, NumericBins):
        return _describe_numbers(difference, signal.bins)
    return _describe_categories(shares(difference.counts), signal.bins)


def _describe_numbers(difference: ColumnDifference, bins: NumericBins) -> str:
    weights = shares(difference.counts)
    centres = weights @ bins.centres
    past_spread, spread = np.sqrt((weights * (bins.centres - centres[:, None]) ** 2).sum(axis=1))
    past_mean, mean = difference.means
    shift = (mean - past_mean) / past_spread if past_spread else np.inf
    means = f"mean {number(mean)}, against {number(past_mean)}"
    spread_change = np.sqrt(2) * abs(np.log(spread / past_spread)) if spread and past_spread else 0
    if np.ptp(np.flatnonzero(weights[1])) == 0 < np.ptp(np.flatnonzero(weights[0])) and abs(shift) < 2:
        return f"nearly all values are alike: {means}"
    if abs(shift) >= _LEADING_SHARE * max(spread_change, difference.effect):
        size = f" by {number(abs(shift))} standard deviations" if past_spread else ""
        return f"{'up' if mean > past_mean else 'down'}{size}: {means}"
    if spread_change >= _LEADING_SHARE * difference.effect:
        return f"{'more' if spread > past_spread else 'less'} spread out: {means}"
    return f"its shape has changed: {means}"


def _describe_categories(weights: Floats, bins: CategoryBins) -> str:
    past, now = weights
    # Of two categories that trade rows, the one that grew is named.
    leader = int(np.argmax((now - past) ** 2 / (now + past + 1e-9) * np.where(now > past, 1.5, 1)))
    name = repr(bins.names[leader]) if leader < len(bins.names) else "the rarest values"
    return f"{now[leader]:.1%} of the rows have {name}, against {past[leader]:.1%}"


def histogram_of(difference: ColumnDifference) -> Histogram | None:
    bins, (past, now) = difference.signal.bins, shares(difference.counts).tolist()
    if difference.sensitive or len(bins.shares) < 2 or not difference.counts.any():
        return None
    if isinstance(bins, CategoryBins):
        return Histogram(kind="categorical", labels=[*bins.names, _OTHER], reference=past, live=now)
    edges = [min(bins.span[0], bins.centres[0]), *bins.edges, max(bins.span[1], bins.centres[-1])]
    labels = [f"{number(low)} to {number(high)}" for low, high in pairwise(edges)]
    labels[0], labels[-1] = f"up to {number(edges[1])}", f"above {number(edges[-2])}"
    return Histogram(kind="numeric", labels=labels, edges=edges, reference=past, live=now)
