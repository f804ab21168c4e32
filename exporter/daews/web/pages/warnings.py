"""The list of warnings, and one warning's page with its forms."""

from collections.abc import Callable
from typing import TypeVar, get_args
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel

from daews.review import permissions
from daews.review.documents import Signed
from daews.review.forms import ActionForm, ClosingForm, EvidenceKind, ReviewForm, ValidationForm
from daews.review.permissions import Roles
from daews.store.access.roles import Actor
from daews.store.episodes import EpisodeQuery
from daews.web.pages.forms import Refusal, parse_form, submit
from daews.web.pages.model_status import ModelStatusReader, score_trends
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PER_PAGE = 50
_MAX_TRENDS = 2
_MAX_HISTORY = 50

F = TypeVar("F", bound=BaseModel)


def add_routes(pages: PageRouter, services: Services) -> None:
    review_service = services.review_service
    statuses = ModelStatusReader(services)

    def show_all(request: PageRequest) -> Response:
        offset = request.query_number("offset") or 0
        records = review_service.records(
            request.actor, EpisodeQuery(list(services.known_models), limit=_PER_PAGE + 1, offset=offset)
        )
        next_offset = offset + _PER_PAGE if len(records) > _PER_PAGE else None
        return request.render("warnings.html", records=records[:_PER_PAGE], next_offset=next_offset)

    def show(request: PageRequest, refusal: Refusal | None = None) -> Response:
        view = review_service.view(request.actor, request.http.path_params["id"])
        warning = view.warning
        model_status = statuses.read(warning.model)
        return request.render(
            "warning.html",
            refusal.status if refusal else 200,
            view=view,
            policy=services.known_models[warning.model].review,
            status=services.metrics_cache.statuses[warning.model],
            unscored=model_status.unscored_cohorts,
            trends=score_trends(model_status, warning)[:_MAX_TRENDS],
            history=review_service.audit(
                request.actor, model=warning.model, subject=warning.id, limit=_MAX_HISTORY
            ),
            evidence_kinds=get_args(EvidenceKind),
            refusal=refusal,
        )

    def add_form(path: str, form_type: type[F], act: Callable[[Actor, str, F], Signed], roles: Roles) -> None:
        def handle(request: PageRequest) -> Response:
            ids = request.http.path_params
            subject = ids.get("action", ids["id"])

            def attempt() -> Response:
                done = act(request.actor, subject, parse_form(form_type, request))
                fragment = "#actions" if "action" in ids else f"?done={done.entry}#top"
                return request.redirect(f"warnings/{quote(ids['id'], safe='')}{fragment}")

            return submit(ids.get("action", path), attempt, lambda refusal: show(request, refusal))

        pages.add_form(f"/warnings/{{id}}/{path}", handle, roles)

    pages.add_page("/warnings", show_all)
    pages.add_page("/warnings/{id}", show)
    add_form("reviews", ReviewForm, review_service.review, permissions.REVIEW_WARNING)
    add_form("validations", ValidationForm, review_service.validate, permissions.RECORD_VALIDATION)
    add_form("actions", ActionForm, review_service.authorize, permissions.AUTHORIZE_ACTION)
    add_form("actions/{action}/close", ClosingForm, review_service.close, permissions.CLOSE_ACTION)
