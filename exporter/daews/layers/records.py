"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record


class StoredLossReportRecord(Record):
    end: int
    measure: str
    cohorts: list[tuple[str, tuple[float, float, bool]]]
