"""A version of a reference, as the API shows it and as a monitor uses it."""

from typing import Literal

from pydantic import BaseModel

from daews.episodes.episode import Instant
from daews.monitor.fitting.approved_reference import Move

VersionSource = Literal["config", "file", "live", "accept", "rollback", "recalibration"]
VersionState = Literal["gathering", "proposed", "active", "retired", "withdrawn"]


class ReferenceCheck(BaseModel):
    name: Literal["stability", "quality", "safety"]
    passed: bool
    detail: str


class Difference(BaseModel):
    """Between two references. Means are left out for a column that is not numeric, or is sensitive."""

    cohort: str
    feature: str
    distance: float  # 0 to 1: Kolmogorov-Smirnov, or for categories the total variation
    mean_before: float | None = None
    mean_after: float | None = None


class ReferenceVersion(BaseModel):
    model: str
    version: int
    layer: str | None = None  # of a derived stream
    source: VersionSource
    state: VersionState
    reason: str
    proposed_by: str
    proposed_at: Instant
    approved_by: str | None = None
    approved_at: Instant | None = None
    withdrawn_by: str | None = None  # the person who turned it down
    warning: str | None = None  # that was accepted
    based_on: int | None = None  # in force when this one was made
    restores: int | None = None
    anchor: int | None = None  # the original that it descends from
    rows: int = 0
    timed: bool = False
    newest: Instant | None = None  # of its rows, or of the live windows that moved them
    windows: int | None = None  # of live traffic behind it; while gathering, so far
    wanted_windows: int | None = None
    latest: int | None = None  # only this many windows were asked for
    live_span: tuple[Instant, Instant] | None = None  # of those windows
    entry: int = 0  # the last of the audit log that was known when it was made from them
    checks: list[ReferenceCheck] = []
    notes: list[str] = []
    moves: list[Move] = []
    widened: dict[str, float] = {}  # by feature, what recalibrations have multiplied its scales by
    differences: list[Difference] = []  # from `based_on`; the largest
    from_anchor: list[Difference] = []
    reading: str = ""  # a hash of the settings that its rows were read with
    columns: dict[str, str] = {}  # the same for each column
    file_digest: str = ""  # of the config's reference file, when this one came into force
    rows_digest: str = ""  # of a proposed file's rows
    fitted_as: str = ""  # the key of an earlier version with the same rows
    teaches_outcomes: bool = False
    outcomes_from: int | None = None  # the version whose rows the outcome layer learns from

    @property
    def key(self) -> str:
        """Stands for its rows. The config's file is fitted before it has a number, so its digest does."""
        return self.fitted_as or (self.file_digest if self.source == "config" else f"v{self.version}")

    @property
    def dated(self) -> Instant | None:
        """What its age is counted from."""
        return self.newest or self.approved_at
