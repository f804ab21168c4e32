"""The page that lists pauses, and the forms that add and end them."""

from collections.abc import Sequence

from fastapi import Response

from daews.review import permissions
from daews.review.forms import ClosingForm
from daews.review.pauses import MAX_PAUSE_REASON, PauseForm, PauseService
from daews.web.pages.forms import Refusal, parse_form, submit
from daews.web.pages.page_request import PageRequest, whole_number
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_MAX_PAST = 50


def add_routes(pages: PageRouter, services: Services) -> None:
    pauses = PauseService(services.store, services.models)

    def show(request: PageRequest, refusal: Refusal | None = None, notes: Sequence[str] = ()) -> Response:
        found = pauses.find(request.actor)
        coming = [pause for pause in found if pause.state in ("active", "scheduled")]
        past = [pause for pause in found if pause.state in ("over", "cancelled")]
        chosen = request.form_value("model") or request.http.query_params.get("model")
        if len(services.models) == 1:
            chosen = chosen or next(iter(services.models))
        return request.render(
            "pauses.html",
            refusal.status if refusal else 200,
            coming=sorted(coming, key=lambda pause: pause.start),
            past=past[:_MAX_PAST],
            models=services.models,
            chosen=chosen,
            cohorts=pauses.cohorts(request.actor, chosen) if chosen else [],
            max_reason=MAX_PAUSE_REASON,
            refusal=refusal,
            notes=notes,
        )

    def add(request: PageRequest) -> Response:
        def attempt() -> Response:
            form = parse_form(PauseForm, request, cohorts=request.form.getlist("cohorts"))
            added = pauses.add(request.actor, request.form_value("model"), form)
            return show(request, notes=added.notes) if added.notes else request.redirect("pauses#top")

        return submit("add", attempt, lambda refusal: show(request, refusal))

    def end(request: PageRequest) -> Response:
        path = request.http.path_params

        def attempt() -> Response:
            pauses.end(
                request.actor, path["model"], whole_number("id", path["id"]), parse_form(ClosingForm, request)
            )
            return request.redirect("pauses#top")

        return submit(f"end-{path['id']}", attempt, lambda refusal: show(request, refusal))

    pages.add_page("/pauses", show)
    pages.add_form("/pauses", add, permissions.PAUSE, shown_on="/pauses")
    pages.add_form("/pauses/{model}/{id}/end", end, permissions.PAUSE, shown_on="/pauses")
