"""What the quality stage needs to know of the reference."""

from dataclasses import dataclass

from daews.quality.limits import QualityLimits
from daews.windows.baseline import WindowBaseline
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True, kw_only=True)
class QualityBaseline(WindowBaseline):
    volume: SeasonalProfile | None  # [cohort, 1]: the rows in a window, if the reference has real windows
    limits: QualityLimits
