"""What the quality stage needs to know of the reference."""

from dataclasses import dataclass, field

from daews.arrays import Floats
from daews.checkpoint.record import Storable
from daews.quality.categories import ReferenceCategories
from daews.quality.records import QualityLimitsRecord
from daews.quality.routine import ReferenceFlaws
from daews.windows.baseline import WindowBaseline
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True)
class QualityLimits(Storable, record=QualityLimitsRecord):
    """What the reference shows of each check. Arrays are [cohort, check]."""

    usual: SeasonalProfile  # the share of failures
    margin: Floats  # the rise over the usual share that the reference shows to be ordinary
    flaws: ReferenceFlaws = field(default_factory=ReferenceFlaws)
    categories: ReferenceCategories | None = None


@dataclass(frozen=True, kw_only=True)
class QualityBaseline(WindowBaseline):
    volume: SeasonalProfile | None  # [cohort, 1]: the rows in a window, if the reference has real windows
    limits: QualityLimits
