"""Fine-tuned encoders. `review.adoption` decides; this only carries."""

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool

from daews.review import adoption
from daews.review.adoption import Proposal
from daews.review.references import ReasonForm
from daews.server.form_bodies import read_form
from daews.server.routes.references import takes
from daews.server.sidecar import Sidecar
from daews.store.roles import READERS, Role


def router(sidecar: Sidecar) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/models/{model}/encoders")

    @routes.get("", dependencies=[Depends(sidecar.gate.allow(*READERS))])
    def list_encoders(model: str) -> list[Proposal]:
        """Newest first. If none is in force, the shipped ones are."""
        return adoption.proposals(sidecar.store, sidecar.model(model).name)

    @routes.post("/{digest}/approval", openapi_extra=takes(ReasonForm))
    async def approve_encoders(model: str, digest: str, request: Request) -> list[Proposal]:
        """The digest `shipped` returns to those."""
        actor = (await sidecar.gate.identify(request, Role.APPROVER)).actor
        name, form = sidecar.model(model).name, await read_form(request, ReasonForm)
        await run_in_threadpool(adoption.approve, sidecar.store, actor, name, digest, form.reason)
        return await run_in_threadpool(list_encoders, name)

    return routes
