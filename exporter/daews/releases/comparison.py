"""Compares each candidate release with the incumbent that served at the same time."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from daews.arrays import Floats, Ints, run_starts
from daews.checkpoint.component import OTHER, Axes, Component
from daews.config.schema import Model
from daews.episodes.episode import Instant, instant
from daews.episodes.wording import number
from daews.ingest.validation import NO_VALUE
from daews.ingest.values.categories import without_decimal_zero
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.releases import tuning
from daews.releases.confidence_sequence import PairedDifference, RowQuantities
from daews.releases.records import ColumnValuesRecord, ReleaseTrialRecord, ReleaseTrialsRecord
from daews.windows.grid import WINDOW, Windows
from daews.windows.summaries.summarise import BUCKET

RELEASE, STRATUM, LOSS = "release", "stratum", "loss"  # column names; a stratum is a combination of cohorts
ComparisonEvidence = Literal["predictions", "outcomes"]
ComparisonState = Literal["not_enough_data", "alike", "differs", "undecided", "better", "worse"]
_SIGNS = {"alike": 1, "better": 1, "differs": -1, "worse": -1}
_MAX_TRIALS = 16
_MAX_PAST_TRIALS = 1000
_MAX_LOSS = 1e30  # so that sums fit single precision


class ReleaseComparison(BaseModel):
    """How a candidate compares with the incumbent. It is one entry of releases.json."""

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
        verdict = (
            f"{self.candidate} against {self.incumbent}, {self.evidence}: {self.state.replace('_', ' ')}"
        )
        if self.estimate is None or self.lower is None or self.upper is None:
            return f"{verdict} ({self.rows:,} comparable rows)"
        what = self.measure if self.evidence == "predictions" else f"difference in {self.measure}"
        bounds = f"{number(self.lower)} to {number(self.upper)}"
        estimate = f"{what} {number(self.estimate)}"
        return f"{verdict} ({estimate}, 95% interval {bounds}, {self.rows:,} comparable rows)"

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
    """Some values of one column: either numbers or classes. They are a recent sample, or a trial's cuts."""

    numbers: Annotated[Floats, Axes(OTHER)] = field(default_factory=lambda: np.zeros(0))
    classes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers) + len(self.classes)

    def extend(self, values: pl.Series) -> None:
        """Adds an evenly spaced sample of the values, and keeps only the most recent."""
        values = values.drop_nulls().gather_every(max(len(values) // tuning.MAX_RECENT_VALUES, 1))
        if values.dtype == pl.String:
            self.classes = [*self.classes, *values.to_list()][-tuning.MAX_RECENT_VALUES :]
        else:
            self.numbers = np.append(self.numbers, values.to_numpy())[-tuning.MAX_RECENT_VALUES :]

    def cuts(self) -> "ColumnValues":
        """Returns the points at which releases are compared: quantiles, or the most frequent classes."""
        if self.classes:
            names, sizes = np.unique(self.classes, return_counts=True)
            return ColumnValues(classes=names[np.argsort(-sizes, kind="stable")[: tuning.CUTS]].tolist())
        return ColumnValues(np.quantile(self.numbers, np.arange(1, tuning.CUTS + 1) / (tuning.CUTS + 1)))

    def bins_and_indicators(self, values: pl.Series) -> tuple[Ints, Floats]:
        """Places values among these cuts. Returns each value's bin, and a table of [bin, quantity].

        A quantity is 1 if the value is below a cut, is of a class or, in the last place, is unusable.
        """
        size = tuning.CUTS + 2
        unusable = values.is_null().to_numpy()
        if self.classes:
            bins = (
                values.cast(pl.Enum(self.classes), strict=False)
                .to_physical()
                .fill_null(tuning.CUTS)
                .to_numpy()
            )
            return np.where(unusable, size - 1, bins), np.eye(size)
        table = np.triu(np.ones((size, size)))
        table[:-1, -1] = 0
        return np.where(unusable, size - 1, np.searchsorted(self.numbers, values.to_numpy())), table


@dataclass
class ReleaseTrial(Component, record=ReleaseTrialRecord):
    """The running comparison of one candidate with its incumbent. Times are in microseconds."""

    incumbent: str
    since: int
    until: int
    difference: PairedDifference = field(default_factory=PairedDifference.empty)
    cuts: list[ColumnValues] = field(default_factory=list)  # by column; fixed, so that windows add up


@dataclass
class ReleaseTrials(Component, record=ReleaseTrialsRecord):
    """A model's trials on one kind of evidence, and the traffic that decides which release is incumbent."""

    evidence: ComparisonEvidence
    traffic: dict[str, float] = field(default_factory=dict)  # each release's recent share, the largest first
    open: dict[str, ReleaseTrial] = field(default_factory=dict)  # by candidate, the longest unseen first
    recent: list[ColumnValues] = field(default_factory=list)  # by column; a new trial takes its cuts here

    def __post_init__(self) -> None:
        # Ended trials are not stored, since only a replay reports them.
        self._past: deque[tuple[str, ReleaseTrial]] = deque(maxlen=_MAX_PAST_TRIALS)

    def advance(self, windows: Windows, rows: pl.DataFrame, known: Collection[str | None]) -> None:
        """Takes in rows with a window, a release, a stratum, perhaps a bucket, and a loss or predictions.

        `known` names the releases that the reference has. In the very first window, one of them is preferred
        as the incumbent.
        """
        rows = rows.filter(pl.col(RELEASE) != NO_VALUE).sort(WINDOW, maintain_order=True)
        edges = np.append(run_starts(rows[WINDOW].to_numpy()), rows.height).tolist()
        columns = [name for name in rows.columns if name not in (WINDOW, RELEASE, STRATUM, BUCKET)]
        for index, (window, sizes) in enumerate(_release_sizes(rows).items()):
            window_rows = rows.slice(edges[index], edges[index + 1] - edges[index])
            if self.evidence == "predictions":
                self.recent = self.recent or [ColumnValues() for _ in columns]
                for recent, column in zip(self.recent, columns, strict=True):
                    recent.extend(window_rows[column])
            incumbent = self._incumbent(sizes, known)
            self._update_trials(incumbent, sizes, int(windows.starts[window]), int(windows.ends[window]))
            self._update_traffic(incumbent, sizes)
            for name in sizes:
                trial = self.open.get(name)
                if trial and trial.incumbent in sizes:
                    self._compare(name, trial, window_rows, columns)

    def comparisons(self, model: Model, *, ever: bool = False) -> list[ReleaseComparison]:
        """Returns the results of the open trials, oldest first. With `ever`, ended trials count too."""
        trials = [*(self._past if ever else ()), *self.open.items()]
        trials.sort(key=lambda entry: entry[1].since)
        return [self._result(model, name, trial) for name, trial in trials]

    def _incumbent(self, sizes: dict[str, int], known: Collection[str | None]) -> str:
        largest = next(iter(self.traffic), None)
        if largest:
            return largest
        approved = (name for name in sizes if without_decimal_zero(name) in known)
        return next(approved, next(iter(sizes)))

    def _update_trials(self, incumbent: str, sizes: dict[str, int], start: int, end: int) -> None:
        """Starts a trial for each release in a window that has none against the incumbent."""
        # A candidate that has become the incumbent goes on with its trial, and the two do not swap roles.
        overtaken = self.open[incumbent].incumbent if incumbent in self.open else None
        for name in reversed(sizes):
            trial = self.open.pop(name, None)
            is_paired = trial is not None and trial.incumbent == incumbent
            if name not in (incumbent, overtaken) and not is_paired:
                self._end(name, trial)
                trial = ReleaseTrial(incumbent, start, end)
            if trial:
                self.open[name] = trial
                if trial.incumbent in sizes:
                    trial.until = end

        def importance(name: str) -> tuple[bool, bool]:
            return name in sizes, self.open[name].difference.weight >= tuning.MIN_REPORTED_ROWS

        while len(self.open) > _MAX_TRIALS:
            name = min(self.open, key=importance)
            self._end(name, self.open.pop(name))

    def _update_traffic(self, incumbent: str, sizes: dict[str, int]) -> None:
        total = sum(sizes.values())
        before = self.traffic or {incumbent: 1.0}
        shares = {
            name: tuning.TRAFFIC_MEMORY * before.get(name, 0) + sizes.get(name, 0) / total
            for name in before | sizes
        }
        self.traffic = dict(sorted(shares.items(), key=lambda entry: -entry[1])[:_MAX_TRIALS])

    def _end(self, name: str, trial: ReleaseTrial | None) -> None:
        if trial and trial.difference.weight >= tuning.MIN_REPORTED_ROWS:
            self._past.append((name, trial))

    def _compare(self, name: str, trial: ReleaseTrial, rows: pl.DataFrame, columns: list[str]) -> None:
        """Adds one window's rows of the candidate `name` and of its incumbent to their trial."""
        rows = rows.filter(pl.col(RELEASE).is_in([name, trial.incumbent]))
        if self.evidence == "outcomes":
            rows = rows.drop_nulls(LOSS)
            single_bin = np.zeros(rows.height, np.int64), np.ones((1, 1))
            quantities = RowQuantities(rows[LOSS].to_numpy().clip(max=_MAX_LOSS), [single_bin])
        elif trial.cuts or len(self.recent[0]) >= tuning.MIN_RECENT_VALUES:
            trial.cuts = trial.cuts or [recent.cuts() for recent in self.recent if len(recent)]
            tables = [
                cuts.bins_and_indicators(rows[column])
                for cuts, column in zip(trial.cuts, columns, strict=False)
            ]
            quantities = RowQuantities(np.ones(rows.height), tables)
        else:
            return
        strata = np.unique(rows[STRATUM].to_numpy(), return_inverse=True)[1]
        buckets = rows[BUCKET].to_numpy().astype(np.int64) if BUCKET in rows else None
        trial.difference.add(quantities, (rows[RELEASE] == name).to_numpy(), strata, buckets)

    def _result(self, model: Model, name: str, trial: ReleaseTrial) -> ReleaseComparison:
        of_outcomes = self.evidence == "outcomes"
        result = ReleaseComparison(
            model=model.name.partition("/")[0],
            candidate=name,
            incumbent=trial.incumbent,
            evidence=self.evidence,
            measure=model.loss if of_outcomes else "distance",
            state="undecided" if of_outcomes else "not_enough_data",
            rows=int(trial.difference.weight),
            since=instant(trial.since),
            until=instant(trial.until),
        )
        if not trial.difference.enough:
            return result
        estimates, radius = trial.difference.interval()
        if of_outcomes:
            estimate = estimates[0]
            lower, upper = estimate - radius[0], estimate + radius[0]
            if lower > 0:
                result.state = "worse"
            elif upper < 0:
                result.state = "better"
        else:
            # The distance is the largest gap at any cut, as in the Kolmogorov-Smirnov statistic.
            gaps = np.abs(estimates)
            estimate = gaps.max()
            lower = max((gaps - radius).max(), 0)
            upper = min((gaps + radius).max(), 1)
            if lower > tuning.DIFFERS_ABOVE:
                result.state = "differs"
            elif upper < tuning.ALIKE_BELOW:
                result.state = "alike"
        if np.isfinite([lower, upper]).all():
            result.estimate, result.lower, result.upper = (
                float(f"{value:.4g}") for value in (estimate, lower, upper)
            )
        return result


def _release_sizes(rows: pl.DataFrame) -> dict[int, dict[str, int]]:
    """Counts the rows of each window's largest releases, with the largest first."""
    counted = (
        rows.group_by(WINDOW, RELEASE).len().sort(WINDOW, "len", RELEASE, descending=[False, True, False])
    )
    largest = counted.filter(pl.int_range(pl.len()).over(WINDOW) <= _MAX_TRIALS)
    sizes: dict[int, dict[str, int]] = {}
    for window, name, size in largest.iter_rows():
        sizes.setdefault(window, {})[name] = size
    return sizes
