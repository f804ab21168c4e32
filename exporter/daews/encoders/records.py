"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray


class InputFiltersRecord(Record):
    means: StoredArray


class ScoreOverrideRecord(Record):
    smoothed: StoredArray
    own: StoredArray
    either: StoredArray
    cell_states: StoredArray
    cooldown_left: int


class EncoderStageRecord(Record):
    filters: InputFiltersRecord
    past: StoredArray
    override: ScoreOverrideRecord


class DailyHistoryRecord(Record):
    days: StoredArray
    newest_day: int
