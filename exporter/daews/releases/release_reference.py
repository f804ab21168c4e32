"""One release's own reference for one column, cohort by cohort."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.checkpoint.component import COHORT, COLUMN_CONTRAST, Axes, Component
from daews.drift.calibration.scale import Scale
from daews.releases import tuning
from daews.releases.records import ReleaseReferenceRecord
from daews.releases.scale import ReleaseBins


@dataclass(frozen=True)
class ReferenceVariation:
    """How the reference's windows varied in one column."""

    weights: Floats  # [cohort, bin, contrast]
    scale: Scale

    def standardise(self, cohorts: Ints, residual: Floats, rows: Floats) -> Floats:
        """Turns differences of shares, [cohort, bin], into standardised contrasts."""
        effects = np.einsum("cb,cbk->ck", residual, self.weights[cohorts])
        return self.scale[cohorts].standardise(effects, rows[:, None])


@dataclass
class ReleaseReference(Component, record=ReleaseReferenceRecord):
    """What one release usually predicts in one column.

    The first axis is the cohort. Position 0 holds the rows that are in no cohort of the first split.
    """

    # [cohort, fine bin]: the histogram of the rows that were learned from.
    seen: Annotated[Floats, Axes(COHORT)]
    # [cohort, bin]: what the anchor expects of the same rows, at their time of day.
    expected: Annotated[Floats, Axes(COHORT)]
    # The number of windows that were learned from.
    windows: Annotated[Floats, Axes(COHORT)]
    # The sum of the release's shares of the traffic in those windows.
    weight: Annotated[Floats, Axes(COHORT)]
    # [cohort, contrast]: a moving average of how each window differed from those learned before it.
    trend: Annotated[Floats, Axes(COHORT, COLUMN_CONTRAST)]
    # [cohort, contrast]: the sum of the squares of `trend`.
    squares: Annotated[Floats, Axes(COHORT, COLUMN_CONTRAST)]
    # The number of windows in that sum.
    measured: Annotated[Floats, Axes(COHORT)]

    @classmethod
    def empty(cls, scale: ReleaseBins) -> Self:
        def empty(*shape: int) -> Floats:
            return np.zeros((0, *shape), np.float32)

        return cls(empty(scale.size), empty(scale.width), empty(), empty(), empty(0), empty(0), empty())

    def ready(self, share: Floats, period: int) -> Bools:
        """Marks the cohorts that have learned enough to be scored at this `share` of the traffic."""
        lasted = (self.windows >= period) & (self.weight >= tuning.MIN_LEARNED_SHARE * period * share)
        return np.asarray(lasted & (self.seen.sum(axis=-1) >= tuning.MIN_REFERENCE_ROWS))

    def learn(
        self,
        cohorts: Ints,
        counts: Floats,
        usual: Floats,
        share: Floats,
        scale: ReleaseBins,
        variation: ReferenceVariation,
    ) -> None:
        """Takes in one window's histograms of these cohorts. `usual` holds the anchor's shares for it."""
        rows = counts.sum(axis=-1)
        settled = (self.windows[cohorts] >= tuning.SETTLING_WINDOWS)[:, None]
        residual = shares(scale.map_counts(counts, self.seen[cohorts], self.expected[cohorts])) - usual
        difference = variation.standardise(cohorts, residual, rows) * settled
        self.trend[cohorts] += (1 - tuning.TREND_MEMORY) * (difference - self.trend[cohorts])
        self.squares[cohorts] += self.trend[cohorts] ** 2
        self.measured[cohorts] += settled[:, 0]
        self.seen[cohorts] += counts
        self.expected[cohorts] += usual * rows[:, None]
        self.windows[cohorts] += 1
        self.weight[cohorts] += share

    def translate(self, cohorts: Ints, counts: Floats, usual: Floats, scale: ReleaseBins) -> Floats:
        """Returns the histograms as the native release would have given them.

        The difference from the anchor is shrunk to allow for the error of this reference. It is shrunk
        further if the release varied more than the calibration expects, as with a daily cycle of its own.
        """
        rows = counts.sum(axis=-1, keepdims=True)
        mean_square = ratio(self.squares[cohorts].max(axis=-1), self.measured[cohorts])
        # This is 1 if the release's windows vary just as the calibration expects.
        variance_ratio = mean_square * (1 + tuning.TREND_MEMORY) / (1 - tuning.TREND_MEMORY)
        allowance = 1 + tuning.REFERENCE_STANDARD_ERRORS / np.sqrt(self.windows[cohorts])
        shrinkage = (np.sqrt(np.maximum(variance_ratio, 1)) * allowance)[:, None]
        mapped = scale.map_counts(counts, self.seen[cohorts], self.expected[cohorts])
        return np.asarray(usual * rows + (mapped - usual * rows) / shrinkage)
