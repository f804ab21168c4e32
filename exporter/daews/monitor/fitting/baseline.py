"""Everything that is learned from a reference. It changes only when the reference or the config does."""

from dataclasses import dataclass
from typing import Literal

from daews.checkpoint.record import Storable
from daews.drift.baseline import DriftBaseline
from daews.monitor.records import BaselineRecord
from daews.quality.limits import QualityLimits
from daews.releases.references import ReleaseReferences
from daews.windows.seasonality import Calendar, SeasonalProfile
from daews.windows.summaries.basis import Basis

Calibration = Literal["calibrated", "short", "provisional", "no_reference"]


@dataclass(frozen=True)
class Baseline(Storable, record=BaselineRecord):
    basis: Basis
    calendar: Calendar
    volume: SeasonalProfile | None  # [cohort, 1]: rows in a window, if the reference has real windows
    limits: QualityLimits
    drift: DriftBaseline | None
    calibration: Calibration
    windows: int
    budget: float  # windows per false alert
    notes: tuple[str, ...]
    releases: ReleaseReferences | None = None  # what the reference says of each; the state starts from it
    learned_live: bool = False  # its calibration came from live windows, and not from the reference
