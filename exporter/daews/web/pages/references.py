"""The pages that show reference versions, and the forms that propose, approve and withdraw them."""

from collections.abc import Callable

from fastapi import Response

from daews.errors import InputError
from daews.references.service import InForceForm, LiveForm, ReasonForm
from daews.references.versions import ReferenceVersion, VersionReceipt
from daews.review import permissions
from daews.review.permissions import Roles
from daews.store.access.roles import Actor
from daews.web.pages.forms import F, Refusal, parse_form, submit
from daews.web.pages.page_request import PageRequest, whole_number
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PAGE = "/references/{model}/{version}"


def add_routes(pages: PageRouter, services: Services) -> None:
    references = services.references

    def show_all(request: PageRequest, refusal: Refusal | None = None) -> Response:
        models = {name: references.versions(request.actor, name) for name in services.models}
        return request.render(
            "references.html", refusal.status if refusal else 200, models=models, refusal=refusal
        )

    def show(request: PageRequest, refusal: Refusal | None = None) -> Response:
        version = references.version(request.actor, *_model_and_version(request))
        others = [
            other
            for other in references.versions(request.actor, version.model)
            if other.layer == version.layer and other.version != version.version
        ]
        # The page compares a version with the one in force, and that one with the one that it was based on.
        in_force = next((other.version for other in others if other.state == "active"), None)
        against = request.query_number("against") or in_force or version.based_on
        differences, comparison_error = [], None
        try:
            if against and version.rows:
                differences = references.compare(request.actor, version.model, version.version, against)
        except InputError as error:
            comparison_error = str(error)
        return request.render(
            "reference.html",
            refusal.status if refusal else 200,
            version=version,
            others=others,
            against=against,
            differences=differences,
            comparison_error=comparison_error,
            obstacle=references.obstacle(request.actor, version),
            affected=references.warnings_affected(request.actor, version.model, version.version),
            refusal=refusal,
        )

    def propose(request: PageRequest) -> Response:
        model = services.model(request.http.path_params["model"]).name
        return submit(
            f"propose-{model}",
            lambda: _redirect_to(
                request, references.propose_live(request.actor, model, parse_form(LiveForm, request))
            ),
            lambda refusal: show_all(request, refusal),
        )

    def add_decision_form(
        name: str, form_type: type[F], act: Callable[[Actor, str, int, F], ReferenceVersion], roles: Roles
    ) -> None:
        def handle(request: PageRequest) -> Response:
            def attempt() -> Response:
                form = parse_form(form_type, request)
                return _redirect_to(request, act(request.actor, *_model_and_version(request), form))

            return submit(name, attempt, lambda refusal: show(request, refusal))

        pages.add_form(f"{_PAGE}/{name}", handle, roles, shown_on=_PAGE)

    pages.add_page("/references", show_all)
    pages.add_page(_PAGE, show)
    pages.add_form("/references/{model}", propose, permissions.PROPOSE_LIVE_REFERENCE, shown_on="/references")
    add_decision_form("approve", InForceForm, references.approve, permissions.APPROVE_REFERENCE)
    add_decision_form("withdraw", ReasonForm, references.withdraw, permissions.WITHDRAW_REFERENCE)
    add_decision_form("rollback", InForceForm, references.roll_back, permissions.ROLL_BACK_REFERENCE)


def _model_and_version(request: PageRequest) -> tuple[str, int]:
    path = request.http.path_params
    return path["model"], whole_number("version", path["version"])


def _redirect_to(request: PageRequest, version: ReferenceVersion) -> Response:
    query = "?repeated=1" if isinstance(version, VersionReceipt) and version.repeated else ""
    return request.redirect(f"references/{version.model}/{version.version}{query}#top")
