"""The page that shows the audit log, newest first."""

from fastapi import Response

from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PER_PAGE = 50


def add_routes(pages: PageRouter, services: Services) -> None:
    def show(request: PageRequest) -> Response:
        query = request.http.query_params
        filters = {name: query[name] for name in ("model", "subject") if query.get(name)}
        entries = services.review_service.audit(
            request.actor, before=request.query_number("before"), limit=_PER_PAGE + 1, **filters
        )
        next_query = None
        if len(entries) > _PER_PAGE:
            next_query = filters | {"before": str(entries[_PER_PAGE - 1].number)}
        return request.render(
            "audit.html",
            entries=entries[:_PER_PAGE],
            filters=filters,
            older=next_query,
            models=list(services.known_models),
        )

    pages.add_page("/audit", show)
