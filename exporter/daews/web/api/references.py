"""The routes for the versions of a model's reference. ReferenceService has their rules."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from daews.ingest.formats.dispatch import parse_body
from daews.references.service import InForceForm, LiveForm, ReasonForm
from daews.references.versions import DrawnDifference, ReferenceVersion, VersionReceipt, WarningsAffected
from daews.review import permissions
from daews.review.permissions import ANONYMOUS
from daews.store.access.roles import Actor
from daews.web.api.rows import ROWS_BODY
from daews.web.form_route import FormRoute
from daews.web.services import Services


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/models/{model}/references", route_class=FormRoute)
    reference_service = services.references
    authorizer = services.authorizer
    may_read = [Depends(authorizer.allow(*permissions.READ))]

    @routes.get("", dependencies=may_read)
    def list_references(model: str) -> list[ReferenceVersion]:
        """Lists the versions of the reference, newest first."""
        return reference_service.versions(ANONYMOUS, model)

    @routes.get("/{version}", dependencies=may_read)
    def get_reference(model: str, version: int) -> ReferenceVersion:
        """Returns one version with its checks."""
        return reference_service.version(ANONYMOUS, model, version)

    @routes.get("/{version}/comparison", dependencies=may_read)
    def compare_reference(model: str, version: int, against: int | None = None) -> list[DrawnDifference]:
        """Compares a version with the one in force, unless `against` names another."""
        return reference_service.compare(ANONYMOUS, model, version, against)

    @routes.get("/{version}/warnings", dependencies=may_read)
    def list_affected_warnings(model: str, version: int) -> WarningsAffected:
        """Says which open warnings would end if the version came into force now, and which would stay."""
        return reference_service.warnings_affected(ANONYMOUS, model, version)

    @routes.post("")
    def propose_live(
        model: str,
        form: LiveForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.PROPOSE_LIVE_REFERENCE))],
    ) -> VersionReceipt:
        """Proposes recent live traffic as the reference."""
        return reference_service.propose_live(actor, model, form)

    @routes.put("/file", openapi_extra={"requestBody": ROWS_BODY})
    async def propose_file(
        model: str,
        request: Request,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.PROPOSE_REFERENCE_FILE))],
        form: Annotated[ReasonForm, Query()],
    ) -> ReferenceVersion:
        """Proposes the body's rows as the reference.

        They may be in any format that daews reads. This is a PUT because no other site's form can send one.
        """
        async with services.body_reader.read(request) as body:
            parsed = await run_in_threadpool(parse_body, body, request.headers.get("content-type", ""))
            return await run_in_threadpool(
                reference_service.propose_file, actor, model, parsed, "the file", form
            )

    @routes.post("/{version}/approval")
    def approve_reference(
        model: str,
        version: int,
        form: InForceForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.APPROVE_REFERENCE))],
    ) -> VersionReceipt:
        """Puts a proposed version in force.

        If `seen_version` is given and another version is in force by now, the answer is 409.
        """
        return reference_service.approve(actor, model, version, form)

    @routes.post("/{version}/rollback")
    def roll_back_reference(
        model: str,
        version: int,
        form: InForceForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.ROLL_BACK_REFERENCE))],
    ) -> VersionReceipt:
        """Puts an earlier version back in force, as a new version and without checks."""
        return reference_service.roll_back(actor, model, version, form)

    @routes.post("/{version}/withdrawal")
    def withdraw_reference(
        model: str,
        version: int,
        form: ReasonForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.WITHDRAW_REFERENCE))],
    ) -> ReferenceVersion:
        """Turns a proposal down."""
        return reference_service.withdraw(actor, model, version, form)

    return routes
