"""Chooses the plots of one model's report, so that the file stays small however large the model is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import ratio
from daews.config.outcome import ESTIMATED
from daews.episodes.episode import Episode, instant
from daews.history.source import TimeRange
from daews.plots import columns, overview
from daews.plots.episodes import around_episode, episode_plot
from daews.plots.marks import pause_mark, release_marks
from daews.plots.period import CohortPeriod, PlotContext
from daews.plots.spec import Plot, Series, rounded
from daews.report.levels import levels_plot, most_troubled_first
from daews.report.ranking import ranked
from daews.report.replay_result import ReplayResult
from daews.windows.cohorts import ALL
from daews.windows.pauses import spans_of

_POINTS, _POINTS_OF_EPISODE = 370, 120  # a year has a point for each day
_FEWEST_POINTS = 60  # where there are very many columns
_PLOTTED_EPISODES = 30
_COLUMN_PLOTS = 36  # of all cohorts together; `all` gets one for every column in any case


@dataclass(frozen=True)
class ColumnPlots:
    anchor: str
    over_time: Plot | None
    distribution: Plot | None


class ModelPlots:
    def __init__(self, result: ReplayResult, anchor: str) -> None:
        """`anchor` is the id of the model's section, which begins the ids within it."""
        self._result, self.anchor = result, anchor
        history, model = result.history, result.history.model
        self.alerts, self.unnotified, self.weak_signals = (
            ranked(episodes, history.timeline)
            for episodes in (result.alerts, result.unnotified, result.weak_signals)
        )
        in_order = [each.episode for each in (*self.alerts, *self.unnotified, *self.weak_signals)]
        self._ranks = {episode.id: rank for rank, episode in enumerate(in_order, 1)}
        pauses = [
            pause_mark(instant(span.start), instant(span.until), pause.reason, pause.cohorts)
            for pause, span in zip(model.pauses, spans_of(model.pauses, model.timezone), strict=True)
        ]
        self._context = PlotContext(
            model,
            history.columns,
            zone=model.timezone if model.timestamp else None,
            marks=[*pauses, *release_marks(model, history.columns)],
            episodes=[*result.alerts, *result.unnotified],
            link_to=lambda episode: f"#{self.anchor_of(episode)}",
            points=_POINTS,
        )
        self._whole = CohortPeriod(self._context, ALL, history.columns.extent() or TimeRange(0, 0))
        self._columns = overview.ranked_columns(self._whole)

    def anchor_of(self, episode: Episode) -> str:
        return f"{self.anchor}-{self._ranks[episode.id]}"

    def overview(self) -> list[Plot]:
        return overview.overview_plots(self._whole)

    def heat_map(self) -> Plot | None:
        return overview.heat_map(self._whole, lambda name: f"#{self._column_anchor(0, name)}")

    def levels(self) -> list[Plot]:
        history = self._result.history
        layers = {f"Levels in the {name} layer": timeline for name, timeline in history.layers.items()}
        timelines = {"Levels by cohort": history.timeline} | layers
        return [
            plot
            for title, each in timelines.items()
            if (plot := levels_plot(each, title, self._context.zone))
        ]

    def performance(self) -> Plot | None:
        """Plots a classifier's accuracy. For a regression, the loss is the measure of performance."""
        table, axis = self._result.history.performance, self._whole.axis
        if table is None or not len(axis):
            return None
        spans = axis.ends.searchsorted(table["end"].to_numpy()).clip(0, len(axis) - 1)
        lines = []
        for name, weight, label, style in (
            (f"{ESTIMATED}accuracy", "rows", "estimated without labels", "estimate"),
            ("accuracy", "labels", "measured", "live"),
        ):
            if name in table and table[name].count():
                weights = (table[weight] * table[name].is_not_null()).to_numpy()
                totals = np.bincount(spans, table[name].fill_null(0).to_numpy() * weights, len(axis))
                means = ratio(totals, np.bincount(spans, weights, len(axis)), np.nan)
                lines.append(Series(label, rounded(means), style))
        note = (
            "Where the lines move together, the inputs made the task harder or easier. "
            "Where they part, the labels changed, or only some rows got one."
        )
        return self._whole.plot("Accuracy", (), series=lines, percent=True, note=note) if lines else None

    def is_plotted(self, episode: Episode) -> bool:
        return self._ranks[episode.id] <= _PLOTTED_EPISODES

    def over_time(self, episode: Episode) -> Plot | None:
        view = around_episode(replace(self._context, points=_POINTS_OF_EPISODE), episode)
        return episode_plot(view, episode) if view else None

    def by_cohort(self) -> Iterator[tuple[str, list[ColumnPlots]]]:
        """Yields every column's plots for `all`, and then for as many of the most troubled cohorts as fit."""
        if not self._columns:
            return
        timeline = self._result.history.timeline
        points = np.clip(_POINTS * _COLUMN_PLOTS // len(self._columns), _FEWEST_POINTS, _POINTS)
        context = replace(self._context, points=int(points))
        for cohort in most_troubled_first(timeline)[: max(_COLUMN_PLOTS // len(self._columns), 1)]:
            view = replace(self._whole, context=context, cohort=timeline.cohorts[cohort])
            plots = [
                ColumnPlots(
                    self._column_anchor(cohort, name),
                    columns.column_plot(view, name),
                    columns.period_distribution_plot(view, name, "the whole replay"),
                )
                for name in self._columns
            ]
            yield view.cohort, plots

    def _column_anchor(self, cohort: int, name: str) -> str:
        return f"{self.anchor}-cohort-{cohort}-column-{self._columns.index(name) + 1}"
