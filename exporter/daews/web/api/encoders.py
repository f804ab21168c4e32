"""Fine-tuned encoders. `review.adoption` decides; this only carries."""

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool

from daews.references.service import ReasonForm
from daews.review import encoders
from daews.review.encoders import EncoderProposal
from daews.store.access.roles import READERS, Role
from daews.web.api.references import takes
from daews.web.request_bodies import read_form
from daews.web.services import Services


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/models/{model}/encoders")

    @routes.get("", dependencies=[Depends(sidecar.gate.allow(*READERS))])
    def list_encoders(model: str) -> list[EncoderProposal]:
        """Newest first. If none is in force, the shipped ones are."""
        return encoders.proposals(sidecar.store, sidecar.model(model).name)

    @routes.post("/{digest}/approval", openapi_extra=takes(ReasonForm))
    async def approve_encoders(model: str, digest: str, request: Request) -> list[EncoderProposal]:
        """The digest `shipped` returns to those."""
        actor = (await sidecar.gate.identify(request, Role.APPROVER)).actor
        name, form = sidecar.model(model).name, await read_form(request, ReasonForm)
        await run_in_threadpool(encoders.approve, sidecar.store, actor, name, digest, form.reason)
        return await run_in_threadpool(list_encoders, name)

    return routes
