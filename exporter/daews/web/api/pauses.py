"""The routes for pauses, such as holidays and maintenance. PauseService has their rules."""

from typing import Annotated

from fastapi import APIRouter, Depends

from daews.review import permissions
from daews.review.forms import ClosingForm
from daews.review.pauses import PauseForm, PauseService, PauseView
from daews.review.permissions import ANONYMOUS
from daews.store.access.roles import Actor
from daews.web.form_route import FormRoute
from daews.web.services import Services


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1", route_class=FormRoute)
    pauses = PauseService(services.store, services.models)
    may_read = [Depends(services.authorizer.allow(*permissions.READ))]
    may_pause = Depends(services.authorizer.actor(*permissions.PAUSE))

    @routes.get("/pauses", dependencies=may_read)
    def list_every_pause() -> list[PauseView]:
        """Lists the pauses of all models.

        The latest to end come first.
        """
        return pauses.find(ANONYMOUS)

    @routes.get("/models/{model}/pauses", dependencies=may_read)
    def list_pauses(model: str) -> list[PauseView]:
        """Lists one model's pauses."""
        return pauses.find(ANONYMOUS, model)

    @routes.post("/models/{model}/pauses")
    def add_pause(model: str, form: PauseForm, actor: Annotated[Actor, may_pause]) -> PauseView:
        """Adds a pause with a `reason`, and either `until` or `for`.

        Its windows are scored and shown, but are never learned from, and raise only level 4. It lasts at most
        92 days, and its `cohorts` must be ones that the model has shown.
        """
        return pauses.add(actor, model, form)

    @routes.post("/models/{model}/pauses/{id}/end")
    def end_pause(model: str, id: int, form: ClosingForm, actor: Annotated[Actor, may_pause]) -> PauseView:
        """Ends a pause now, or cancels it if it has not begun."""
        return pauses.end(actor, model, id, form)

    return routes
