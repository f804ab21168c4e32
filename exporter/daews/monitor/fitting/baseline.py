"""Everything that is learned from a reference. It changes only when the reference or the config does."""

from dataclasses import dataclass
from typing import Literal

from daews.drift.baseline import DriftBaseline
from daews.quality.limits import Limits
from daews.releases.references import References
from daews.windows.seasonality import Calendar, Profile
from daews.windows.summaries.basis import Basis

Calibration = Literal["calibrated", "short", "provisional", "no_reference"]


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
