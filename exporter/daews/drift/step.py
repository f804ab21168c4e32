"""What the drift stage gives for one step, which is a run of closed windows."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.drift.comparison import Comparison
from daews.drift.detectors.registry import DetectorSet
from daews.drift.multivariate import FeatureMeans


class Unscored(IntEnum):
    """Why a cell has no score. The numbers are stored, and the names are exported as the label `reason`."""

    SCORED = 0
    NO_ROWS = 1
    THIN = 2
    NEW_RELEASE = 3
    FAULT = 4
    NO_VALUES = 5
    THIN_REFERENCE = 6
    EMPTY_REFERENCE = 7
    NO_REFERENCE = 8


@dataclass(frozen=True)
class ReferenceScores:
    """What the detectors found against one reference. Arrays are [window, cohort, ...]."""

    comparison: Comparison
    distances: Floats  # [..., signal, distance], before standardisation
    evidence: Floats  # [..., signal, detector]
    scores: Floats  # [..., contrast]: the standardised contrasts
    trend: Floats  # [..., contrast]: their exponentially weighted mean
    leader: Ints  # [..., signal]: the strongest contrast
    effect: Floats  # [..., signal]: that contrast's trend, in standard deviations of single rows
    sequential_statistics: Floats  # [..., signal, sequential detector]

    @property
    def leading_trend(self) -> Floats:
        """The trend of each signal's strongest contrast."""
        return np.take_along_axis(self.trend, self.leader, -1)


@dataclass(frozen=True)
class DriftStep:
    """Arrays are [window, cohort, signal] unless their comment says otherwise."""

    detectors: DetectorSet
    by_reference: list[ReferenceScores]  # against the anchor and, if there are any, the peers
    totals: Floats  # the sum of the scored values
    reasons: Ints  # values of Unscored
    deviations: Floats  # [..., anchor, local or peers]: the KS distance from each reference
    evidence: Floats  # [..., detector]: the highest against any reference
    fused: Floats  # the detectors' joint evidence
    scores: Floats  # that evidence on the scale of the budget, from 0 to 1
    smoothed: Floats  # the scores' exponentially weighted mean
    reference: Ints  # the reference against which the cell is reported
    trend: Floats  # of the strongest contrast against that reference; signed
    effect: Floats  # signed, in standard deviations of single rows
    size: Floats  # unsigned, and also covers changes of shape; 0 where the cell may not pass level 1
    agreement: Floats  # the weighted share of the detectors that vote for drift
    agreed: Bools  # enough of them do for level 2
    uncertainty: Floats  # from 0 to 1: the trend's standard error in relation to its size
    feature_means: list[FeatureMeans]  # of each multivariate signal
    dependence_gaps: Floats  # [window, cohort, pair]: the recent squared gap of each pair's correlation

    @property
    def scored(self) -> Bools:
        return np.equal(self.reasons, Unscored.SCORED)
