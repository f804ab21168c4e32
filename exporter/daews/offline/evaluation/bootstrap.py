"""Gives figures 95% intervals by a block bootstrap, which allows any dependence within a block."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, gamma, norm, t

from daews.arrays import Floats, Ints, ratio
from daews.offline.evaluation.tuning import FEWEST_BLOCKS, RESAMPLES

_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval. If the value or the interval is absent, `reason` says why."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0  # the number of events, alerts or windows behind the value
    reason: str | None = None
    draws: Floats | None = field(default=None, compare=False, repr=False)  # the figure, then its resamples

    def as_json(self) -> dict[str, Any]:
        if self.value is None:
            return {"absent": self.reason}
        fields = {"value": self.value, "low": self.low, "high": self.high, "count": self.count}
        return {key: value for key, value in (fields | {"note": self.reason}).items() if value is not None}

    def widened(self, low: float, high: float) -> "Estimate":
        """Returns the estimate with an interval that also covers `low` to `high`."""
        if self.low is None or self.high is None:
            return self
        return replace(self, low=min(self.low, float(low)), high=max(self.high, float(high)))


Figures = dict[str, Estimate | dict[str, Estimate]]


def divided(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divides, and gives NaN where the denominator is zero."""
    return ratio(top, bottom, np.nan)


class Blocks:
    """The bootstrap resamples of a number of blocks.

    The same number always gives the same resamples, so that two methods can be compared in pairs. In each
    method, `blocks` holds the block of each item.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        # The weights are [resample, block]. Their first row is the sample itself.
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
        self.weights = np.vstack([np.ones(size), drawn])

    def totals(self, blocks: ArrayLike, values: ArrayLike = 1.0) -> Floats:
        """Returns the sum of the values in the sample, followed by their sum in each resample."""
        return self.binned(blocks, 0, 1, values)[:, 0]

    def binned(self, blocks: ArrayLike, bins: Ints | int, size: int, values: ArrayLike = 1.0) -> Floats:
        """Returns such totals for each of `size` bins, as [resample, bin]."""
        positions = np.asarray(blocks, np.int64) * size + bins
        sums = np.bincount(positions, np.broadcast_to(values, positions.shape), self.size * size)
        return np.asarray(self.weights @ sums.reshape(self.size, size))

    def estimate(
        self, draws: Floats, blocks: ArrayLike, reason_if_absent: str, *, plain_percentiles: bool = False
    ) -> Estimate:
        """Turns a figure and its resamples into an estimate."""
        value = float(draws[0])
        blocks_used = len(np.unique(blocks))
        count = np.size(blocks)
        if np.isnan(value):
            return Estimate(reason=reason_if_absent)
        if blocks_used < FEWEST_BLOCKS:
            reason = (
                f"no interval: it rests on {blocks_used} independent stretches, and one needs {FEWEST_BLOCKS}"
            )
            return Estimate(value, count=count, reason=reason, draws=draws)
        # Percentiles are too narrow on few blocks; Student's t says by how much. Counts have exact limits.
        tail = (
            _TAIL
            if plain_percentiles
            else norm.cdf(t.ppf(_TAIL, blocks_used - 1) * np.sqrt(blocks_used / (blocks_used - 1)))
        )
        low, high = np.nanquantile(draws[1:], [tail, 1 - tail], method="nearest").tolist()
        return Estimate(value, min(low, value), max(high, value), count, draws=draws)

    def mean(self, blocks: ArrayLike, values: ArrayLike, reason_if_absent: str) -> Estimate:
        return self.estimate(
            divided(self.totals(blocks, values), self.totals(blocks)), blocks, reason_if_absent
        )

    def share(self, blocks: ArrayLike, hits: ArrayLike, reason_if_absent: str) -> Estimate:
        """Estimates a share.

        Its interval is at least as wide as the Clopper-Pearson one, since resampling alone finds no
        uncertainty in 5 hits of 5.
        """
        draws = divided(self.totals(blocks, hits), self.totals(blocks))
        found = self.estimate(draws, blocks, reason_if_absent, plain_percentiles=True)
        successes, size = int(np.sum(hits)), np.size(hits)
        low = beta.ppf(_TAIL, successes, size - successes + 1) if successes else 0
        high = beta.ppf(1 - _TAIL, successes + 1, size - successes) if successes < size else 1
        return found.widened(low, high)

    def rate(
        self, blocks: ArrayLike, exposed: ArrayLike, exposure: ArrayLike, reason_if_absent: str
    ) -> Estimate:
        """Estimates items for each unit of exposure, with an interval at least as wide as a Poisson one."""
        time, count = self.totals(exposed, exposure), np.size(blocks)
        found = self.estimate(
            divided(self.totals(blocks), time), exposed, reason_if_absent, plain_percentiles=True
        )
        if found.value is None:
            return found
        low = gamma.ppf(_TAIL, count) if count else 0
        return replace(found, count=count).widened(low / time[0], gamma.ppf(1 - _TAIL, count + 1) / time[0])

    def median(
        self, blocks: ArrayLike, values: ArrayLike, reason_if_absent: str, ended: ArrayLike = True
    ) -> Estimate:
        """Estimates a median by Kaplan-Meier, in which a value that has not `ended` is censored."""
        if not np.size(values):
            return Estimate(reason=reason_if_absent)
        observed = np.broadcast_to(np.asarray(ended, bool), np.shape(values))
        order = np.lexsort((~observed, np.asarray(values)))
        ordered = np.asarray(values, float)[order]
        weights = self.weights[:, np.asarray(blocks)[order]]
        at_risk = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
        survival = (1 - weights * observed[order] / np.maximum(at_risk, 1)).cumprod(axis=1).round(9)
        lower = (survival <= 0.5).argmax(axis=1)
        upper = np.maximum((survival < 0.5).argmax(axis=1), lower)
        draws = np.where(survival[:, -1] <= 0.5, (ordered[lower] + ordered[upper]) / 2, np.nan)
        found = self.estimate(draws, blocks, reason_if_absent)
        is_open = (np.isnan(draws) & (at_risk[:, 0] > 0)).mean() > _TAIL
        return replace(found, high=None) if is_open else found


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Estimates `first` less `second` in pairs. Both must come from the same streams and events."""
    if first.draws is None or second.draws is None:
        return Estimate(reason=first.reason or second.reason)
    draws = first.draws - second.draws
    if first.low is None or second.low is None:
        return Estimate(float(draws[0]), count=first.count, reason=first.reason or second.reason)
    low, high = np.nanquantile(draws[1:], [_TAIL, 1 - _TAIL]).tolist()
    return Estimate(float(draws[0]), low, high, first.count, draws=draws)
