"""The page that lists pauses, and the forms that add and end them."""

from fastapi import Response

from daews.review import permissions
from daews.review.forms import ClosingForm
from daews.review.pauses import PauseForm, PauseService
from daews.web.pages.forms import Refusal, parse_form, submit
from daews.web.pages.page_request import PageRequest, whole_number
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_MAX_PAST = 50


def add_routes(pages: PageRouter, services: Services) -> None:
    pauses = PauseService(services.store, services.models)

    def show(
        request: PageRequest, refusal: Refusal | None = None, notes: list[str] | None = None
    ) -> Response:
        found = pauses.find(request.actor)
        coming = [pause for pause in found if pause.state in ("active", "scheduled")]
        past = [pause for pause in found if pause.state in ("over", "cancelled")]
        return request.render(
            "pauses.html",
            refusal.status if refusal else 200,
            coming=sorted(coming, key=lambda pause: pause.start),
            past=past[:_MAX_PAST],
            models=services.models,
            refusal=refusal,
            notes=notes or [],
        )

    def add(request: PageRequest) -> Response:
        def attempt() -> Response:
            typed = {name: request.form[name] for name in ("from", "until", "reason") if name in request.form}
            cohorts = [line.strip() for line in request.form_value("cohorts").splitlines() if line.strip()]
            form = PauseForm.model_validate(typed | {"cohorts": cohorts})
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

        return submit("end", attempt, lambda refusal: show(request, refusal))

    pages.add_page("/pauses", show)
    pages.add_form("/pauses", add, permissions.PAUSE)
    pages.add_form("/pauses/{model}/{id}/end", end, permissions.PAUSE)
