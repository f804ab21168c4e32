"""One warning's page, with its forms."""

from collections.abc import Callable
from typing import get_args
from urllib.parse import quote, urlencode

from fastapi import Response

from daews.review import permissions
from daews.review.documents import ActionReceipt, ReviewReceipt, ValidationReceipt, WarningView
from daews.review.forms import ActionForm, ClosingForm, EvidenceKind, ReviewForm, ValidationForm
from daews.review.permissions import Roles
from daews.store.audit import AuditEntry
from daews.web.pages.forms import Refusal, parse_form, submit
from daews.web.pages.model_status import ModelStatusReader, score_plots
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.pages.warning_plots import warning_plots
from daews.web.services import Services

_PAGE = "/warnings/{id}"

_Receipt = ReviewReceipt | ValidationReceipt | ActionReceipt


def add_routes(pages: PageRouter, services: Services) -> None:
    review_service = services.review_service
    statuses = ModelStatusReader(services)

    def show(request: PageRequest, refusal: Refusal | None = None) -> Response:
        view = review_service.view(request.actor, request.http.path_params["id"])
        warning, current = view.warning, view.current
        is_ongoing = current is not None and current.state == "ongoing"
        return request.render(
            "warning.html",
            refusal.status if refusal else 200,
            view=view,
            policy=services.known_models[warning.model].review,
            is_watched=warning.model in services.models,
            status=services.metrics_cache.statuses[warning.model],
            plots=warning_plots(services, current.as_episode(warning) if current and is_ongoing else warning),
            scores=score_plots(statuses.read(warning.model), warning),
            history=trail(request, view),
            evidence_kinds=get_args(EvidenceKind),
            refusal=refusal,
        )

    def trail(request: PageRequest, view: WarningView) -> list[AuditEntry]:
        """Returns the entries about the warning and about the references proposed from it, newest first."""
        model, subjects = view.warning.model, [view.warning.id]
        if model in services.models:
            versions = services.references.versions(request.actor, model)
            subjects += [f"v{each.version}" for each in versions if each.warning == view.warning.id]
        entries = [
            entry
            for subject in subjects
            for entry in review_service.audit(request.actor, model=model, subject=subject, limit=None)
        ]
        return sorted(entries, key=lambda entry: -entry.number)

    def review(request: PageRequest, id: str) -> _Receipt:
        return review_service.review(request.actor, id, parse_form(ReviewForm, request))

    def validate(request: PageRequest, id: str) -> _Receipt:
        return review_service.validate(request.actor, id, parse_form(ValidationForm, request))

    def authorize(request: PageRequest, id: str) -> _Receipt:
        # The form holds what it showed of every action, of which only the chosen one's applies.
        action, cohorts = request.form_value("action"), request.form.getlist("cohorts")
        form = parse_form(
            ActionForm,
            request,
            reverts=request.form.get("reverts") if action == "rollback" else None,
            cohorts=cohorts if cohorts and action == "isolate" else None,
        )
        return review_service.authorize(request.actor, id, form)

    def close(request: PageRequest, _: str) -> _Receipt:
        action = request.http.path_params["action"]
        return review_service.close(request.actor, action, parse_form(ClosingForm, request))

    def add_form(path: str, form: str, act: Callable[[PageRequest, str], _Receipt], roles: Roles) -> None:
        def handle(request: PageRequest) -> Response:
            ids = request.http.path_params

            def attempt() -> Response:
                receipt = act(request, ids["id"])
                result = {"closed": ids["action"]} if "action" in ids else {"done": receipt.entry}
                if receipt.repeated:
                    result["repeated"] = 1
                return request.redirect(f"warnings/{quote(ids['id'], safe='')}?{urlencode(result)}#top")

            return submit(form.format_map(ids), attempt, lambda refusal: show(request, refusal))

        pages.add_form(f"{_PAGE}/{path}", handle, roles, shown_on=_PAGE)

    pages.add_page(_PAGE, show)
    add_form("reviews", "review", review, permissions.REVIEW_WARNING)
    add_form("validations", "validate", validate, permissions.RECORD_VALIDATION)
    add_form("actions", "act", authorize, permissions.AUTHORIZE_ACTION)
    add_form("actions/{action}/close", "close-{action}", close, permissions.CLOSE_ACTION)
