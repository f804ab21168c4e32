"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray
from daews.levels.records import LevelStateRecord
from daews.windows.records import CalendarRecord, SeasonalProfileRecord


class FleetMovesRecord(Record):
    ends: StoredArray
    sizes: StoredArray


class DeviceStateRecord(Record):
    newest: StoredArray
    seen_until: StoredArray
    reports: StoredArray
    mean_gap: StoredArray
    longest_gap: StoredArray
    cohorts: StoredArray
    windows: StoredArray
    mean: StoredArray
    squares: StoredArray
    trend: StoredArray
    own_trend: StoredArray
    lateness: StoredArray
    past: FleetMovesRecord


class ReroutingRecord(Record):
    streak: StoredArray
    waning: StoredArray


class GapModelRecord(Record):
    filled: StoredArray
    empty: StoredArray
    chance: StoredArray
    reported: StoredArray
    quiet: StoredArray
    missed: StoredArray


class ShortfallCusumRecord(Record):
    sums: StoredArray
    due: StoredArray
    arrived: StoredArray


class VolumeModelRecord(Record):
    rows: StoredArray
    shape: StoredArray
    windows: StoredArray
    gap_surprise: StoredArray
    dispersion: StoredArray
    compared: StoredArray
    outliers: StoredArray
    rerouting: ReroutingRecord
    gaps: GapModelRecord
    late: StoredArray
    prior: StoredArray
    shortfall: ShortfallCusumRecord


class RecurrenceRecord(Record):
    last_day: StoredArray
    days: StoredArray


class FailureCusumRecord(Record):
    sums: StoredArray


class PastFlawRecord(Record):
    check: str
    column: str | None
    of_all: bool
    pattern: int
    start: int
    size: float


class OpenFlawsRecord(Record):
    size: StoredArray
    peak: StoredArray
    start: StoredArray
    duration: StoredArray
    sound_for: StoredArray
    unusual: StoredArray


class RoutineFlawsRecord(Record):
    under_way: OpenFlawsRecord
    counts: StoredArray
    since: StoredArray
    learned: list[PastFlawRecord]
    span: int


class ReferenceFlawsRecord(Record):
    flaws: list[PastFlawRecord]
    span: int


class ReferenceCategoriesRecord(Record):
    shares: StoredArray
    gone_after: StoredArray


class CategoryTurnoverRecord(Record):
    values: StoredArray
    unseen: StoredArray
    since: StoredArray
    are_new: StoredArray
    absent: StoredArray


class QualityStageRecord(Record):
    volume: VolumeModelRecord
    recurrence: RecurrenceRecord
    level_state: LevelStateRecord
    varied: StoredArray
    cusum: FailureCusumRecord
    flaws: RoutineFlawsRecord
    categories: CategoryTurnoverRecord


class QualityLimitsRecord(Record):
    usual: SeasonalProfileRecord
    margin: StoredArray
    flaws: ReferenceFlawsRecord
    categories: ReferenceCategoriesRecord | None


class VolumeShapeRecord(Record):
    calendar: CalendarRecord
    profile: SeasonalProfileRecord | None
    sources: StoredArray
    window_micros: int
