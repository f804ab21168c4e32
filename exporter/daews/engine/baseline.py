"""Everything that is learned from a reference. It changes only when the reference or the config does."""

from dataclasses import dataclass
from typing import Literal

from daews.arrays import Floats
from daews.calibration.budget import EMERGING_RATE, OFF_RATE, WEAK_RATE, Rarity, score_at
from daews.calibration.lens import Lens
from daews.calibration.tail import Tail
from daews.config.schema import Model
from daews.detectors.anchor import Anchor
from daews.detectors.contrasts import Design
from daews.detectors.discrepancy import Usual
from daews.fusion.fuse import Panel
from daews.policy.levels import Thresholds
from daews.quality.limits import Limits
from daews.releases.references import References
from daews.summaries.basis import Basis
from daews.summaries.season import Calendar, Profile

Calibration = Literal["calibrated", "short", "provisional", "no_reference"]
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


@dataclass(frozen=True)
class Baseline:
    basis: Basis
    calendar: Calendar
    volume: Profile | None  # [cohort, 1]: rows in a window, if the reference has real windows
    limits: Limits
    drift: DriftBaseline | None
    calibration: Calibration
    windows: int
    budget: float  # windows per false alert
    notes: tuple[str, ...]
    releases: References | None = None  # what the reference says of each; the state starts from it
    learned_live: bool = False  # its calibration came from live windows, and not from the reference


def drift_thresholds(model: Model, drift: DriftBaseline | None = None) -> Thresholds:
    levels = score_at(WEAK_RATE), score_at(EMERGING_RATE)
    off = drift.rarity.off if drift else score_at(OFF_RATE)
    return Thresholds(
        model.persistence.q, model.persistence.k, model.persistence.stabilisation, levels, levels, off
    )
