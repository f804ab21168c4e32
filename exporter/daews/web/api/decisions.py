"""Reviews, validations, actions, flags and the audit log. The desk decides; this only carries."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from daews.review import forms
from daews.review.audit_verification import export_lines
from daews.review.records import FLAGS, Action, Review, Validation, WarningRecord, WarningView
from daews.review.service import ANONYMOUS
from daews.store.access.roles import READERS, Actor, Role
from daews.store.audit import AuditEntry
from daews.web.request_bodies import read_form
from daews.web.services import Services

F = TypeVar("F", bound=forms.Form)


class AuditFilters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    subject: str | None = None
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


def router(sidecar: Services) -> APIRouter:
    routes, review_service, gate = APIRouter(prefix="/api/v1"), sidecar.review_service, sidecar.gate
    reading = [Depends(gate.allow(*READERS))]

    def change(
        path: str,
        form: type[F],
        act: Callable[[Actor, str, F], BaseModel],
        answer: type[BaseModel],
        *roles: Role,
    ) -> None:
        """The caller is identified before the body is read. Of several roles, the first is preferred."""

        async def endpoint(id: str, request: Request) -> Any:
            actor = (await gate.identify(request, *roles)).actor
            return await run_in_threadpool(act, actor, id, await read_form(request, form))

        schema = form.model_json_schema()
        for field in schema["properties"].values() if schema.pop("$defs", None) else ():
            for choice in field.get("anyOf", ()):
                choice.get("items", {}).pop("$ref", None)  # it would point outside this schema
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        routes.post(
            path, response_model=answer, name=path.rpartition("/")[2], openapi_extra={"requestBody": body}
        )(endpoint)

    deciders = Role.APPROVER, Role.REVIEWER
    change("/warnings/{id}/reviews", forms.ReviewForm, review_service.review, Review, Role.REVIEWER)
    change("/warnings/{id}/validations", forms.ValidationForm, review_service.validate, Validation, *deciders)
    change("/warnings/{id}/actions", forms.ActionForm, review_service.authorize, Action, *deciders)
    change(
        "/actions/{id}/deployment",
        forms.DeploymentForm,
        review_service.deploy,
        Action,
        Role.APPROVER,
        Role.INGEST,
    )
    change("/actions/{id}/close", forms.ClosingForm, review_service.close, Action, Role.APPROVER)

    @routes.get("/warnings/{id}/record", dependencies=reading)
    async def get_record(id: str, request: Request) -> WarningView:
        """The newest record, with its recommendation and gates as they stand for the caller."""
        caller = await gate.caller(request)
        return await run_in_threadpool(review_service.case, caller.actor if caller else ANONYMOUS, id)

    @routes.get("/warnings/{id}/record/{version}", dependencies=reading)
    def get_version(id: str, version: int) -> WarningRecord:
        return review_service.version(ANONYMOUS, id, version)

    @routes.get("/actions/{id}", dependencies=reading)
    def get_action(id: str) -> Action:
        return review_service.action(ANONYMOUS, id)

    @routes.get("/models/{model}/flags", dependencies=[Depends(gate.allow(*Role))])
    def get_flags(model: str, response: Response) -> Flags:
        """For the serving app, whose ingest token is enough. A flag is up until its action is closed."""
        response.headers["Cache-Control"] = "no-store"
        raised = [
            Flag(action=each.action, id=each.id, cohorts=each.cohorts)
            for each in review_service.live_actions(ANONYMOUS, sidecar.model(model).name)
            if each.action in FLAGS
        ]
        names = {flag.action for flag in raised}
        return Flags(abstain="abstain" in names, isolate="isolate" in names, raised=raised)

    @routes.get("/audit", dependencies=reading)
    def list_audit(wanted: Annotated[AuditFilters, Query()]) -> list[AuditEntry]:
        """Newest first."""
        return review_service.audit(ANONYMOUS, **dict(wanted))

    @routes.get("/audit/export", dependencies=reading)
    def export_audit() -> Response:
        """The whole log as JSON Lines, for `daews audit verify --file`."""
        return StreamingResponse(export_lines(sidecar.store), media_type="application/jsonl")

    return routes
