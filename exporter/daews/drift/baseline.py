"""What the drift stage learns from a reference."""

from dataclasses import dataclass

from daews.arrays import Floats
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.drift.anchor import Anchor
from daews.drift.calibration.budget import EMERGING_RATE, OFF_RATE, WEAK_RATE, FalseAlertCurve, score_at
from daews.drift.calibration.standardiser import Standardiser
from daews.drift.calibration.tail import Tail
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.registry import DetectorSet, detector_set
from daews.drift.fusion import FusionWeights
from daews.drift.multivariate import ReferenceMeans
from daews.drift.records import DriftBaselineRecord
from daews.levels.persistence import Thresholds

ANCHOR, PEERS = range(2)


@dataclass(frozen=True)
class DriftBaseline(Storable, record=DriftBaselineRecord):
    anchor: Anchor
    probes: tuple[ReferenceMeans, ...]
    design: ContrastDesign
    following: Floats  # [cohort, signal]
    mean_bias: Floats  # [cohort, signal]: the true mean less the one that the bins imply
    standardisers: tuple[Standardiser, ...]  # for the anchor and, if there are any, the peers
    detector_names: tuple[str, ...]
    tails: tuple[Tail, ...]  # of each detector
    fusion_weights: FusionWeights
    false_alert_curve: FalseAlertCurve
    caps: tuple[float, ...]  # of each sequential detector's statistic
    widened: tuple[float, ...] = ()  # [signal]: the factors that a recalibration has put on the scales

    @property
    def detectors(self) -> DetectorSet:
        return detector_set(self.detector_names)


def drift_thresholds(model: Model, drift: DriftBaseline | None = None) -> Thresholds:
    levels = score_at(WEAK_RATE), score_at(EMERGING_RATE)
    off = drift.false_alert_curve.off if drift else score_at(OFF_RATE)
    return Thresholds(
        model.persistence.q, model.persistence.k, model.persistence.stabilisation, levels, levels, off
    )
