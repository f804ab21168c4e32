"""One cohort's history over one period, on the time axis that all of its plots share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from daews.arrays import Floats
from daews.config.durations import DAY, SECOND, WEEK
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.history import series
from daews.history.axis import TimeAxis
from daews.history.resolution import resolution_to_plot
from daews.history.source import HistorySource, TimeRange
from daews.history.table import HistoryTable
from daews.plots.marks import episode_marks
from daews.plots.spec import Mark, Plot
from daews.windows.cohorts import ALL

_LONGEST_WITH_HOURS = 3 * WEEK  # beyond this, the daily cycle would hide everything else


@dataclass(frozen=True)
class PlotContext:
    """What all plots of one model share."""

    model: Model
    history: HistorySource
    zone: str | None  # None if the times are numbers of rows
    marks: Sequence[Mark] = ()  # on every plot
    episodes: Sequence[Episode] = ()  # each is marked on the plots that it concerns
    link_to: Callable[[Episode], str | None] = field(default=lambda _: None)
    points: int = 240  # about the most that a plot has


@dataclass(frozen=True)
class CohortPeriod:
    context: PlotContext
    cohort: str
    period: TimeRange

    @cached_property
    def tables(self) -> list[HistoryTable]:
        return self.context.history.read(self.cohort, self.period)

    @cached_property
    def axis(self) -> TimeAxis:
        """The spans follow each other without a gap. `all` has an entry for every window that closed."""
        model, everyone = self.context.model, self.context.history.read(ALL, self.period)
        windows = TimeAxis.of(everyone)
        if not len(windows):
            return windows
        span = int(windows.ends[-1] - windows.starts[0])
        resolution = (
            resolution_to_plot(span, self.context.points) if len(windows) > self.context.points else 0
        )
        if span > _LONGEST_WITH_HOURS:
            resolution = max(resolution, DAY)
        axis = TimeAxis.of(everyone, resolution, model.timezone)
        return axis.with_gaps() if model.window.micros else axis.stretched()

    @cached_property
    def traffic(self) -> series.TrafficSeries:
        return series.traffic_series(self.tables, self.axis)

    @cached_property
    def changes(self) -> dict[str, series.ChangeSeries]:
        return series.change_series(self.tables, self.axis)

    @property
    def windows_per_span(self) -> Floats | None:
        """None unless the windows have one length."""
        length = self.context.model.window.micros
        return np.maximum(np.round((self.axis.ends - self.axis.starts) / length), 1) if length else None

    @cached_property
    def episodes(self) -> list[Episode]:
        """Those that may concern the cohort. An episode that leads with `all` concerns every cohort."""
        return [
            episode
            for episode in self.context.episodes
            if self.cohort in (ALL, *episode.cohorts) or episode.cohorts[:1] == [ALL]
        ]

    def of_column(self, name: str) -> list[HistoryTable]:
        return series.column_tables(self.tables, name)

    def peers_of_column(self, name: str) -> list[HistoryTable]:
        if self.cohort == ALL:
            return []
        everyone = series.column_tables(self.context.history.read(ALL, self.period), name)
        return series.peers_of(self.of_column(name), everyone)

    def marks_of(self, episodes: Iterable[Episode]) -> list[Mark]:
        """Spans of firing come last, so that nothing is drawn over them."""
        marks = [
            mark
            for episode in episodes
            for mark in episode_marks(episode, self._edges[-1], self.context.link_to(episode))
        ]
        return sorted(filter(self._shows, marks), key=lambda mark: mark.style != "l1")

    def plot(self, title: str, episodes: Iterable[Episode], **fields: Any) -> Plot | None:
        """Returns a plot on this axis with these episodes marked, or None if the period has no history."""
        if not len(self.axis):
            return None
        marks = [*filter(self._shows, self.context.marks), *self.marks_of(episodes)]
        return Plot(title, edges=self._edges, zone=self.context.zone, marks=marks, **fields)

    @cached_property
    def _edges(self) -> list[float]:
        edges: list[float] = (np.append(self.axis.starts[0], self.axis.ends) / SECOND).tolist()
        return edges

    def _shows(self, mark: Mark) -> bool:
        return mark.start <= self._edges[-1] and (mark.end or mark.start) >= self._edges[0]
