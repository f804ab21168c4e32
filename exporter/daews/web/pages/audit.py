"""The page that shows the audit log, newest first."""

from fastapi import Response

from daews.web.pages.list_filters import AuditListFilters
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PER_PAGE = 50


def add_routes(pages: PageRouter, services: Services) -> None:
    review_service = services.review_service

    def show(request: PageRequest) -> Response:
        filters = AuditListFilters.of(request)
        since, until = filters.span(request.zone(filters.model))
        wanted = filters.model_dump() | {"since": since, "until": until}
        entries = review_service.audit(request.actor, limit=_PER_PAGE + 1, **wanted)
        return request.render(
            "audit.html",
            entries=entries[:_PER_PAGE],
            older=filters.query(before=entries[_PER_PAGE - 1].number) if entries[_PER_PAGE:] else None,
            filters=filters,
            people=review_service.people(request.actor),
        )

    pages.add_page("/audit", show)
