"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray


class OpenEpisodeRecord(Record):
    episode: str  # an Episode document
    members: list[tuple[int, int]]
    named: list[tuple[int, int]]
    lead: int
    raised: int
    current: str | None  # a CurrentReading document


class EpisodeTrackerRecord(Record):
    open: list[OpenEpisodeRecord]


class WindowSumsRecord(Record):
    first: int
    windows: int
    start: int
    end: int
    parts: list[StoredArray]


class RecentSumsRecord(Record):
    sums: list[WindowSumsRecord]


class BoundaryPeriodsRecord(Record):
    starts: StoredArray
    windows: StoredArray
    ended: StoredArray


class ToldCategoryRecord(Record):
    column: str
    digest: str
    time: int


class NewCategoriesRecord(Record):
    episodes: EpisodeTrackerRecord
    told: list[ToldCategoryRecord]
    returned: list[str]
    windows_without: list[tuple[str, int]]
