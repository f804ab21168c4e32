"""Everything that is learned from a reference. It changes only when the reference or the config does."""

from dataclasses import dataclass

from daews.checkpoint.record import Storable
from daews.drift.baseline import DriftBaseline
from daews.monitor.records import BaselineRecord
from daews.quality.limits import QualityLimits
from daews.releases.references import ReleaseReferences
from daews.windows.baseline import WindowBaseline
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True, kw_only=True)
class Baseline(WindowBaseline, Storable, record=BaselineRecord):
    volume: SeasonalProfile | None  # [cohort, 1]: rows in a window, if the reference has real windows
    limits: QualityLimits
    drift: DriftBaseline | None
    notes: tuple[str, ...]
    releases: ReleaseReferences | None = None  # what the reference says of each; the state starts from it
