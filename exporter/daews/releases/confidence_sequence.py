"""The difference between two releases' means on concurrent traffic, valid however often it is looked at."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import (
    OTHER,
    Axes,
    Component,
)
from daews.releases.records import PairedDifferenceRecord
from daews.windows.summaries.summarise import BUCKETS

ALPHA = 0.05
_FEWEST_ROWS, _FEWEST_WINDOWS = 100, 3
_TAIL = 7.0  # about the squared score at which a first verdict falls
_TIGHTEST = 150.0  # the mixture's weight; the interval is near its narrowest from about 1,000 rows on


@dataclass(frozen=True)
class Measured:
    """A row's quantities are its value times the table's line for its bin, for each pair of those."""

    values: Floats
    marks: list[tuple[Ints, Floats]]

    def sums(self, keys: Ints, weights: Floats | Bools, size: int, power: int = 1) -> Floats:
        """[key, quantity]"""
        weights = weights * self.values**power
        return np.hstack(
            [
                np.bincount(keys * len(table) + bins, weights, size * len(table)).reshape(size, -1) @ table
                for bins, table in self.marks
            ]
        )


@dataclass
class PairedDifference(Component, record=PairedDifferenceRecord):
    """Mantel-Haenszel: releases are compared only within a window and a combination of cohorts."""

    weight: float  # about the rows of the smaller release
    gap: Annotated[Floats, Axes(OTHER)]  # [quantity], weighted
    variances: Annotated[Floats, Axes(OTHER)]  # [pooled or by release, quantity]
    scatter: Annotated[
        Floats, Axes(OTHER)
    ]  # [gap squared, gap times weight or weight squared, quantity], summed over windows
    by_device: Annotated[Floats, Axes(OTHER)]  # [bucket, quantity]: the parts of the gap

    @classmethod
    def empty(cls) -> Self:
        return cls(0.0, np.zeros(1), np.zeros((2, 1)), np.zeros((3, 1)), np.zeros((1, 1), np.float32))

    def add(self, measured: Measured, of_candidate: Bools, strata: Ints, buckets: Ints | None) -> None:
        """One window's rows of the two releases. `strata` are numbered from 0."""
        size, sides = int(strata.max(initial=0)) + 1, (of_candidate, ~of_candidate)
        rows = np.array([np.bincount(strata[side], minlength=size) for side in sides], float)[..., None]
        both = rows.sum(axis=0)
        weights = ratio(rows.prod(axis=0), both)
        if not (weight := float(weights.sum())):
            return
        totals, squares = (
            np.array([measured.sums(strata, side, size, at) for side in sides]) for at in (1, 2)
        )
        mean, pulls = ratio(totals.sum(axis=0), both), ratio(np.array([rows[1], -rows[0]]), both)
        gap = (pulls * totals).sum(axis=(0, 1))
        spread = np.maximum(squares - 2 * mean * totals + rows * mean**2, 0)
        variances = [ratio(each * spread, both - 1).sum(axis=(0, 1)) for each in (weights, both * pulls**2)]
        self.weight, self.gap = self.weight + weight, self.gap + gap
        self.variances = self.variances + variances
        self.scatter = self.scatter + np.stack([gap**2, gap * weight, np.full_like(gap, weight**2)])
        if buckets is not None:
            pull = np.where(of_candidate, pulls[0, strata, 0], pulls[1, strata, 0])
            centres = np.bincount(buckets * size + strata, pull, BUCKETS * size).reshape(BUCKETS, size) @ mean
            self.by_device = self.by_device + (measured.sums(buckets, pull, BUCKETS) - centres).astype(
                np.float32
            )

    @property
    def _freedom(self) -> float:
        return self.weight**2 / float(self.scatter[2, 0]) - 1

    @property
    def enough(self) -> bool:
        return self.weight >= _FEWEST_ROWS and self._freedom >= _FEWEST_WINDOWS - 1.5

    def interval(self) -> tuple[Floats, Floats]:
        """The estimates and their radius, by Robbins's normal mixture; all hold together, at all times."""
        estimate, weight = self.gap / self.weight, self.weight
        # Rows of one user move together, which shows as windows that differ more than rows explain.
        between = self.scatter[0] - 2 * estimate * self.scatter[1] + estimate**2 * self.scatter[2]
        # Few windows show that only roughly, so it is widened as Student's t is wider than the normal.
        freedom = self._freedom
        between = between * (1 + 1 / freedom) * np.expm1(_TAIL / freedom) * freedom / _TAIL
        # What is peculiar to a few devices never averages out, however long they report.
        lasting = (self.by_device.astype(float) ** 2).sum(axis=0)
        variance = np.maximum(np.maximum(self.variances.max(axis=0), between), lasting) / weight
        spent = np.log((weight + _TIGHTEST) / _TIGHTEST) + 2 * np.log(len(estimate) / ALPHA)
        return estimate, np.sqrt(variance * (weight + _TIGHTEST) * spent) / weight
