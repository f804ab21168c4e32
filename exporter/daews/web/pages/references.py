"""Each model's reference versions: what they change, their checks, and their approval."""

from collections.abc import Callable

from fastapi import Response

from daews.errors import InputError
from daews.references.service import LiveForm, ReasonForm
from daews.references.versions import ReferenceVersion
from daews.store.access.roles import Actor, Role
from daews.web.pages.page_request import PageRequest, whole_number
from daews.web.pages.session import Site
from daews.web.pages.submit import Refusal, filled, submit

_PROPOSERS = (Role.REVIEWER, Role.APPROVER)


def add(site: Site) -> None:
    library, names = site.sidecar.references, list(site.sidecar.models)

    def every(visit: PageRequest, refusal: Refusal | None = None) -> Response:
        models = {name: library.versions(visit.actor, name) for name in names}
        return visit.page(
            "references.html", refusal.status if refusal else 200, models=models, refusal=refusal
        )

    def show(visit: PageRequest, refusal: Refusal | None = None) -> Response:
        version = library.version(visit.actor, *_named(visit))
        others = [
            each
            for each in library.versions(visit.actor, version.model)
            if each.layer == version.layer and each.version != version.version
        ]
        # What a proposal or a rollback would change, and what the version in force did change.
        in_force = next((each.version for each in others if each.state == "active"), None)
        against = visit.number("against") or in_force or version.based_on
        differences, trouble = [], None
        try:
            if against and version.rows:
                differences = library.compare(visit.actor, version.model, version.version, against)
        except InputError as error:
            trouble = str(error)
        return visit.page(
            "reference.html",
            refusal.status if refusal else 200,
            version=version,
            others=others,
            against=against,
            differences=differences,
            trouble=trouble,
            obstacle=library.obstacle(visit.actor, version),
            refusal=refusal,
        )

    def propose(visit: PageRequest) -> Response:
        model = site.sidecar.model(visit.request.path_params["model"]).name
        return submit(
            model,
            lambda: _go_to(visit, library.propose_live(visit.actor, model, filled(LiveForm, visit))),
            lambda refusal: every(visit, refusal),
        )

    def form(name: str, act: Callable[[Actor, str, int, ReasonForm], ReferenceVersion], *roles: Role) -> None:
        def handle(visit: PageRequest) -> Response:
            return submit(
                name,
                lambda: _go_to(visit, act(visit.actor, *_named(visit), filled(ReasonForm, visit))),
                lambda refusal: show(visit, refusal),
            )

        site.form(f"/references/{{model}}/{{version}}/{name}", handle, roles)

    site.page("/references", every)
    site.page("/references/{model}/{version}", show)
    site.form("/references/{model}", propose, _PROPOSERS)
    form("approve", library.approve, Role.APPROVER)
    form("withdraw", library.withdraw, *_PROPOSERS)
    form("rollback", library.roll_back, Role.APPROVER)


def _named(visit: PageRequest) -> tuple[str, int]:
    named = visit.request.path_params
    return named["model"], whole_number("version", named["version"])


def _go_to(visit: PageRequest, version: ReferenceVersion) -> Response:
    return visit.go_to(f"references/{version.model}/{version.version}#top")
