"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray
from daews.episodes.records import EpisodeTrackerRecord, RecentSumsRecord


class KnownValuesRecord(Record):
    low: StoredArray
    high: StoredArray
    counts: StoredArray


class GrossBreakDetectorRecord(Record):
    known: KnownValuesRecord
    in_window: KnownValuesRecord
    spreads: StoredArray
    seldom_repeats: StoredArray
    recent: StoredArray
    rows_in_window: StoredArray
    sums: StoredArray
    since: StoredArray
    rows_since: StoredArray
    implausible_in_window: StoredArray
    kinds: StoredArray
    parameters: StoredArray
    sound_windows: StoredArray


class StepTestRecord(Record):
    values: StoredArray
    noise: StoredArray
    tested: StoredArray


class SegmentRecord(Record):
    feature: str
    relation: str
    value: str


class SegmentDetectorRecord(Record):
    columns: list[str]
    segments: list[SegmentRecord]
    season: StoredArray
    deviations: StoredArray
    adjustment: StoredArray
    waiting_rows: StoredArray
    waiting_gaps: StoredArray
    steps: StepTestRecord


class ColumnStepsRecord(Record):
    test: StepTestRecord
    began: StoredArray
    sizes: StoredArray
    levels: StoredArray
    statistics: StoredArray
    threshold: float


class GrossBreaksRecord(Record):
    columns: list[str]
    detector: GrossBreakDetectorRecord
    episodes: EpisodeTrackerRecord
    looked_until: int


class OpenSegmentStepRecord(Record):
    episode: str
    segment: int
    column: int
    size: float
    before: float


class SegmentBreaksRecord(Record):
    detector: SegmentDetectorRecord
    steps: list[OpenSegmentStepRecord]
    episodes: EpisodeTrackerRecord
    sums: RecentSumsRecord


class BreakStageRecord(Record):
    gross: GrossBreaksRecord | None
    segments: SegmentBreaksRecord | None
    steps: ColumnStepsRecord
    step_episodes: EpisodeTrackerRecord
    columns: list[str]
