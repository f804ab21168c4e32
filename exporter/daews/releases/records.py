"""The stored form of this package's state. The live class of the same name explains each field."""

from typing import Literal

from daews.checkpoint.record import Record, StoredArray


class ReleaseReferenceRecord(Record):
    seen: StoredArray
    expected: StoredArray
    windows: StoredArray
    weight: StoredArray
    trend: StoredArray
    squares: StoredArray
    measured: StoredArray


class ReleaseRecord(Record):
    own: list[ReleaseReferenceRecord]
    in_file: bool
    scored: bool
    last_window: int
    share: float
    last_learned: StoredArray
    unsound: StoredArray


class ReleaseReferencesRecord(Record):
    native: str | None
    assumed: bool
    others: list[tuple[str, ReleaseRecord]]


class PairedDifferenceRecord(Record):
    weight: float
    gap: StoredArray
    variances: StoredArray
    scatter: StoredArray
    by_device: StoredArray


class ColumnValuesRecord(Record):
    numbers: StoredArray
    classes: list[str]


class ReleaseTrialRecord(Record):
    incumbent: str
    since: int
    until: int
    difference: PairedDifferenceRecord
    cuts: list[ColumnValuesRecord]


class ReleaseTrialsRecord(Record):
    evidence: Literal["predictions", "outcomes"]
    traffic: list[tuple[str, float]]
    open: list[tuple[str, ReleaseTrialRecord]]
    recent: list[ColumnValuesRecord]


class ReleaseStageRecord(Record):
    references: ReleaseReferencesRecord
    trials: ReleaseTrialsRecord
