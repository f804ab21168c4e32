"""The list of warnings, with the most urgent first, below the decisions that wait for somebody."""

from fastapi import Response

from daews.review.documents import Action
from daews.store.episodes import EpisodeQuery
from daews.web.pages.list_filters import WarningListFilters
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PER_PAGE = 50


def add_routes(pages: PageRouter, services: Services) -> None:
    review_service = services.review_service

    def show(request: PageRequest) -> Response:
        filters = WarningListFilters.of(request)
        names = list(services.known_models)
        if filters.model:
            names = [filters.model if filters.model in names else services.model(filters.model).name]
        since, until = filters.span(request.zone(filters.model))
        query = EpisodeQuery(
            names,
            open={"all": None, "open": True, "ended": False}[filters.state],
            since=since,
            until=until,
            person=filters.person,
            limit=_PER_PAGE + 1,
            offset=filters.offset,
        )
        records = review_service.records_by_urgency(request.actor, query)
        watched = [name for name in names if name in services.models]
        actions = [action for name in watched for action in review_service.live_actions(request.actor, name)]
        versions = [each for name in watched for each in services.references.versions(request.actor, name)]
        return request.render(
            "warnings.html",
            records=records[:_PER_PAGE],
            older=filters.query(offset=filters.offset + _PER_PAGE) if records[_PER_PAGE:] else None,
            actions=sorted(actions, key=_action_rank),
            proposals=[version for version in versions if version.state == "proposed"],
            filters=filters,
            people=review_service.people(request.actor),
        )

    pages.add_page("/warnings", show)


def _action_rank(action: Action) -> tuple[bool, bool]:
    """A rollback that is due comes first, and then a hand-off that fails."""
    return not action.rollback_due, not action.problem
