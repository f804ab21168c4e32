"""The audit log, newest first."""

from fastapi import Response

from daews.web.pages.page_request import PageRequest
from daews.web.pages.session import Site

_PER_PAGE = 50


def add(site: Site) -> None:
    def show(visit: PageRequest) -> Response:
        query = visit.request.query_params
        filters = {name: query[name] for name in ("model", "subject") if query.get(name)}
        entries = site.sidecar.review_service.audit(
            visit.actor, before=visit.number("before"), limit=_PER_PAGE + 1, **filters
        )
        return visit.page(
            "audit.html",
            entries=entries[:_PER_PAGE],
            filters=filters,
            older=len(entries) > _PER_PAGE and filters | {"before": str(entries[_PER_PAGE - 1].number)},
            models=list(site.sidecar.known),
        )

    site.page("/audit", show)
