"""Turns a statistic into evidence, which is minus the logarithm of its empirical p-value."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.detectors.interface import TailShape
from daews.drift.records import TailRecord


@dataclass(frozen=True)
class Tail(Storable, record=TailRecord):
    """A null distribution: empirical up to a high quantile, and a fitted exponential tail beyond it."""

    points: Floats  # quantiles of the statistic; the fitted tail begins at the last
    evidence: Floats  # the evidence at each of them
    slope: float  # the evidence for each unit of `statistic ** power` in the fitted tail
    power: float
    gross: float  # each unit of the statistic beyond this adds one more of evidence

    def __call__(self, statistic: Floats) -> Floats:
        """Returns the evidence of each value."""
        threshold = self.points[-1]
        exceedance = np.maximum(statistic, threshold) ** self.power - threshold**self.power
        gross_excess = np.maximum(statistic - max(self.gross, threshold), 0)
        evidence = np.interp(statistic, self.points, self.evidence) + self.slope * exceedance + gross_excess
        return cast(Floats, evidence.astype(np.float32))

    def statistic(self, evidence: float) -> float:
        """Returns the statistic that gives this evidence, without the term for gross values."""
        exceedance = max(evidence - self.evidence[-1], 0) / self.slope
        empirical = np.interp(evidence, self.evidence, self.points)
        return float((empirical**self.power + exceedance) ** (1 / self.power))


def without_spikes(statistics: Floats, known: Bools) -> Floats:
    """Clips the values that are far above both their neighbours along the first axis.

    Persistence ignores such spikes, so they must not make the tail heavy for changes that last.
    """
    padded = np.pad(statistics * known, [(1, 1), *[(0, 0)] * (statistics.ndim - 1)])
    higher_neighbour = np.maximum(padded[:-2], padded[2:])
    limit: Floats = np.maximum(higher_neighbour, 0) + tuning.SPIKE_HEIGHT
    return np.minimum(statistics, limit)


def fit_tail(values: Floats, shape: TailShape) -> Tail:
    """Fits the null distribution to a statistic's values on stable windows, by peaks over a threshold."""
    values = values if len(values) else np.zeros(1)
    tail_share = float(
        np.clip(tuning.MIN_TAIL_VALUES / len(values), tuning.MIN_TAIL_SHARE, tuning.MAX_TAIL_SHARE)
    )
    evidence = np.linspace(0, -np.log(tail_share), tuning.TAIL_KNOTS)
    points = np.quantile(values, 1 - np.exp(-evidence))
    points[-1] = max(points[-1], 1.0)  # the threshold is raised to a power, so it must be positive
    points, first_of_tie = np.unique(points, return_index=True)  # a tied value gets its lowest evidence

    threshold = points[-1]
    exceedances = values[values > threshold] ** shape.power - threshold**shape.power
    slope = min(1 / exceedances.mean(), shape.steepest) if len(exceedances) else shape.steepest
    return Tail(points, evidence[first_of_tie], float(slope), shape.power, shape.gross)
