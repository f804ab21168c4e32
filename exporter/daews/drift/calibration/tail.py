"""Turns a statistic into evidence: minus the log of the share of stable windows that reach it."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.record import Storable
from daews.drift.records import TailRecord

_KNOTS = 24
_SPIKE = 4
_FEWEST_IN_TAIL = 12
_MOST_VALUES = 200_000


@dataclass(frozen=True)
class Tail(Storable, record=TailRecord):
    """The reference's own distribution up to its top hundredth, and a fitted tail beyond."""

    points: Floats
    evidence: Floats
    slope: float  # evidence per unit of `statistic ** power`
    power: float
    gross: float  # each unit beyond this adds one of evidence

    def __call__(self, statistic: Floats) -> Floats:
        beyond = np.maximum(statistic, self.points[-1]) ** self.power - self.points[-1] ** self.power
        gross = np.maximum(statistic - max(self.gross, self.points[-1]), 0)
        evidence = np.interp(statistic, self.points, self.evidence) + self.slope * beyond + gross
        return cast(Floats, evidence.astype(np.float32))

    def statistic(self, evidence: float) -> float:
        """The inverse, short of what is gross."""
        beyond = max(evidence - self.evidence[-1], 0) / self.slope
        within = np.interp(evidence, self.evidence, self.points)
        return float((within**self.power + beyond) ** (1 / self.power))


def without_spikes(statistics: Floats, known: Bools) -> Floats:
    """Pulls in values far above both neighbours along the first axis.

    Persistence ignores them, so they must not make the tail heavy for changes that last.
    """
    padded = np.pad(statistics * known, [(1, 1), *[(0, 0)] * (statistics.ndim - 1)])
    highest: Floats = np.maximum(np.maximum(padded[:-2], padded[2:]), 0) + _SPIKE
    return np.minimum(statistics, highest)


def fit_tail(values: Floats, power: float, steepest: float, gross: float) -> Tail:
    """The tail is exponential in `statistic ** power`, so a power below 1 is heavy.

    `steepest` bounds its slope, for a reference that happens to have no large value. Without `gross`,
    a heavy tail from a short reference could put even a huge change within a very long budget.
    """
    values = values[:: max(len(values) // _MOST_VALUES, 1)] if len(values) else np.zeros(1)
    top = float(np.clip(_FEWEST_IN_TAIL / len(values), 0.01, 0.5))
    evidence = np.linspace(0, -np.log(top), _KNOTS)
    points = np.quantile(values, 1 - np.exp(-evidence))
    points[-1] = max(points[-1], 1.0)
    points, firsts = np.unique(points, return_index=True)  # a tied value gets the least of its evidence
    over = values[values > points[-1]] ** power - points[-1] ** power
    slope = min(1 / over.mean(), steepest) if len(over) else steepest
    return Tail(points, evidence[firsts], float(slope), power, gross)
