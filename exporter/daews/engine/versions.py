"""A version of a reference, as the API shows it and as a monitor uses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from daews.engine.baseline import Baseline
from daews.ingest.reference import Reference
from daews.policy.episode import Instant
from daews.summaries.roster import Roster

Source = Literal["config", "file", "live", "accept", "rollback"]
Standing = Literal["gathering", "proposed", "active", "retired", "withdrawn"]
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
    warning: str | None = None  # that was accepted
    based_on: int | None = None  # in force when this one was made
    restores: int | None = None
    anchor: int | None = None  # the original that it descends from
    rows: int = 0
    timed: bool = False
    windows: int | None = None  # of live traffic behind it; while gathering, so far
    wanted_windows: int | None = None
    latest: int | None = None  # only this many windows were asked for
    checks: list[Check] = []
    notes: list[str] = []
    moves: list[Move] = []
    differences: list[Difference] = []  # from `based_on`; the largest
    from_anchor: list[Difference] = []
    reading: str = ""  # a hash of the settings that its rows were read with
    file_digest: str = ""  # of the config's reference file, when this one came into force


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
    lenses = tuple(
        replace(
            lens,
            contrasts=replace(lens.contrasts, unit=lens.contrasts.unit * doubt[:, drift.design.signal_of]),
            distances=replace(lens.distances, unit=lens.distances.unit * doubt[..., None]),
        )
        for lens in drift.lenses
    )
    return replace(baseline, drift=replace(drift, lenses=lenses))
