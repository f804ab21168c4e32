"""A version of a reference, as the API shows it and as a monitor uses it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from daews.arrays import Floats
from daews.engine.baseline import Baseline, DriftBaseline
from daews.ingest.reference import Reference
from daews.policy.episode import Instant
from daews.summaries.roster import Roster

Source = Literal["config", "file", "live", "accept", "rollback", "recalibration"]
Standing = Literal["gathering", "proposed", "active", "retired", "withdrawn"]
EVERY = "*"  # among widened features; `outcome:*` is every signal of that layer
_DOUBT = 1.5


class Check(BaseModel):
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


class Move(BaseModel):
    """A feature that was moved to a new regime, and how many windows showed where that lies."""

    feature: str
    cohorts: list[str]
    windows: int


class Version(BaseModel):
    model: str
    version: int
    layer: str | None = None  # of a derived stream
    source: Source
    state: Standing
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
    checks: list[Check] = []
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


@dataclass(frozen=True)
class Approved:
    """What a monitor needs of the version in force."""

    key: str  # tells it from the one before
    read: Callable[[], Reference]
    moves: Sequence[Move] = ()


def doubting(baseline: Baseline, roster: Roster, moves: Sequence[Move]) -> Baseline:
    """Widens the scales of what was moved: a few windows place a regime only roughly, and the error lasts."""
    drift = baseline.drift
    if not (drift and moves):
        return baseline
    signals = drift.anchor.signals
    doubt = np.ones((len(roster), len(signals)), np.float32)
    for move in moves:
        moved = [at for name in move.cohorts if (at := roster.find(name)) is not None]
        cohorts = [at for at in range(len(roster)) if any(roster.overlap(at, each) for each in moved)]
        named = signals.joint | [each.column == move.feature for each in signals.each]
        cells = np.ix_(np.array(cohorts, int), np.flatnonzero(named))
        doubt[cells] = np.maximum(doubt[cells], 1 + _DOUBT / np.sqrt(move.windows))
    return replace(baseline, drift=_scaled(drift, doubt))


def widened(baseline: Baseline, factors: Mapping[str, float], layer: str = "") -> Baseline:
    """With these factors on its scales, in place of any others. The same object if it has them already."""
    drift = baseline.drift
    if not (drift and (factors or drift.widened)):
        return baseline
    signals = drift.anchor.signals
    own = [1.0 if layer else factors.get(each.column or "", 1.0) for each in signals.each]
    wanted = np.where(signals.joint, max(own), own) * factors.get(f"{layer}:{EVERY}" if layer else EVERY, 1)
    change = wanted / (drift.widened or 1)
    if np.allclose(change, 1):
        return baseline
    drift = _scaled(drift, change[None].astype(np.float32))
    return replace(baseline, drift=replace(drift, widened=tuple(wanted.tolist())))


def _scaled(drift: DriftBaseline, factors: Floats) -> DriftBaseline:
    """`factors` is [cohort, signal]."""
    lenses = tuple(
        replace(
            lens,
            contrasts=replace(lens.contrasts, unit=lens.contrasts.unit * factors[:, drift.design.signal_of]),
            distances=replace(lens.distances, unit=lens.distances.unit * factors[..., None]),
        )
        for lens in drift.lenses
    )
    return replace(drift, lenses=lenses)
