"""Figures with 95% intervals, from resampling whole blocks, within which anything may be dependent."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, gamma, norm, t

from daews.arrays import Floats, Ints, ratio

FEWEST_BLOCKS = 5
_RESAMPLES = 1000
_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """Without a value, `reason` says why; with a value but no interval, likewise."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0  # of the events, alerts or windows behind it
    reason: str | None = None
    draws: Floats | None = field(default=None, compare=False, repr=False)  # the figure, then its resamples

    def as_json(self) -> dict[str, Any]:
        if self.value is None:
            return {"absent": self.reason}
        told = {"value": self.value, "low": self.low, "high": self.high, "count": self.count}
        return {key: each for key, each in (told | {"note": self.reason}).items() if each is not None}

    def widened(self, low: float, high: float) -> "Estimate":
        if self.low is None or self.high is None:
            return self
        return replace(self, low=min(self.low, float(low)), high=max(self.high, float(high)))


Figures = dict[str, Estimate | dict[str, Estimate]]


def divided(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """NaN where there is nothing to divide by."""
    return ratio(top, bottom, np.nan)


class Blocks:
    """The same number of blocks always gives the same resamples, so that two methods can be paired."""

    def __init__(self, size: int) -> None:
        self.size = size
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
        self.weights = np.vstack([np.ones(size), drawn])

    def totals(self, blocks: ArrayLike, values: ArrayLike = 1.0) -> Floats:
        """The sum of the values, and then that in each resample."""
        return self.binned(blocks, 0, 1, values)[:, 0]

    def binned(self, blocks: ArrayLike, bins: Ints | int, size: int, values: ArrayLike = 1.0) -> Floats:
        """Likewise for each of `size` bins."""
        at = np.asarray(blocks, np.int64) * size + bins
        sums = np.bincount(at, np.broadcast_to(values, at.shape), self.size * size)
        return np.asarray(self.weights @ sums.reshape(self.size, size))

    def estimate(self, draws: Floats, blocks: ArrayLike, otherwise: str, *, bare: bool = False) -> Estimate:
        """`blocks` are those of the items behind the figure; `otherwise` is why there may be none."""
        value, used, count = float(draws[0]), len(np.unique(blocks)), np.size(blocks)
        if np.isnan(value):
            return Estimate(reason=otherwise)
        if used < FEWEST_BLOCKS:
            reason = f"no interval: it rests on {used} independent stretches, and one needs {FEWEST_BLOCKS}"
            return Estimate(value, count=count, reason=reason, draws=draws)
        # Percentiles are too narrow on few blocks; Student's t says by how much. Counts have exact limits.
        tail = _TAIL if bare else norm.cdf(t.ppf(_TAIL, used - 1) * np.sqrt(used / (used - 1)))
        low, high = np.nanquantile(draws[1:], [tail, 1 - tail], method="nearest").tolist()
        return Estimate(value, min(low, value), max(high, value), count, draws=draws)

    def mean(self, blocks: ArrayLike, values: ArrayLike, otherwise: str) -> Estimate:
        return self.estimate(divided(self.totals(blocks, values), self.totals(blocks)), blocks, otherwise)

    def share(self, blocks: ArrayLike, hits: ArrayLike, otherwise: str) -> Estimate:
        """At least as wide as for independent items, since resampling sees no doubt in 5 of 5."""
        draws, hit, size = (
            divided(self.totals(blocks, hits), self.totals(blocks)),
            int(np.sum(hits)),
            np.size(hits),
        )
        found = self.estimate(draws, blocks, otherwise, bare=True)
        low = beta.ppf(_TAIL, hit, size - hit + 1) if hit else 0
        return found.widened(low, beta.ppf(1 - _TAIL, hit + 1, size - hit) if hit < size else 1)

    def rate(self, blocks: ArrayLike, exposed: ArrayLike, exposure: ArrayLike, otherwise: str) -> Estimate:
        """Items for each unit of exposure, at least as wide as for a Poisson process."""
        time, count = self.totals(exposed, exposure), np.size(blocks)
        found = self.estimate(divided(self.totals(blocks), time), exposed, otherwise, bare=True)
        if found.value is None:
            return found
        low = gamma.ppf(_TAIL, count) if count else 0
        return replace(found, count=count).widened(low / time[0], gamma.ppf(1 - _TAIL, count + 1) / time[0])

    def median(
        self, blocks: ArrayLike, values: ArrayLike, otherwise: str, ended: ArrayLike = True
    ) -> Estimate:
        """A value that has not `ended` is only a lower bound, and counts as Kaplan and Meier count it."""
        if not np.size(values):
            return Estimate(reason=otherwise)
        whole = np.broadcast_to(np.asarray(ended, bool), np.shape(values))
        order = np.lexsort((~whole, np.asarray(values)))
        ordered, weights = np.asarray(values, float)[order], self.weights[:, np.asarray(blocks)[order]]
        at_risk = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
        left = (1 - weights * whole[order] / np.maximum(at_risk, 1)).cumprod(axis=1).round(9)
        lower = (left <= 0.5).argmax(axis=1)
        upper = np.maximum((left < 0.5).argmax(axis=1), lower)
        draws = np.where(left[:, -1] <= 0.5, (ordered[lower] + ordered[upper]) / 2, np.nan)
        found = self.estimate(draws, blocks, otherwise)
        is_open = (np.isnan(draws) & (at_risk[:, 0] > 0)).mean() > _TAIL
        return replace(found, high=None) if is_open else found


def difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` less `second`, paired: both must come from the same streams and events."""
    if first.draws is None or second.draws is None:
        return Estimate(reason=first.reason or second.reason)
    draws = first.draws - second.draws
    if first.low is None or second.low is None:
        return Estimate(float(draws[0]), count=first.count, reason=first.reason or second.reason)
    low, high = np.nanquantile(draws[1:], [_TAIL, 1 - _TAIL]).tolist()
    return Estimate(float(draws[0]), low, high, first.count, draws=draws)
