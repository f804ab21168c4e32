"""Each model's pauses, and the forms that add and end them."""

from fastapi import Response

from daews.review.forms import ClosingForm
from daews.review.pauses import PAUSERS, PauseForm, PauseService
from daews.web.pages.page_request import PageRequest, whole_number
from daews.web.pages.session import Site
from daews.web.pages.submit import Refusal, filled, submit

_MOST_PAST = 50


def add(site: Site) -> None:
    pauses = PauseService(site.sidecar.store, site.sidecar.models)

    def show(visit: PageRequest, refusal: Refusal | None = None, notes: list[str] | None = None) -> Response:
        found = pauses.of(visit.actor)
        return visit.page(
            "pauses.html",
            refusal.status if refusal else 200,
            coming=sorted(
                (each for each in found if each.state in ("active", "scheduled")), key=lambda each: each.start
            ),
            past=[each for each in found if each.state in ("over", "cancelled")][:_MOST_PAST],
            models=site.sidecar.models,
            refusal=refusal,
            notes=notes or [],
        )

    def pause(visit: PageRequest) -> Response:
        def attempt() -> Response:
            typed = {name: visit.form[name] for name in ("from", "until", "reason") if name in visit.form}
            cohorts = [line.strip() for line in visit.typed("cohorts").splitlines() if line.strip()]
            added = pauses.add(
                visit.actor, visit.typed("model"), PauseForm.model_validate(typed | {"cohorts": cohorts})
            )
            return show(visit, notes=added.notes) if added.notes else visit.go_to("pauses#top")

        return submit("add", attempt, lambda refusal: show(visit, refusal))

    def end(visit: PageRequest) -> Response:
        named = visit.request.path_params

        def attempt() -> Response:
            pauses.end(
                visit.actor, named["model"], whole_number("id", named["id"]), filled(ClosingForm, visit)
            )
            return visit.go_to("pauses#top")

        return submit("end", attempt, lambda refusal: show(visit, refusal))

    site.page("/pauses", show)
    site.form("/pauses", pause, PAUSERS)
    site.form("/pauses/{model}/{id}/end", end, PAUSERS)
