"""A model's page: whether it is healthy and why, and the history of each column in each cohort."""

from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from zoneinfo import ZoneInfo

from fastapi import Response

from daews.episodes.episode import Episode, instant
from daews.history.source import TimeRange
from daews.plots import columns, overview
from daews.plots.period import CohortPeriod
from daews.plots.spec import Plot
from daews.store.episodes import EpisodeQuery, search_episodes
from daews.web.api.history import require_known, stored_history
from daews.web.pages.model_summary import ModelSummaryReader
from daews.web.pages.model_view import ModelView, offered_periods
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.pages.plot_context import plot_context
from daews.web.services import Services

_MOST_ENDED = 60  # warnings that are marked, besides the open ones


@dataclass(frozen=True)
class _PagePlots:
    overview: list[Plot]
    heat_map: Plot | None
    columns: list[str]  # in the heat map's order
    column: str | None  # the chosen one
    over_time: Plot | None
    distribution: Plot | None
    unusable: Plot | None


def add_routes(pages: PageRouter, services: Services) -> None:
    reader = ModelSummaryReader(services)

    def ended_within(model: str, period: TimeRange) -> list[Episode]:
        search = EpisodeQuery([model], open=False, min_level=2, until=instant(period.end), limit=_MOST_ENDED)
        ended = [
            (each.resolved_at, each) for each in search_episodes(services.store, search) if each.resolved_at
        ]
        ended.sort(key=itemgetter(0), reverse=True)
        return [each for end, each in ended if end > instant(period.start)]

    def show_model(request: PageRequest) -> Response:
        model = services.model(request.http.path_params["model"])
        view = ModelView.of(model, request.http.query_params)
        history = stored_history(services.store, model)
        require_known(history, model, view.cohort, view.column)
        summary, extent = reader.read(request.actor, model), history.extent()
        if not extent:
            return request.render("model.html", summary=summary, view=view, plots=None, ended=[])
        period = view.period(extent)
        ended = ended_within(model.name, period)
        episodes = [*ended, *(record.warning for record in summary.warnings)]
        context = replace(plot_context(services, model, request.root), episodes=episodes)
        shown = CohortPeriod(context, view.cohort, period)
        start, until = max(period.start, extent.start), min(period.end, extent.end)
        return request.render(
            "model.html",
            summary=summary,
            view=view,
            plots=_plots(shown, view, request.root),
            ended=ended,
            cohorts=history.cohorts(),
            periods=offered_periods(model),
            start=_local(view.start or instant(start), model.timezone),
            until=_local(view.until or instant(until), model.timezone),
        )

    pages.add_page("/models/{model}", show_model)


def _plots(shown: CohortPeriod, view: ModelView, root: str) -> _PagePlots:
    ranked = overview.ranked_columns(shown)
    column = view.column or next(iter(ranked), None)
    return _PagePlots(
        overview.overview_plots(shown),
        overview.heat_map(shown, lambda name: f"{root}{view.url(column=name)}#column", column),
        ranked if column is None or column in ranked else [column, *ranked],
        column,
        columns.column_plot(shown, column) if column else None,
        columns.period_distribution_plot(shown, column) if column else None,
        columns.unusable_plot(shown, column) if column and _has_flaws(shown, column) else None,
    )


def _has_flaws(shown: CohortPeriod, column: str) -> bool:
    return column in shown.changes and bool((shown.changes[column].unusable > 0).any())


def _local(time: datetime, zone: str) -> str:
    return f"{time.astimezone(ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
