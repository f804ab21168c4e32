"""One stream or fold, as the metrics see it: what was said, window by window, and what was true."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.encoders.classes import CLASSES, across_layers
from daews.monitor.outputs.timeline import History, Timeline
from daews.offline.evaluation.matching import Alert, AlertMatch, alerts_of, match
from daews.offline.scenarios.events import Event, micros, share_rows


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Arrays are shaped [window, cohort], and NaN where there is no score. Times are microseconds."""

    events: Sequence[Event]
    alerts: Sequence[Alert]
    horizon: int
    starts: Ints
    ends: Ints
    cohorts: tuple[str, ...] = ("all",)
    incidents: Sequence[Alert] = field(default_factory=list)  # of data quality
    levels: Ints | None = None
    faulty: Bools | None = None
    scores: Floats | None = None  # the statistical path's
    probability: Floats | None = None
    classes: Floats | None = None  # [window, cohort, class]

    @classmethod
    def of(cls, history: History, events: Sequence[Event], horizon: int) -> Self:
        """A model says the highest of what its layers say."""
        main = history.timeline
        layers = [main, *history.layers.values()]

        def stacked(name: str, *more: int) -> Floats:
            return np.stack([_aligned(each, main, name, more) for each in layers])

        probability = stacked("probability")
        unknown = np.isnan(probability)[..., None]
        known = not unknown.all()
        # A layer that is not scored adds nothing, as one that is sure of stability would.
        classes = across_layers(
            list(np.where(unknown, np.eye(len(CLASSES))[0], stacked("classes", len(CLASSES))))
        )
        return cls(
            events=events,
            alerts=alerts_of(history.episodes),
            incidents=alerts_of(history.episodes, "quality"),
            horizon=horizon,
            starts=main.starts,
            ends=main.ends,
            cohorts=main.cohorts,
            levels=np.nan_to_num(stacked("levels")).max(axis=0).astype(np.int64),
            faulty=main.faulty,
            scores=np.fmax.reduce(stacked("scores")),
            probability=np.fmax.reduce(probability) if known else None,
            classes=np.where(unknown.all(axis=0), np.nan, classes) if known else None,
        )

    @cached_property
    def window(self) -> float:
        return float(np.median(self.ends - self.starts))

    @cached_property
    def verdicts(self) -> list[AlertMatch]:
        return match(self.alerts, self.events, self.horizon)

    @cached_property
    def delays(self) -> dict[Event, float]:
        """In windows, of each drift event; NaN for one that was missed."""
        found = {each.event: each.alert.at for each in self.verdicts if each.outcome == "detection"}
        return {
            each: (found[each] - micros(each.onset)) / self.window if each in found else np.nan
            for each in self.events
            if each.is_drift
        }

    def window_at(self, time: int) -> int:
        """The window that ends at a time, or next after it."""
        return min(int(np.searchsorted(self.ends, time)), len(self.ends) - 1)

    def cells(self, start: int, end: int, cohorts: Sequence[str]) -> Bools:
        """Those that hold rows of these cohorts from `start` to `end`."""
        inside = (self.ends > start) & (self.starts < end)
        return np.outer(inside, [share_rows(cohorts, [each]) for each in self.cohorts])

    def during(self, event: Event, before: int = 0) -> Bools:
        return self.cells(micros(event.onset) - before, micros(event.end), event.cohorts)

    def with_precursor(self, event: Event) -> Bools:
        start, cohorts = micros(event.precursor or event.onset), event.precursor_cohorts or event.cohorts
        early = self.cells(start, micros(event.onset), cohorts) & bool(event.precursor)
        return self.during(event) | early

    def true_classes(self) -> Ints:
        """Positions in CLASSES. A precursor has its event's class, and two kinds at once are mixed."""
        truth = np.zeros((len(self.ends), len(self.cohorts)), np.int64)
        for event in sorted(self.events, key=lambda each: each.is_drift):
            if own := CLASSES.index(event.drift_class):
                cells = self.with_precursor(event)
                taken = (truth[cells] > CLASSES.index("transient")) & (truth[cells] != own)
                truth[cells] = np.where(taken, CLASSES.index("mixed"), own)
        return truth

    def truth(self, ahead: int | None = None) -> Bools:
        """Whether drift is under way or its precursor is; or else, is under way or begins within `ahead`."""
        truth = np.zeros((len(self.ends), len(self.cohorts)), bool)
        for event in self.delays:
            truth |= self.with_precursor(event) if ahead is None else self.during(event, ahead)
        return truth

    @cached_property
    def stable(self) -> Bools:
        """By window: no event of any kind is within the horizon of its end, before or after."""
        stable = np.ones(len(self.ends), bool)
        for each in self.events:
            start = micros(each.onset) - self.horizon * each.is_drift
            stable &= (self.ends < start) | (self.ends > micros(each.end) + self.horizon)
        return stable


def _aligned(layer: Timeline, main: Timeline, name: str, more: tuple[int, ...]) -> Floats:
    """A layer's values on the model's own windows and cohorts, and never earlier than they were known."""
    aligned = np.full((*main.levels.shape, *more), np.nan)
    values = getattr(layer, name)
    if not values.size:
        return aligned
    if name != "levels":
        judged = layer.scored & ~layer.paused
        values = np.where(judged[..., None] if more else judged, values, np.nan)
    latest = np.searchsorted(layer.ends, main.ends, side="right") - 1
    fresh = (latest >= 0) & ((layer.ends[latest] > main.starts) | (name == "levels"))
    shared = [each for each in main.cohorts if each in layer.cohorts]
    own, theirs = ([line.cohorts.index(each) for each in shared] for line in (main, layer))
    aligned[np.flatnonzero(fresh)[:, None], own] = values[latest[fresh, None], theirs]
    return aligned
