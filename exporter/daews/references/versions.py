"""A version of a reference, as the API shows it and as a monitor uses it."""

from typing import Literal

from pydantic import BaseModel

from daews.episodes.episode import Episode, Histogram, Instant
from daews.monitor.fitting.approved_reference import Move
from daews.review.documents import DecisionReceipt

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


class DrawnDifference(Difference):
    """A difference with both distributions, if the column has numbers or categories and is not sensitive."""

    text: str | None = None
    histogram: Histogram | None = None  # `reference` has the earlier version's shares, and `live` the later's


class WarningsAffected(BaseModel):
    """What putting a version in force would do to the open warnings."""

    in_force: int | None  # the version that it would replace
    ends: list[Episode]  # those that it explains
    keeps: list[Episode]


class ReferenceVersion(BaseModel):
    model: str
    version: int
    layer: str | None = None  # None for the model's own columns.
    source: VersionSource
    state: VersionState
    reason: str
    proposed_by: str
    proposed_at: Instant
    approved_by: str | None = None
    approved_at: Instant | None = None
    withdrawn_by: str | None = None  # The person who turned it down.
    warning: str | None = None  # The id of the warning that was accepted.
    based_on: int | None = None  # The version in force when this one was made.
    restores: int | None = None  # The version that a rollback returns to.
    anchor: int | None = None  # The original version that it descends from.
    rows: int = 0
    timed: bool = False  # Its rows have times from which windows can be cut.
    newest: Instant | None = None  # The time of its newest row, or of the live rows that moved them.
    windows: int | None = None  # The live windows behind it; while it is gathering, those so far.
    wanted_windows: int | None = None
    latest: int | None = None  # Only this many windows were asked for.
    live_span: tuple[Instant, Instant] | None = None  # The start and end of those windows.
    entry: int = 0  # The audit log's last entry when it was made from them.
    checks: list[ReferenceCheck] = []
    notes: list[str] = []
    moves: list[Move] = []
    widened: dict[str, float] = {}  # What recalibrations have multiplied each feature's scales by.
    differences: list[Difference] = []  # The largest differences from `based_on`.
    from_anchor: list[Difference] = []
    reading: str = ""  # A hash of the settings that its rows were read with.
    columns: dict[str, str] = {}  # The same hash for each column.
    file_digest: str = ""  # The hash of the config's file when this version came into force.
    rows_digest: str = ""  # The hash of a proposed file's rows.
    fitted_as: str = ""  # The key of an earlier version with the same rows.
    teaches_outcomes: bool = False  # The outcome layer can learn from its rows.
    outcomes_from: int | None = None  # The version whose rows the outcome layer learns from.
    # The ids of the warnings that were open when it came into force: those that it ended, and the others.
    ends: list[str] = []
    keeps: list[str] = []

    @property
    def key(self) -> str:
        """Identifies its rows. The config's file is fitted before it has a number, so its digest does."""
        return self.fitted_as or (self.file_digest if self.source == "config" else f"v{self.version}")

    @property
    def dated(self) -> Instant | None:
        """The time that its age is counted from."""
        return self.newest or self.approved_at


class VersionReceipt(ReferenceVersion, DecisionReceipt):
    pass
