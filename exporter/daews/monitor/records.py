"""The stored form of this package's state. The live class of the same name explains each field."""

from typing import Literal

from daews.breaks.records import BreakStageRecord
from daews.checkpoint.record import Record, StoredArray
from daews.drift.records import DriftBaselineRecord, DriftStageRecord, RecentWindowsRecord, ThinWindowsRecord
from daews.encoders.records import DailyHistoryRecord, EncoderStageRecord
from daews.episodes.records import (
    BoundaryPeriodsRecord,
    EpisodeTrackerRecord,
    NewCategoriesRecord,
    RecentSumsRecord,
)
from daews.levels.records import LevelStateRecord, ReadingRecord
from daews.notifications.records import NotificationPolicyRecord
from daews.quality.records import (
    DeviceStateRecord,
    QualityLimitsRecord,
    QualityStageRecord,
    VolumeShapeRecord,
)
from daews.releases.records import ReleaseReferencesRecord, ReleaseStageRecord
from daews.windows.records import (
    BasisRecord,
    CalendarRecord,
    CohortActivityRecord,
    CohortIndexRecord,
    DeviceIndexRecord,
    LatenessModelRecord,
    PauseSpanRecord,
    SeasonalProfileRecord,
    SummariserStateRecord,
    SummaryRecord,
    WindowsRecord,
)


class DriftStateRecord(Record):
    stage: DriftStageRecord
    recent: RecentWindowsRecord
    level_state: LevelStateRecord
    encoders: EncoderStageRecord
    harm_history: DailyHistoryRecord
    sums: RecentSumsRecord
    earliest_onsets: StoredArray


class ReferenceWindowsRecord(Record):
    windows: WindowsRecord
    summary: SummaryRecord
    silent: StoredArray
    regular: StoredArray


class WarmUpRecord(Record):
    periods: list[ReferenceWindowsRecord]
    current: list[ReferenceWindowsRecord]
    unsound: bool
    sound_periods: int


class MonitorStateRecord(Record):
    summariser: SummariserStateRecord
    fleet: DeviceStateRecord
    quality: QualityStageRecord
    drift: DriftStateRecord | None
    boundaries: LevelStateRecord
    releases: ReleaseStageRecord | None
    breaks: BreakStageRecord | None
    notifications: NotificationPolicyRecord
    warm_up: WarmUpRecord
    means: ThinWindowsRecord
    drift_episodes: EpisodeTrackerRecord
    quality_episodes: EpisodeTrackerRecord
    new_categories: NewCategoriesRecord
    failure_sums: RecentSumsRecord
    boundary_periods: BoundaryPeriodsRecord
    lateness: LatenessModelRecord
    activity: CohortActivityRecord
    pauses: list[PauseSpanRecord]
    windows: int
    end: int
    starts: StoredArray
    newest: StoredArray
    unscored_windows: StoredArray


class LastWindowRecord(Record):
    readings: list[tuple[str, ReadingRecord]]
    reasons: StoredArray
    paused: StoredArray


class CheckpointRecord(Record):
    settings: list[tuple[str, str]]
    boundaries: str
    state: MonitorStateRecord
    last: LastWindowRecord | None


class WarmUpPeriodsRecord(Record):
    periods: list[ReferenceWindowsRecord]


class BaselineRecord(Record):
    basis: BasisRecord
    calendar: CalendarRecord
    volume: SeasonalProfileRecord | None
    limits: QualityLimitsRecord
    drift: DriftBaselineRecord | None
    calibration: Literal["calibrated", "short", "provisional", "no_reference"]
    windows: int
    budget: float
    notes: list[str]
    releases: ReleaseReferencesRecord | None
    learned_live: bool


class GroupingRecord(Record):
    window: str
    cohorts: list[str]
    devices: str


class ArrivalsRecord(Record):
    grouping: GroupingRecord
    shape: VolumeShapeRecord
    cohort_index: CohortIndexRecord
    devices: DeviceIndexRecord
    fleet: DeviceStateRecord
    columns: list[str]
    quality: QualityStageRecord
    incidents: EpisodeTrackerRecord
    lateness: LatenessModelRecord
    activity: CohortActivityRecord
    pauses: list[PauseSpanRecord]
    newest: StoredArray
    starts: StoredArray
    windows: int
    end: int
