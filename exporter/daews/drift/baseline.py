"""What the drift stage learns from a reference."""

from dataclasses import dataclass

from daews.arrays import Floats
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.calibration.budget import FalseAlertCurve, score_at
from daews.drift.calibration.standardiser import Standardiser
from daews.drift.calibration.tail import Tail
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.registry import DetectorSet, detector_set
from daews.drift.fusion import FusionWeights
from daews.drift.mean_shift_limits import MeanShiftLimits
from daews.drift.multivariate import ReferenceMeans
from daews.drift.records import DriftBaselineRecord
from daews.drift.references.anchor import Anchor
from daews.drift.references.peers import ClosestPeers
from daews.drift.slow_trend import SlowTrendLimits
from daews.levels.persistence import Thresholds

# Positions in every list that has one entry for each reference.
ANCHOR, PEERS = range(2)


@dataclass(frozen=True)
class DriftBaseline(Storable, record=DriftBaselineRecord):
    anchor: Anchor
    probes: tuple[ReferenceMeans, ...]  # the reference's feature means, for each discrepancy signal
    design: ContrastDesign
    following: Floats  # [cohort, signal]: the regression slope of a cohort's residuals on those of its peers
    closest_peers: ClosestPeers
    mean_bias: Floats  # [cohort, signal]: the true mean less the mean that the bins imply
    standardisers: tuple[Standardiser, ...]  # for the anchor and, if there are any, the peers
    detector_names: tuple[str, ...]
    tails: tuple[Tail, ...]  # the null distribution of each detector's statistic
    fusion_weights: FusionWeights
    false_alert_curve: FalseAlertCurve
    caps: tuple[float, ...]  # the highest value that each sequential detector's statistic may take
    widened: tuple[float, ...] = ()  # [signal]: the factors by which a recalibration has widened the scales
    mean_shift: MeanShiftLimits | None = None  # only if the reference is brief or its calibration provisional
    slow_trend: SlowTrendLimits | None = None  # only with a yearly cycle

    @property
    def detectors(self) -> DetectorSet:
        return detector_set(self.detector_names)


def drift_thresholds(model: Model, drift: DriftBaseline | None = None) -> Thresholds:
    """Returns the scores that raise and end levels 1 and 2. Only the latter depends on the baseline."""
    raising = score_at(tuning.WEAK_RATE), score_at(tuning.EMERGING_RATE)
    off = drift.false_alert_curve.off if drift else score_at(tuning.OFF_RATE)
    persistence = model.persistence
    return Thresholds(persistence.q, persistence.k, persistence.stabilisation, raising, raising, off)
