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


class RecurrenceRecord(Record):
    last_day: StoredArray
    days: StoredArray


class QualityStageRecord(Record):
    volume: VolumeModelRecord
    recurrence: RecurrenceRecord
    level_state: LevelStateRecord
    varied: StoredArray


class QualityLimitsRecord(Record):
    usual: SeasonalProfileRecord
    margin: StoredArray


class VolumeShapeRecord(Record):
    calendar: CalendarRecord
    profile: SeasonalProfileRecord | None
    sources: StoredArray
    window_micros: int
