"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray
from daews.episodes.records import BoundaryPeriodsRecord, EpisodeTrackerRecord, RecentSumsRecord
from daews.levels.records import LevelStateRecord
from daews.notifications.records import NotificationPolicyRecord
from daews.releases.records import ReleaseTrialsRecord
from daews.windows.records import CohortActivityRecord, CohortIndexRecord, PauseSpanRecord


class MaturityRecord(Record):
    delays: StoredArray
    newest_labelled: int
    newest_end: int
    closed: int


class LabelCountsRecord(Record):
    maturity: MaturityRecord
    scored: int
    joined: int
    repeated: int
    late: int
    expired: int
    evicted: int


class RecentLabelsRecord(Record):
    sums: StoredArray
    plain_sums: RecentSumsRecord


class OutcomeBoundaryStateRecord(Record):
    settings: str
    level_state: LevelStateRecord
    windows: int
    tracker: EpisodeTrackerRecord
    boundary_periods: BoundaryPeriodsRecord


class HarmDetectorRecord(Record):
    harmed: StoredArray
    cusum: StoredArray
    recovery: StoredArray
    rise_start: StoredArray
    rise_windows: StoredArray
    rise_rows: StoredArray
    rise_loss: StoredArray
    windows: StoredArray
    rows: StoredArray
    squared_rows: StoredArray
    loss: StoredArray
    excess: StoredArray
    activity: CohortActivityRecord
    end: int


class HarmStateRecord(Record):
    settings: str
    detector: HarmDetectorRecord
    tracker: EpisodeTrackerRecord
    notifications: NotificationPolicyRecord
    pauses: list[PauseSpanRecord]
    windows: int
    sums: RecentSumsRecord


class OutcomeStateRecord(Record):
    signature: str
    tally: LabelCountsRecord
    cohort_index: CohortIndexRecord
    splits: list[str]
    recent_labels: RecentLabelsRecord
    told: list[str]  # an Episode document
    standings: list[OutcomeBoundaryStateRecord]
    windows: int
    foreseen: int
    activity: CohortActivityRecord
    trials: ReleaseTrialsRecord
    harm: HarmStateRecord | None
