"""The routes for reviews, validations, actions, flags and the audit log. ReviewService has their rules."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from daews.review import forms, permissions
from daews.review.audit_verification import export_lines
from daews.review.documents import (
    FLAGS,
    Action,
    ActionReceipt,
    ReviewReceipt,
    ValidationReceipt,
    WarningRecord,
    WarningView,
)
from daews.review.permissions import ANONYMOUS
from daews.store.access.roles import Actor
from daews.store.audit import AuditEntry
from daews.web.api.warnings import UtcByDefault
from daews.web.form_route import FormRoute
from daews.web.services import Services


class AuditFilters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    subject: str | None = None
    person: str | None = None
    since: UtcByDefault | None = None
    until: UtcByDefault | None = None
    before: int | None = Field(None, ge=0, le=10**18)
    limit: int = Field(100, ge=1, le=1000)


class Flag(BaseModel):
    action: str
    id: str
    cohorts: list[str]


class Flags(BaseModel):
    abstain: bool
    isolate: bool
    raised: list[Flag]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1", route_class=FormRoute)
    review_service = services.review_service
    authorizer = services.authorizer
    may_read = [Depends(authorizer.allow(*permissions.READ))]

    @routes.post("/warnings/{id}/reviews")
    def review_warning(
        id: str,
        form: forms.ReviewForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.REVIEW_WARNING))],
    ) -> ReviewReceipt:
        return review_service.review(actor, id, form)

    @routes.post("/warnings/{id}/validations")
    def record_validation(
        id: str,
        form: forms.ValidationForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.RECORD_VALIDATION))],
    ) -> ValidationReceipt:
        return review_service.validate(actor, id, form)

    @routes.post("/warnings/{id}/actions")
    def authorize_action(
        id: str,
        form: forms.ActionForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.AUTHORIZE_ACTION))],
    ) -> ActionReceipt:
        return review_service.authorize(actor, id, form)

    @routes.post("/actions/{id}/deployment")
    def report_deployment(
        id: str,
        form: forms.DeploymentForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.REPORT_DEPLOYMENT))],
    ) -> Action:
        return review_service.deploy(actor, id, form)

    @routes.post("/actions/{id}/close")
    def close_action(
        id: str,
        form: forms.ClosingForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.CLOSE_ACTION))],
    ) -> ActionReceipt:
        return review_service.close(actor, id, form)

    @routes.get("/warnings/{id}/record", dependencies=may_read)
    async def get_record(id: str, request: Request) -> WarningView:
        """Returns the newest record, with its recommendation and gates as they stand for the caller."""
        caller = await authorizer.caller(request)
        return await run_in_threadpool(review_service.view, caller.actor if caller else ANONYMOUS, id)

    @routes.get("/warnings/{id}/record/{version}", dependencies=may_read)
    def get_version(id: str, version: int) -> WarningRecord:
        return review_service.version(ANONYMOUS, id, version)

    @routes.get("/actions/{id}", dependencies=may_read)
    def get_action(id: str) -> Action:
        return review_service.action(ANONYMOUS, id)

    @routes.get("/models/{model}/flags", dependencies=[Depends(authorizer.allow(*permissions.READ_FLAGS))])
    def get_flags(model: str, response: Response) -> Flags:
        """Tells the serving app, whose ingest token is enough, which flags are up.

        A flag is up until its action is closed.
        """
        response.headers["Cache-Control"] = "no-store"
        raised = [
            Flag(action=action.action, id=action.id, cohorts=action.cohorts)
            for action in review_service.live_actions(ANONYMOUS, services.model(model).name)
            if action.action in FLAGS
        ]
        names = {flag.action for flag in raised}
        return Flags(abstain="abstain" in names, isolate="isolate" in names, raised=raised)

    @routes.get("/audit", dependencies=may_read)
    def list_audit(filters: Annotated[AuditFilters, Query()]) -> list[AuditEntry]:
        """Lists entries of the audit log, newest first."""
        return review_service.audit(ANONYMOUS, **dict(filters))

    @routes.get("/audit/export", dependencies=may_read)
    def export_audit() -> Response:
        """Returns the whole log as JSON Lines, for `daews audit verify --file`."""
        return StreamingResponse(export_lines(services.store), media_type="application/jsonl")

    return routes
