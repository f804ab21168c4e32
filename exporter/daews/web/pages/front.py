"""The front page, which lists the models with the most urgent first."""

from dataclasses import replace

from fastapi import Response

from daews.config.schema import Model
from daews.plots.overview import loss_plot, traffic_plot
from daews.plots.period import CohortPeriod, PlotContext
from daews.plots.spec import Plot
from daews.web.api.history import stored_history
from daews.web.pages.model_summary import ModelSummaryReader
from daews.web.pages.model_view import ModelView
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services
from daews.windows.cohorts import ALL

_PLOTTED_MODELS = 6
_POINTS, _HEIGHT = 100, 160


def add_routes(pages: PageRouter, services: Services) -> None:
    reader = ModelSummaryReader(services)

    def recent_plot(model: Model) -> Plot | None:
        history = stored_history(services.store, model)
        if not (extent := history.extent()):
            return None
        context = PlotContext(model, history, model.timezone, points=_POINTS)
        view = CohortPeriod(context, ALL, ModelView.of(model, {}).period(extent))
        plot = loss_plot(view) or traffic_plot(view)
        return plot and replace(plot, height=_HEIGHT, note="", zoomable=False)

    def show_front(request: PageRequest) -> Response:
        summaries = [reader.read(request.actor, model) for model in services.models.values()]
        summaries.sort(key=lambda summary: -summary.health.urgency)
        return request.render(
            "front.html",
            summaries=summaries,
            plots={each.model.name: recent_plot(each.model) for each in summaries[:_PLOTTED_MODELS]},
            rollbacks=[
                action
                for name in services.models
                for action in services.review_service.live_actions(request.actor, name)
                if action.rollback_due
            ],
            proposals=[
                version
                for name in services.models
                for version in services.references.versions(request.actor, name)
                if version.state == "proposed"
            ],
        )

    pages.add_page("/", show_front)
