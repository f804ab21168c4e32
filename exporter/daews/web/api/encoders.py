"""The routes that list and approve fine-tuned encoders. `review.encoders` has their rules."""

from typing import Annotated

from fastapi import APIRouter, Depends

from daews.references.service import ReasonForm
from daews.review import encoders, permissions
from daews.review.encoders import EncoderProposal
from daews.store.access.roles import Actor
from daews.web.form_route import FormRoute
from daews.web.services import Services


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/models/{model}/encoders", route_class=FormRoute)

    @routes.get("", dependencies=[Depends(services.authorizer.allow(*permissions.READ))])
    def list_encoders(model: str) -> list[EncoderProposal]:
        """Lists the proposed encoders, newest first.

        If none is in force, the shipped encoders are.
        """
        return encoders.proposals(services.store, services.model(model).name)

    @routes.post("/{digest}/approval")
    def approve_encoders(
        model: str,
        digest: str,
        form: ReasonForm,
        actor: Annotated[Actor, Depends(services.authorizer.actor(*permissions.APPROVE_ENCODERS))],
    ) -> list[EncoderProposal]:
        """Puts proposed encoders in force. The digest `shipped` returns to the shipped ones."""
        encoders.approve(services.store, actor, services.model(model).name, digest, form.reason)
        return list_encoders(model)

    return routes
