"""What the drift stage learns from a reference."""

from dataclasses import dataclass

from daews.arrays import Floats
from daews.config.schema import Model
from daews.drift.anchor import Anchor
from daews.drift.calibration.budget import EMERGING_RATE, OFF_RATE, WEAK_RATE, Rarity, score_at
from daews.drift.calibration.standardiser import Lens
from daews.drift.calibration.tail import Tail
from daews.drift.contrasts import Design
from daews.drift.fusion import Panel
from daews.drift.multivariate import Usual
from daews.levels.persistence import Thresholds

ANCHOR, PEERS = range(2)


@dataclass(frozen=True)
class DriftBaseline:
    anchor: Anchor
    probes: tuple[Usual, ...]
    design: Design
    following: Floats  # [cohort, signal]
    mean_bias: Floats  # [cohort, signal]: the true mean less the one that the bins imply
    lenses: tuple[Lens, ...]  # for the anchor and, if there are any, the peers
    tails: tuple[Tail, ...]  # of each detector
    panel: Panel
    rarity: Rarity
    cap: float  # of the CUSUM
    widened: tuple[float, ...] = ()  # [signal]: the factors that a recalibration has put on the scales


def drift_thresholds(model: Model, drift: DriftBaseline | None = None) -> Thresholds:
    levels = score_at(WEAK_RATE), score_at(EMERGING_RATE)
    off = drift.rarity.off if drift else score_at(OFF_RATE)
    return Thresholds(
        model.persistence.q, model.persistence.k, model.persistence.stabilisation, levels, levels, off
    )
