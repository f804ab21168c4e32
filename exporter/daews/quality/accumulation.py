"""Adds up the failures of windows that are too thin or too noisy to show a fault alone."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats, ratio
from daews.checkpoint.component import CHECK, COHORT, Axes, Component
from daews.quality import tuning
from daews.quality.checks import Checklist, FailureCounts
from daews.quality.limits import CheckResults
from daews.quality.records import FailureCusumRecord


@dataclass
class FailureCusum(Component, record=FailureCusumRecord):
    """A CUSUM of each check's failures, so that the same rows show a fault in windows of any length."""

    sums: Annotated[Floats, Axes(COHORT, CHECK)]  # of the failures beyond the usual share and the allowance

    @classmethod
    def empty(cls, checklist: Checklist) -> Self:
        return cls(np.zeros((0, len(checklist.checks)), np.float32))

    def advance(
        self, results: CheckResults, counts: FailureCounts, margin: Floats, checklist: Checklist
    ) -> CheckResults:
        """Returns the results with each limit lowered by what the windows before have shown."""
        self.resize(counts.total.shape[1])
        total = counts.total * checklist.accumulating
        allowance = np.maximum(margin, tuning.MIN_CUSUM_ALLOWANCE)
        tolerated = results.usual + allowance
        stray_failures = (checklist.fewest - 0.5) * np.maximum(1 - tolerated, 0)
        variance = results.usual * (1 - results.usual)
        threshold = tuning.CUSUM_EVIDENCE * variance / (2 * allowance) + stray_failures
        increments = (results.share - tolerated) * total

        sums = np.empty((len(total) + 1, *self.sums.shape), np.float32)
        sums[0] = self.sums
        for window, increment in enumerate(increments):
            sums[window + 1] = np.clip(sums[window] + increment, 0, threshold[window])
        self.sums = sums[-1].copy()

        limit = tolerated + ratio(np.maximum(threshold - sums[:-1], 0), total, np.inf)
        # A thin window passes only once the failures before it have been outweighed.
        decided = (total > 0) & ((results.share > limit) | (sums[1:] == 0))
        return replace(results, limit=np.minimum(results.limit, limit), judged=results.judged | decided)
