"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray


class LevelStateRecord(Record):
    scores: StoredArray
    smoothed: StoredArray
    material: StoredArray
    stored: StoredArray
    level: StoredArray


class ReadingRecord(Record):
    values: StoredArray
    known: StoredArray
    labels: list[tuple[str, list[str]]]
    units: StoredArray | None
    shown: StoredArray | None
