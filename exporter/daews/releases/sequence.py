"""The difference between two releases' means on concurrent traffic, valid however often it is looked at."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Floats, ratio

ALPHA = 0.05
FEWEST_ROWS = 100
_TIGHTEST = 150.0  # the mixture's weight; the interval is near its narrowest from about 1,000 rows on


@dataclass(frozen=True)
class Sums:
    """Of one release in one window, by stratum."""

    rows: Floats  # [stratum, 1]
    totals: Floats  # [stratum, quantity]
    squares: Floats


@dataclass
class Difference:
    """Mantel-Haenszel: releases are compared only within a window and a combination of cohorts."""

    weight: float  # about the rows of the smaller release
    windows: int
    gap: Floats  # [quantity], weighted
    variances: Floats  # [pooled or by release, quantity]
    scatter: Floats  # [gap squared, gap times weight or weight squared, quantity], summed over windows

    @classmethod
    def none(cls) -> Self:
        return cls(0.0, 0, np.zeros(1), np.zeros((2, 1)), np.zeros((3, 1)))

    def add(self, candidate: Sums, incumbent: Sums) -> None:
        rows = candidate.rows + incumbent.rows
        weights, mean = (
            ratio(candidate.rows * incumbent.rows, rows),
            ratio(candidate.totals + incumbent.totals, rows),
        )
        if not (weight := float(weights.sum())):
            return
        gap = ratio(incumbent.rows * candidate.totals - candidate.rows * incumbent.totals, rows).sum(axis=0)
        own, other = (
            np.maximum(each.squares - 2 * mean * each.totals + each.rows * mean**2, 0)
            for each in (candidate, incumbent)
        )
        pooled = ratio(weights * (own + other), rows - 1)
        apart = ratio(incumbent.rows**2 * own + candidate.rows**2 * other, rows * (rows - 1))
        self.weight, self.windows, self.gap = self.weight + weight, self.windows + 1, self.gap + gap
        self.variances = self.variances + np.stack([pooled, apart]).sum(axis=1)
        self.scatter = self.scatter + np.stack([gap**2, gap * weight, np.full_like(gap, weight**2)])

    def interval(self) -> tuple[Floats, Floats]:
        """The estimates and their radius, by Robbins's normal mixture; all hold together, at all times."""
        estimate, weight = self.gap / self.weight, self.weight
        between = self.scatter[0] - 2 * estimate * self.scatter[1] + estimate**2 * self.scatter[2]
        # Rows of one user or device move together, which shows as windows that differ more than rows explain.
        between = ratio(between, 1 - self.scatter[2] / weight**2 - 1e-9) * (self.windows > 2)
        variance = np.maximum(self.variances.max(axis=0), between) / weight
        spent = np.log((weight + _TIGHTEST) / _TIGHTEST) + 2 * np.log(len(estimate) / ALPHA)
        return estimate, np.sqrt(variance * (weight + _TIGHTEST) * spent) / weight
