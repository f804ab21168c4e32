"""Chooses the plot that shows an episode best, and the period around it."""

from dataclasses import replace

from daews.config.durations import SECOND
from daews.episodes.episode import Episode
from daews.history.source import TimeRange
from daews.plots import columns, overview
from daews.plots.marks import onset_mark
from daews.plots.period import CohortPeriod, PlotContext
from daews.plots.spec import Plot
from daews.windows.cohorts import ALL

_MARGIN_WINDOWS = 48
_CHECKS_OF_UNUSABLE_VALUES = ("missing", "range", "schema", "type")


def around_episode(context: PlotContext, episode: Episode) -> CohortPeriod | None:
    """Returns its leading cohort's history, from as long before it as it lasted. None if there is none."""
    if not (extent := context.history.extent()):
        return None
    start = round(episode.since.timestamp() * SECOND)
    end = round(episode.resolved_at.timestamp() * SECOND) if episode.resolved_at else extent.end
    least = _MARGIN_WINDOWS * context.model.window.micros or (extent.end - extent.start) // 4 + 1
    margin = max(end - start, least)
    context = replace(context, marks=[*context.marks, onset_mark(episode)], episodes=[episode])
    cohort = episode.cohorts[0] if episode.cohorts else ALL
    return CohortPeriod(context, cohort, TimeRange(start - margin, end + margin // 2))


def leading_column(view: CohortPeriod, episode: Episode) -> str | None:
    """Returns the first column that the episode names and that has a history."""
    if overview.is_about_loss(episode) or overview.is_about_rows(episode):
        return None
    return next((name for name in episode.features if view.of_column(name)), None)


def episode_plot(view: CohortPeriod, episode: Episode) -> Plot | None:
    if column := leading_column(view, episode):
        checks = [finding.signal for finding in episode.evidence if finding.feature == column]
        if checks and checks[0] in _CHECKS_OF_UNUSABLE_VALUES:
            return columns.unusable_plot(view, column)
        return columns.column_plot(view, column)
    if overview.is_about_rows(episode):
        plot = overview.traffic_plot(view)
    elif overview.is_about_loss(episode):
        plot = overview.loss_plot(view)
    else:
        plot = overview.heat_map(view, lambda _: None)
    return plot if not plot or view.cohort == ALL else replace(plot, title=f"{plot.title} in {view.cohort}")
