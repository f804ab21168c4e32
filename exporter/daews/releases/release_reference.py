"""One release's own reference for one column, cohort by cohort."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.checkpoint.component import (
    COHORT,
    COLUMN_CONTRAST,
    Axes,
    Component,
)
from daews.drift.calibration.scale import Scale as Variation
from daews.releases.records import ReleaseReferenceRecord
from daews.releases.scale import ReleaseBins

_ENOUGH = 0.75  # of the learning period, at the share of the traffic that the release has now
_FEWEST_ROWS = 200
_SETTLING = 4  # windows, before which the reference is too rough to show how much the next one differs
_MEMORY = 0.6
_ERROR = 1.0  # standard errors of the learned reference that are allowed for


@dataclass(frozen=True)
class ReferenceVariation:
    """How the reference's windows varied in one column."""

    weights: Floats  # [cohort, bin, contrast]
    variation: Variation

    def measure(self, cells: Ints, residual: Floats, rows: Floats) -> Floats:
        effects = np.einsum("cb,cbk->ck", residual, self.weights[cells])
        return self.variation[cells].standardise(effects, rows[:, None])


@dataclass
class ReleaseReference(Component, record=ReleaseReferenceRecord):
    """The first axis is the cohort. Position 0 holds the rows that are in no cohort of the first split."""

    seen: Annotated[Floats, Axes(COHORT)]  # [cohort, fine bin]
    expected: Annotated[
        Floats, Axes(COHORT)
    ]  # [cohort, bin]: of the same rows by the anchor, at their time of day
    windows: Annotated[Floats, Axes(COHORT)]
    weight: Annotated[Floats, Axes(COHORT)]  # the sum of the release's shares of those windows
    trend: Annotated[
        Floats, Axes(COHORT, COLUMN_CONTRAST)
    ]  # [cohort, contrast]: recent differences from what had been learned before
    squares: Annotated[Floats, Axes(COHORT, COLUMN_CONTRAST)]
    measured: Annotated[Floats, Axes(COHORT)]

    @classmethod
    def empty(cls, scale: ReleaseBins) -> Self:
        def empty(*shape: int) -> Floats:
            return np.zeros((0, *shape), np.float32)

        return cls(empty(scale.size), empty(scale.width), empty(), empty(), empty(0), empty(0), empty())

    def ready(self, share: Floats, period: int) -> Bools:
        """A few of a cohort's rows are too rough a reference for all of them."""
        lasted = (self.windows >= period) & (self.weight >= _ENOUGH * period * share)
        return np.asarray(lasted & (self.seen.sum(axis=-1) >= _FEWEST_ROWS))

    def learn(
        self,
        cells: Ints,
        counts: Floats,
        usual: Floats,
        share: Floats,
        scale: ReleaseBins,
        yardstick: ReferenceVariation,
    ) -> None:
        """From one window's histograms of these cohorts, and the anchor's shares for it."""
        rows = counts.sum(axis=-1)
        settled = (self.windows[cells] >= _SETTLING)[:, None]
        residual = shares(scale.carry(counts, self.seen[cells], self.expected[cells])) - usual
        surprise = yardstick.measure(cells, residual, rows) * settled
        self.trend[cells] += (1 - _MEMORY) * (surprise - self.trend[cells])
        self.squares[cells] += self.trend[cells] ** 2
        self.measured[cells] += settled[:, 0]
        self.seen[cells] += counts
        self.expected[cells] += usual * rows[:, None]
        self.windows[cells] += 1
        self.weight[cells] += share

    def translate(self, cells: Ints, counts: Floats, usual: Floats, scale: ReleaseBins) -> Floats:
        """The histograms as the reference's release would have given them.

        A difference is shrunk for the error of this reference, and as far as the release varied more than
        the calibration expects, as with a daily cycle of its own.
        """
        rows = counts.sum(axis=-1, keepdims=True)
        noisier = (
            ratio(self.squares[cells].max(axis=-1), self.measured[cells]) * (1 + _MEMORY) / (1 - _MEMORY)
        )
        doubt = (np.sqrt(np.maximum(noisier, 1)) * (1 + _ERROR / np.sqrt(self.windows[cells])))[:, None]
        carried = scale.carry(counts, self.seen[cells], self.expected[cells])
        return np.asarray(usual * rows + (carried - usual * rows) / doubt)
