"""Defines a trial: what a method reported for one stream or fold, beside what was true."""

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
    """One stream's outputs and labelled events.

    Arrays are [window, cohort], with NaN where there is no score. Times are microseconds.
    """

    events: Sequence[Event]
    alerts: Sequence[Alert]
    horizon: int
    starts: Ints
    ends: Ints
    cohorts: tuple[str, ...] = ("all",)
    incidents: Sequence[Alert] = field(default_factory=list)  # of data quality
    levels: Ints | None = None
    faulty: Bools | None = None
    scores: Floats | None = None  # of the statistical detectors
    probability: Floats | None = None
    classes: Floats | None = None  # [window, cohort, class]

    @classmethod
    def of(cls, history: History, events: Sequence[Event], horizon: int) -> Self:
        """Builds a trial from a replay. The model's value is the highest among its layers."""
        main = history.timeline
        layers = [main, *history.layers.values()]

        def stacked(name: str, *extra_axes: int) -> Floats:
            return np.stack([_aligned(each, main, name, extra_axes) for each in layers])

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
        """The median length of a window."""
        return float(np.median(self.ends - self.starts))

    @cached_property
    def matches(self) -> list[AlertMatch]:
        return match(self.alerts, self.events, self.horizon)

    @cached_property
    def delays(self) -> dict[Event, float]:
        """The delay of each drift event in windows, which is NaN for an event that was missed."""
        found = {each.event: each.alert.at for each in self.matches if each.outcome == "detection"}
        return {
            each: (found[each] - micros(each.onset)) / self.window if each in found else np.nan
            for each in self.events
            if each.is_drift
        }

    def window_at(self, time: int) -> int:
        """Returns the first window that ends at or after a time."""
        return min(int(np.searchsorted(self.ends, time)), len(self.ends) - 1)

    def cells(self, start: int, end: int, cohorts: Sequence[str]) -> Bools:
        """Marks the windows and cohorts that hold rows of these cohorts from `start` to `end`."""
        inside = (self.ends > start) & (self.starts < end)
        return np.outer(inside, [share_rows(cohorts, [each]) for each in self.cohorts])

    def during(self, event: Event, before: int = 0) -> Bools:
        return self.cells(micros(event.onset) - before, micros(event.end), event.cohorts)

    def with_precursor(self, event: Event) -> Bools:
        start, cohorts = micros(event.precursor or event.onset), event.precursor_cohorts or event.cohorts
        early = self.cells(start, micros(event.onset), cohorts) & bool(event.precursor)
        return self.during(event) | early

    def true_classes(self) -> Ints:
        """Returns positions in CLASSES. A precursor has its event's class; two kinds at once are mixed."""
        truth = np.zeros((len(self.ends), len(self.cohorts)), np.int64)
        for event in sorted(self.events, key=lambda each: each.is_drift):
            if event_class := CLASSES.index(event.drift_class):
                cells = self.with_precursor(event)
                has_other_drift = (truth[cells] > CLASSES.index("transient")) & (truth[cells] != event_class)
                truth[cells] = np.where(has_other_drift, CLASSES.index("mixed"), event_class)
        return truth

    def truth(self, ahead: int | None = None) -> Bools:
        """Marks where drift or its precursor is under way.

        With `ahead`, it instead marks where drift is under way or begins within that time.
        """
        truth = np.zeros((len(self.ends), len(self.cohorts)), bool)
        for event in self.delays:
            truth |= self.with_precursor(event) if ahead is None else self.during(event, ahead)
        return truth

    @cached_property
    def stable(self) -> Bools:
        """Marks the windows that end outside every event and its horizon."""
        stable = np.ones(len(self.ends), bool)
        for event in self.events:
            start = micros(event.onset) - (self.horizon if event.is_drift else 0)
            stable &= (self.ends < start) | (self.ends > micros(event.end) + self.horizon)
        return stable


def _aligned(layer: Timeline, main: Timeline, name: str, extra_axes: tuple[int, ...]) -> Floats:
    """Returns a layer's values on the model's windows and cohorts, never earlier than they were known."""
    aligned = np.full((*main.levels.shape, *extra_axes), np.nan)
    values = getattr(layer, name)
    if not values.size:
        return aligned
    if name != "levels":
        judged = layer.scored & ~layer.paused
        values = np.where(judged[..., None] if extra_axes else judged, values, np.nan)
    latest = np.searchsorted(layer.ends, main.ends, side="right") - 1
    fresh = (latest >= 0) & ((layer.ends[latest] > main.starts) | (name == "levels"))
    shared = [each for each in main.cohorts if each in layer.cohorts]
    main_cohorts, layer_cohorts = (
        [timeline.cohorts.index(each) for each in shared] for timeline in (main, layer)
    )
    aligned[np.flatnonzero(fresh)[:, None], main_cohorts] = values[latest[fresh, None], layer_cohorts]
    return aligned
