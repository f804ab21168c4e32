"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray


class CohortIndexRecord(Record):
    names: list[str]
    splits: list[int]
    release_split: int | None
    most_releases: int
    vacant: list[int]
    windows_with_rows: StoredArray
    rows: StoredArray


class PreviousRowsRecord(Record):
    values: StoredArray
    keys: StoredArray
    times: StoredArray


class DeviceIndexRecord(Record):
    names: list[str | None]


class SummariserStateRecord(Record):
    cohort_index: CohortIndexRecord
    streams: PreviousRowsRecord
    devices: DeviceIndexRecord
    cohort_overflow: int
    device_overflow: int


class WindowsRecord(Record):
    starts: StoredArray
    ends: StoredArray
    late: StoredArray
    future: StoredArray


class SummaryRecord(Record):
    row_tallies: StoredArray
    value_tallies: StoredArray
    counts: StoredArray
    totals: StoredArray
    low: StoredArray
    high: StoredArray
    jumps: StoredArray
    waves: StoredArray
    newest: StoredArray


class LatenessModelRecord(Record):
    windows: StoredArray
    share: StoredArray
    lag: StoredArray
    late_until: StoredArray
    blurred_until: int
    closed: int


class CohortActivityRecord(Record):
    quiet: StoredArray
    retired: StoredArray


class PauseSpanRecord(Record):
    start: int
    until: int
    cohorts: list[str]


class NumericBinsRecord(Record):
    edges: StoredArray
    centres: StoredArray
    shares: StoredArray
    span: tuple[float, float]
    deviation: float


class CategoryBinsRecord(Record):
    names: list[str]
    shares: StoredArray
    known: list[str]
    repeated: int
    rows: int


class EmbeddingSpaceRecord(Record):
    column: int
    centroid: StoredArray
    radius: float
    projection: StoredArray
    frequencies: StoredArray
    phases: StoredArray
    usual_waves: StoredArray
    regions: StoredArray
    region_bins: CategoryBinsRecord


class VocabularyRecord(Record):
    column: int
    words: StoredArray
    blocks: StoredArray
    edges: StoredArray


class JointFeaturesRecord(Record):
    columns: StoredArray
    gappy: StoredArray
    frequencies: StoredArray
    offsets: StoredArray
    pairs: StoredArray
    residuals: StoredArray
    midpoint: int
    error_bins: NumericBinsRecord


class JumpLimitsRecord(Record):
    sizes: StoredArray
    usual: StoredArray
    longest_interval: float


class BasisRecord(Record):
    names: list[str]
    bins: list[NumericBinsRecord | CategoryBinsRecord]
    width: int
    spaces: list[EmbeddingSpaceRecord]
    joint: JointFeaturesRecord | None
    resting: StoredArray | None
    vocabularies: list[VocabularyRecord]
    jump_limits: JumpLimitsRecord | None


class CalendarRecord(Record):
    zone: str
    cycles: list[tuple[int, int]]
    weekends: bool
    month_days: list[str]
    monthly: bool
    yearly: bool


class SeasonalProfileRecord(Record):
    mean: StoredArray
    effects: list[StoredArray]
