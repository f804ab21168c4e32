"""The plots of a warning's page, which come from the model's history and so show the present."""

from dataclasses import dataclass, replace

import numpy as np

from daews.episodes.episode import Episode, instant
from daews.history.axis import TimeAxis
from daews.history.series import traffic_series
from daews.history.source import TimeRange
from daews.history.table import HistoryTable
from daews.plots.columns import period_distribution_plot
from daews.plots.episodes import around_episode, episode_plot, leading_column
from daews.plots.spec import Plot
from daews.store.episodes import micros
from daews.web.pages.model_view import ModelView
from daews.web.pages.plot_context import plot_context
from daews.web.services import Services

_RECENT_ROWS = 500  # enough for a histogram's shape to show


@dataclass(frozen=True)
class WarningPlots:
    over_time: Plot | None = None
    now: Plot | None = None  # the leading column's distribution in the newest windows of an open warning
    link: str | None = None  # to the same column, cohort and period on the model's page, from the root


def warning_plots(services: Services, episode: Episode, root: str = "../") -> WarningPlots:
    """`root` is the path from the page to the root."""
    model = services.known_models[episode.model]
    view = around_episode(plot_context(services, model, root), episode)
    if not view:
        return WarningPlots()
    column, now = leading_column(view, episode), None
    if column and not episode.resolved_at:
        recent = replace(view, period=_newest_windows(view.tables, micros(episode.since)))
        now = period_distribution_plot(recent, column, "now")
    until = instant(view.period.end) if episode.resolved_at else None
    link = ModelView(model.name, column, view.cohort, start=instant(view.period.start), until=until).url()
    return WarningPlots(episode_plot(view, episode), now, link if model.name in services.models else None)


def _newest_windows(tables: list[HistoryTable], since: int) -> TimeRange:
    """Returns the fewest that hold enough rows, but none from before `since`."""
    axis = TimeAxis.of(tables)
    if not len(axis):
        return TimeRange(since, since)
    rows_from_newest = np.cumsum(traffic_series(tables, axis).rows[::-1])
    count = min(int(rows_from_newest.searchsorted(_RECENT_ROWS)) + 1, len(axis))
    # A batch may begin and end at one instant, and a range takes in only what overlaps it.
    start = min(int(axis.starts[-count]), int(axis.ends[-count]) - 1)
    return TimeRange(max(start, since), int(axis.ends[-1]) + 1)
