"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record


class LastNotificationRecord(Record):
    window: int
    level: int
    size: float
    cohorts: int
    harmful: bool
    steady_since: int
    steady_size: float


class ExplainedRecord(Record):
    window: int
    size: float


class NotificationPolicyRecord(Record):
    importance: list[tuple[str, float]]
    notified: list[tuple[str, LastNotificationRecord]]
    breaks: list[str]
    explained: list[tuple[str, ExplainedRecord]]
    recent_sizes: list[tuple[str, float]]
