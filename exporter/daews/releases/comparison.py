"""Pairs each candidate with the incumbent that it met, and says how they compare."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from daews.arrays import Floats, Ints, run_starts
from daews.checkpoint.component import (
    OTHER,
    Axes,
    Component,
)
from daews.config.schema import Model
from daews.episodes.episode import Instant, instant
from daews.episodes.wording import number
from daews.ingest.validation import NO_VALUE
from daews.ingest.values.categories import without_decimal_zero
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.releases.confidence_sequence import Measured, PairedDifference
from daews.releases.records import ColumnValuesRecord, ReleaseTrialRecord, ReleaseTrialsRecord
from daews.windows.grid import WINDOW, Windows
from daews.windows.summaries.summarise import BUCKET

RELEASE, STRATUM, LOSS = "release", "stratum", "loss"
ALIKE_BELOW, DIFFERS_ABOVE = 0.1, 0.05
ComparisonEvidence = Literal["predictions", "outcomes"]
ComparisonState = Literal["not_enough_data", "alike", "differs", "undecided", "better", "worse"]
_SIGNS = {"alike": 1, "better": 1, "differs": -1, "worse": -1}
_LOSSES = {"binary": "brier", "multiclass": "error_rate", "regression": "mae"}
_MOST_TRIALS = 16
_STRAY = 10  # rows: a trial with fewer is the first to make room, and is not told of afterwards
_CUTS = 15
_RECENT, _FEWEST_RECENT = 400, 50  # values that a trial's cuts are taken from
_MEMORY = 0.7
_WORST_LOSS = 1e30  # so that sums fit single precision


class ReleaseComparison(BaseModel):
    """One entry of releases.json."""

    model: str
    candidate: str
    incumbent: str
    evidence: ComparisonEvidence
    measure: str
    state: ComparisonState
    rows: int
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    since: Instant
    until: Instant

    @property
    def sentence(self) -> str:
        said = f"{self.candidate} against {self.incumbent}, {self.evidence}: {self.state.replace('_', ' ')}"
        if self.estimate is None or self.lower is None or self.upper is None:
            return f"{said} ({self.rows:,} comparable rows)"
        what = self.measure if self.evidence == "predictions" else f"difference in {self.measure}"
        bounds = f"{number(self.lower)} to {number(self.upper)}"
        return (
            f"{said} ({what} {number(self.estimate)}, 95% interval {bounds}, {self.rows:,} comparable rows)"
        )

    def samples(self) -> Iterator[Sample]:
        labels = self.model, self.candidate, self.incumbent, self.evidence
        yield Sample(catalog.RELEASE_VERDICT, labels, _SIGNS.get(self.state, 0))
        yield Sample(catalog.RELEASE_COMPARISON, (*labels, self.state), 1)
        yield Sample(catalog.RELEASE_ROWS, labels, self.rows)
        for bound in ("estimate", "lower", "upper"):
            if (value := getattr(self, bound)) is not None:
                yield Sample(catalog.RELEASE_DIFFERENCE, (*labels, self.measure, bound), value)


@dataclass
class ColumnValues(Component, record=ColumnValuesRecord):
    """Of one column: numbers, or else classes."""

    numbers: Annotated[Floats, Axes(OTHER)] = field(default_factory=lambda: np.zeros(0))
    classes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers) + len(self.classes)

    def extend(self, values: pl.Series) -> None:
        values = values.drop_nulls().gather_every(max(len(values) // _RECENT, 1))
        if values.dtype == pl.String:
            self.classes = [*self.classes, *values.to_list()][-_RECENT:]
        else:
            self.numbers = np.append(self.numbers, values.to_numpy())[-_RECENT:]

    def cuts(self) -> "ColumnValues":
        if self.classes:
            names, sizes = np.unique(self.classes, return_counts=True)
            return ColumnValues(classes=names[np.argsort(-sizes, kind="stable")[:_CUTS]].tolist())
        return ColumnValues(np.quantile(self.numbers, np.arange(1, _CUTS + 1) / (_CUTS + 1)))

    def marks(self, values: pl.Series) -> tuple[Ints, Floats]:
        """Each value's bin, and [bin, quantity]: whether it is below a cut, of a class, or unusable."""
        size, unusable = _CUTS + 2, values.is_null().to_numpy()
        if self.classes:
            bins = values.cast(pl.Enum(self.classes), strict=False).to_physical().fill_null(_CUTS).to_numpy()
            return np.where(unusable, size - 1, bins), np.eye(size)
        table = np.triu(np.ones((size, size)))
        table[:-1, -1] = 0
        return np.where(unusable, size - 1, np.searchsorted(self.numbers, values.to_numpy())), table


@dataclass
class ReleaseTrial(Component, record=ReleaseTrialRecord):
    incumbent: str
    since: int
    until: int
    difference: PairedDifference = field(default_factory=PairedDifference.empty)
    cuts: list[ColumnValues] = field(default_factory=list)  # by column; fixed, so that windows add up


@dataclass
class ReleaseTrials(Component, record=ReleaseTrialsRecord):
    evidence: ComparisonEvidence
    traffic: dict[str, float] = field(default_factory=dict)  # recent shares of the rows
    open: dict[str, ReleaseTrial] = field(default_factory=dict)  # by candidate, the longest unseen first
    recent: list[ColumnValues] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._past: deque[tuple[str, ReleaseTrial]] = deque(
            maxlen=1000
        )  # not stored: only a replay tells of them

    def advance(self, windows: Windows, rows: pl.DataFrame, known: Collection[str | None]) -> None:
        """`rows` have a window, a release, a stratum, perhaps a bucket, and their loss or predictions.

        Of the releases in the very first window, one that the reference has is the incumbent.
        """
        rows = rows.filter(pl.col(RELEASE) != NO_VALUE).sort(WINDOW, maintain_order=True)
        sizes = (
            rows.group_by(WINDOW, RELEASE).len().sort(WINDOW, "len", RELEASE, descending=[False, True, False])
        )
        present: dict[int, dict[str, int]] = {}
        for window, name, size in sizes.filter(
            pl.int_range(pl.len()).over(WINDOW) <= _MOST_TRIALS
        ).iter_rows():
            present.setdefault(window, {})[name] = size
        edges = np.append(run_starts(rows[WINDOW].to_numpy()), rows.height).tolist()
        measured = [name for name in rows.columns if name not in (WINDOW, RELEASE, STRATUM, BUCKET)]
        for at, (window, seen) in enumerate(present.items()):
            part = rows.slice(edges[at], edges[at + 1] - edges[at])
            if self.evidence == "predictions":
                self.recent = self.recent or [ColumnValues() for _ in measured]
                for recent, name in zip(self.recent, measured, strict=True):
                    recent.extend(part[name])
            self._pair(seen, int(windows.starts[window]), int(windows.ends[window]), known)
            for name in seen:
                if (trial := self.open.get(name)) and trial.incumbent in seen:
                    self._compare(name, trial, part, measured)

    def comparisons(self, model: Model, *, ever: bool = False) -> list[ReleaseComparison]:
        trials = [*(self._past if ever else ()), *self.open.items()]
        return [self._told(model, *each) for each in sorted(trials, key=lambda each: each[1].since)]

    def _pair(self, seen: dict[str, int], start: int, end: int, known: Collection[str | None]) -> None:
        approved = (name for name in seen if without_decimal_zero(name) in known)
        leader = next(iter(self.traffic), None) or next(approved, next(iter(seen)))
        overtaken = self.open[leader].incumbent if leader in self.open else None
        for name in reversed(seen):
            trial = self.open.pop(name, None)
            if name not in (leader, overtaken) and not (trial and trial.incumbent == leader):
                self._end(name, trial)
                trial = ReleaseTrial(leader, start, end)
            if trial:
                self.open[name] = trial
                trial.until = end if trial.incumbent in seen else trial.until
        while len(self.open) > _MOST_TRIALS:
            name = min(
                self.open, key=lambda each: (each in seen, self.open[each].difference.weight >= _STRAY)
            )
            self._end(name, self.open.pop(name))
        total, before = sum(seen.values()), self.traffic or {leader: 1.0}
        shares = {name: _MEMORY * before.get(name, 0) + seen.get(name, 0) / total for name in before | seen}
        self.traffic = dict(sorted(shares.items(), key=lambda each: -each[1])[:_MOST_TRIALS])

    def _end(self, name: str, trial: ReleaseTrial | None) -> None:
        if trial and trial.difference.weight >= _STRAY:
            self._past.append((name, trial))

    def _compare(self, name: str, trial: ReleaseTrial, rows: pl.DataFrame, columns: list[str]) -> None:
        rows = rows.filter(pl.col(RELEASE).is_in([name, trial.incumbent]))
        if self.evidence == "outcomes":
            rows = rows.drop_nulls(LOSS)
            whole = np.zeros(rows.height, np.int64), np.ones((1, 1))
            measured = Measured(rows[LOSS].to_numpy().clip(max=_WORST_LOSS), [whole])
        elif trial.cuts or len(self.recent[0]) >= _FEWEST_RECENT:
            trial.cuts = trial.cuts or [each.cuts() for each in self.recent if len(each)]
            marks = [each.marks(rows[column]) for each, column in zip(trial.cuts, columns, strict=False)]
            measured = Measured(np.ones(rows.height), marks)
        else:
            return
        strata = np.unique(rows[STRATUM].to_numpy(), return_inverse=True)[1]
        buckets = rows[BUCKET].to_numpy().astype(np.int64) if BUCKET in rows else None
        trial.difference.add(measured, (rows[RELEASE] == name).to_numpy(), strata, buckets)

    def _told(self, model: Model, name: str, trial: ReleaseTrial) -> ReleaseComparison:
        of_outcomes, weight = self.evidence == "outcomes", trial.difference.weight
        told = ReleaseComparison(
            model=model.name.partition("/")[0],
            candidate=name,
            incumbent=trial.incumbent,
            evidence=self.evidence,
            measure=_LOSSES[str(model.task)] if of_outcomes else "distance",
            state="undecided" if of_outcomes else "not_enough_data",
            rows=int(weight),
            since=instant(trial.since),
            until=instant(trial.until),
        )
        if not trial.difference.enough:
            return told
        estimates, radius = trial.difference.interval()
        if of_outcomes:
            estimate, lower, upper = estimates[0], estimates[0] - radius[0], estimates[0] + radius[0]
            told.state = "worse" if lower > 0 else "better" if upper < 0 else told.state
        else:
            gaps = np.abs(estimates)
            estimate, lower, upper = gaps.max(), max((gaps - radius).max(), 0), min((gaps + radius).max(), 1)
            told.state = (
                "differs" if lower > DIFFERS_ABOVE else "alike" if upper < ALIKE_BELOW else told.state
            )
        if np.isfinite([lower, upper]).all():
            told.estimate, told.lower, told.upper = (
                float(f"{each:.4g}") for each in (estimate, lower, upper)
            )
        return told
