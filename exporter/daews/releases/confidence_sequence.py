"""A confidence sequence for the difference of two releases' means. It holds however often it is read."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import OTHER, Axes, Component
from daews.releases import tuning
from daews.releases.records import PairedDifferenceRecord
from daews.windows.summaries.summarise import BUCKETS

ALPHA = 0.05  # the intervals are 95% intervals


@dataclass(frozen=True)
class RowQuantities:
    """The quantities that are compared, for each row, in a form that is quick to sum.

    Each entry of `tables` holds every row's bin and a table of [bin, quantity]. A row's quantities are its
    value times the line of each table for its bin.
    """

    values: Floats
    tables: list[tuple[Ints, Floats]]

    def sums(self, keys: Ints, weights: Floats | Bools, size: int, power: int = 1) -> Floats:
        """Sums a power of the rows' quantities with these weights, as [key, quantity], for `size` keys."""
        weights = weights * self.values**power
        return np.hstack(
            [
                np.bincount(keys * len(table) + bins, weights, size * len(table)).reshape(size, -1) @ table
                for bins, table in self.tables
            ]
        )


@dataclass
class PairedDifference(Component, record=PairedDifferenceRecord):
    """The candidate's mean less the incumbent's, for each quantity.

    Releases are compared only within a stratum, which is one combination of cohorts in one window. The strata
    are combined with Mantel-Haenszel weights.
    """

    # The sum of the strata's weights. It is about the number of rows of the smaller release.
    weight: float
    # [quantity]: the weighted sum of the strata's differences.
    gap: Annotated[Floats, Axes(OTHER)]
    # [2, quantity]: the variance of `gap`, from the releases' pooled spread and from each one's own.
    variances: Annotated[Floats, Axes(OTHER)]
    # [3, quantity]: the sums over windows of gap squared, gap times weight, and weight squared.
    scatter: Annotated[Floats, Axes(OTHER)]
    # [bucket, quantity]: the part of `gap` that each bucket of devices contributes.
    by_device: Annotated[Floats, Axes(OTHER)]

    @classmethod
    def empty(cls) -> Self:
        return cls(0.0, np.zeros(1), np.zeros((2, 1)), np.zeros((3, 1)), np.zeros((1, 1), np.float32))

    def add(self, quantities: RowQuantities, of_candidate: Bools, strata: Ints, buckets: Ints | None) -> None:
        """Takes in one window's rows of the two releases. `strata` are numbered from 0."""
        size = int(strata.max(initial=0)) + 1
        sides = (of_candidate, ~of_candidate)
        # Arrays are [side, stratum, quantity], or lack the first axis.
        rows = np.array([np.bincount(strata[side], minlength=size) for side in sides], float)[..., None]
        both = rows.sum(axis=0)
        weights = ratio(rows.prod(axis=0), both)
        weight = float(weights.sum())
        if not weight:
            return
        totals = np.array([quantities.sums(strata, side, size) for side in sides])
        squares = np.array([quantities.sums(strata, side, size, power=2) for side in sides])
        mean = ratio(totals.sum(axis=0), both)
        # With these factors, a sum over a stratum's rows is its weight times its difference of means.
        factors = ratio(np.array([rows[1], -rows[0]]), both)
        gap = (factors * totals).sum(axis=(0, 1))
        spread = np.maximum(squares - 2 * mean * totals + rows * mean**2, 0)
        pooled_variance = ratio(weights * spread, both - 1).sum(axis=(0, 1))
        unpooled_variance = ratio(both * factors**2 * spread, both - 1).sum(axis=(0, 1))

        self.weight += weight
        self.gap = self.gap + gap
        self.variances = self.variances + np.stack([pooled_variance, unpooled_variance])
        self.scatter = self.scatter + np.stack([gap**2, gap * weight, np.full_like(gap, weight**2)])
        if buckets is not None:
            row_factors = np.where(of_candidate, factors[0, strata, 0], factors[1, strata, 0])
            bucket_factors = np.bincount(buckets * size + strata, row_factors, BUCKETS * size)
            expected = bucket_factors.reshape(BUCKETS, size) @ mean
            bucket_gaps = quantities.sums(buckets, row_factors, BUCKETS) - expected
            self.by_device = self.by_device + bucket_gaps.astype(np.float32)

    @property
    def _degrees_of_freedom(self) -> float:
        """The degrees of freedom: the effective number of windows, less one."""
        return self.weight**2 / float(self.scatter[2, 0]) - 1

    @property
    def enough(self) -> bool:
        """Whether there are enough rows and windows for an interval."""
        # Unequal windows count as fewer, so half a window is allowed for.
        return (
            self.weight >= tuning.MIN_COMPARED_ROWS
            and self._degrees_of_freedom >= tuning.MIN_COMPARED_WINDOWS - 1.5
        )

    def interval(self) -> tuple[Floats, Floats]:
        """Returns the estimates and their radii by Robbins's normal mixture. All hold at once, always."""
        weight = self.weight
        estimate = self.gap / weight
        # The variance is the largest of three estimates. The first takes the rows to be independent.
        within = self.variances.max(axis=0)
        # Rows of one user move together, which shows as windows that differ more than their rows explain.
        between = self.scatter[0] - 2 * estimate * self.scatter[1] + estimate**2 * self.scatter[2]
        # A few windows show that only roughly, so it is widened as Student's t is wider than the normal.
        freedom, tail = self._degrees_of_freedom, tuning.VERDICT_SQUARED_SCORE
        between = between * (1 + 1 / freedom) * np.expm1(tail / freedom) * freedom / tail
        # What is peculiar to a few devices never averages out, however long they report.
        of_devices = (self.by_device.astype(float) ** 2).sum(axis=0)
        variance = np.maximum(np.maximum(within, between), of_devices) / weight

        mixed_weight = weight + tuning.MIXTURE_ROWS
        squared_score = np.log(mixed_weight / tuning.MIXTURE_ROWS) + 2 * np.log(len(estimate) / ALPHA)
        return estimate, np.sqrt(variance * mixed_weight * squared_score) / weight
