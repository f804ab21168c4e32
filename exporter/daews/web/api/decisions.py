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
        """Records a reviewer's `decision` on a warning, with a `reason`.

        `seen_version` is the version of the record on which the decision rests. If there has been news since,
        such as another person's decision or a new notification, the answer is a 409 that names it. A request
        that only repeats what stands records nothing, and its answer has `repeated`. Without `seen_version`,
        the answer gives the decision that was overridden under `replaces`.
        """
        return review_service.review(actor, id, form)

    @routes.post("/warnings/{id}/validations")
    def record_validation(
        id: str,
        form: forms.ValidationForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.RECORD_VALIDATION))],
    ) -> ValidationReceipt:
        """Records whether a test of a proposed change `passed`, with a `summary`.

        `seen_version` and repeats work as for a review.
        """
        return review_service.validate(actor, id, form)

    @routes.post("/warnings/{id}/actions")
    def authorize_action(
        id: str,
        form: forms.ActionForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.AUTHORIZE_ACTION))],
    ) -> ActionReceipt:
        """Authorizes an `action`, with a `reason`.

        A 409 lists the gates that have `failed`. `seen_version` works as for a review. An action is a repeat
        while the same one is pending, while its flag is up, or within a minute.

        A rollback undoes the adaptation that `reverts` names, or none if that is `none`. Otherwise it undoes
        the warning's own adaptation whose rollback is due, or else its newest, or else the model's last one.
        It also withdraws every adaptation that is still pending.

        An `isolate` is for the cohorts that show the change now. If `cohorts` names any others, it is
        refused.
        """
        return review_service.authorize(actor, id, form)

    @routes.post("/actions/{id}/deployment")
    def report_deployment(
        id: str,
        form: forms.DeploymentForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.REPORT_DEPLOYMENT))],
    ) -> Action:
        """Checks the gates again, and records the `version` that is about to go live."""
        return review_service.deploy(actor, id, form)

    @routes.post("/actions/{id}/close")
    def close_action(
        id: str,
        form: forms.ClosingForm,
        actor: Annotated[Actor, Depends(authorizer.actor(*permissions.CLOSE_ACTION))],
    ) -> ActionReceipt:
        """Closes an action, which lowers its flag and ends its retries and follow-up."""
        return review_service.close(actor, id, form)

    @routes.get("/warnings/{id}/record", dependencies=may_read)
    async def get_record(id: str, request: Request) -> WarningView:
        """Returns a warning's record: its reviews, actions, recommendation and gates.

        `warning` is as of the last notification. The fields beside it describe the present: `level` is 1 once
        the warning has settled and 0 after its end, and `current_impact` rests on the newest labels. The
        `state` of `current` is `ongoing`, `subsiding` or `unknown`. Its `size` is in standard deviations for
        drift and breaks, a share for an incident, a multiple of the reference's loss for harm, and Cohen's h
        for a change in a share.
        """
        caller = await authorizer.caller(request)
        return await run_in_threadpool(review_service.view, caller.actor if caller else ANONYMOUS, id)

    @routes.get("/warnings/{id}/record/{version}", dependencies=may_read)
    def get_version(id: str, version: int) -> WarningRecord:
        """Returns an earlier version of that record. Each audit entry about a warning makes one."""
        return review_service.version(ANONYMOUS, id, version)

    @routes.get("/actions/{id}", dependencies=may_read)
    def get_action(id: str) -> Action:
        """Returns an action with its hand-off and follow-up.

        `unconfirmed_attempts` counts the tries that were sent and got no answer, or a 5xx other than 503.
        While it is above 0, the target may have the action, even if that is `blocked` or `failed`.
        """
        return review_service.action(ANONYMOUS, id)

    @routes.get("/models/{model}/flags", dependencies=[Depends(authorizer.allow(*permissions.READ_FLAGS))])
    def get_flags(model: str, response: Response) -> Flags:
        """Tells the serving app whether the flags `abstain` and `isolate` are up.

        An ingest token is enough. A flag is up until its action is closed. If a poll fails, keep the last
        answer.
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
        """Returns the whole audit log as JSON Lines.

        An entry's `hash` is the SHA-256 of the compact ASCII JSON array of its `number`, `at`, `actor`,
        `role`, `event`, `model`, `subject`, `detail` and `previous`, which is the hash of the entry before.
        `daews audit verify --file` checks that chain.
        """
        return StreamingResponse(export_lines(services.store), media_type="application/jsonl")

    return routes
