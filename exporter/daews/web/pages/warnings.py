"""The list of warnings, one warning, and what people decide about it."""

from collections.abc import Callable
from typing import TypeVar, get_args
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel

from daews.review.forms import ActionForm, ClosingForm, EvidenceKind, ReviewForm, ValidationForm
from daews.review.pauses import PauseService
from daews.review.records import Signed, WarningRecord
from daews.store.access.roles import Actor, Role
from daews.store.episodes import EpisodeQuery
from daews.web.api.models import overview
from daews.web.pages.model_status import ModelStatusReader
from daews.web.pages.page_request import PageRequest
from daews.web.pages.session import Site
from daews.web.pages.submit import Refusal, filled, submit

_PER_PAGE = 50
_MOST_OPEN = 1000
_MOST_TRENDS = 2
_MOST_HISTORY = 50

F = TypeVar("F", bound=BaseModel)


def add(site: Site) -> None:
    sidecar, review_service, standings = (
        site.sidecar,
        site.sidecar.review_service,
        ModelStatusReader(site.sidecar),
    )
    names, deciders = list(sidecar.models), (Role.REVIEWER, Role.APPROVER)
    pauses = PauseService(sidecar.store, sidecar.models)

    def front(visit: PageRequest) -> Response:
        records = review_service.records(visit.actor, EpisodeQuery(names, open=True, limit=_MOST_OPEN))
        records.sort(key=lambda each: (each.standing in ("dismiss", "data_issue"), -_urgency(each)))
        return visit.page(
            "front.html",
            records=records[:_PER_PAGE],
            has_more=len(records) > _PER_PAGE,
            actions=[action for name in names for action in review_service.live_actions(visit.actor, name)],
            pauses=[each for each in pauses.of(visit.actor) if each.state == "active"],
            proposals=[
                version
                for name in names
                for version in sidecar.references.versions(visit.actor, name)
                if version.state == "proposed"
            ],
            models=[
                (overview(model, sidecar.metrics_cache.statuses[name]), standings.of(name))
                for name, model in sidecar.models.items()
            ],
        )

    def every(visit: PageRequest) -> Response:
        offset = visit.number("offset") or 0
        records = review_service.records(
            visit.actor, EpisodeQuery(list(sidecar.known), limit=_PER_PAGE + 1, offset=offset)
        )
        following = offset + _PER_PAGE if len(records) > _PER_PAGE else None
        return visit.page("warnings.html", records=records[:_PER_PAGE], following=following)

    def show(visit: PageRequest, refusal: Refusal | None = None) -> Response:
        case = review_service.case(visit.actor, visit.request.path_params["id"])
        warning, standing = case.warning, standings.of(case.warning.model)
        return visit.page(
            "warning.html",
            refusal.status if refusal else 200,
            case=case,
            policy=sidecar.known[warning.model].review,
            status=sidecar.metrics_cache.statuses[warning.model],
            unscored=standing.unscored,
            trends=standing.trends(warning, _MOST_TRENDS),
            history=review_service.audit(
                visit.actor, model=warning.model, subject=warning.id, limit=_MOST_HISTORY
            ),
            evidence_kinds=get_args(EvidenceKind),
            refusal=refusal,
        )

    def form(path: str, kind: type[F], act: Callable[[Actor, str, F], Signed], *roles: Role) -> None:
        def handle(visit: PageRequest) -> Response:
            ids = visit.request.path_params
            subject = ids.get("action", ids["id"])

            def attempt() -> Response:
                done = act(visit.actor, subject, filled(kind, visit))
                shown = "#actions" if "action" in ids else f"?done={done.entry}#top"
                return visit.go_to(f"warnings/{quote(ids['id'], safe='')}{shown}")

            return submit(ids.get("action", path), attempt, lambda refusal: show(visit, refusal))

        site.form(f"/warnings/{{id}}/{path}", handle, roles)

    site.page("/", front)
    site.page("/warnings", every)
    site.page("/warnings/{id}", show)
    form("reviews", ReviewForm, review_service.review, Role.REVIEWER)
    form("validations", ValidationForm, review_service.validate, *deciders)
    form("actions", ActionForm, review_service.authorize, *deciders)
    form("actions/{action}/close", ClosingForm, review_service.close, Role.APPROVER)


def _urgency(record: WarningRecord) -> int:
    """A broken pipeline cannot wait as emerging drift can."""
    return 3 if record.warning.kind == "quality" else record.level
