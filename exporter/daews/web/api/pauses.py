"""Holidays and maintenance. `review.pauses` decides; this only carries."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool

from daews.review.forms import ClosingForm
from daews.review.pauses import PAUSERS, PauseForm, PauseService, PauseView
from daews.review.service import ANONYMOUS
from daews.store.access.roles import READERS, Actor
from daews.web.api.references import takes
from daews.web.request_bodies import read_form
from daews.web.services import Services


def router(sidecar: Services) -> APIRouter:
    routes, pauses, gate = (
        APIRouter(prefix="/api/v1"),
        PauseService(sidecar.store, sidecar.models),
        sidecar.gate,
    )
    reading = [Depends(gate.allow(*READERS))]

    async def pauser(request: Request) -> Actor:
        return (await gate.identify(request, *PAUSERS)).actor

    @routes.get("/pauses", dependencies=reading)
    def list_every_pause() -> list[PauseView]:
        """Of all models. The latest to end come first."""
        return pauses.of(ANONYMOUS)

    @routes.get("/models/{model}/pauses", dependencies=reading)
    def list_pauses(model: str) -> list[PauseView]:
        return pauses.of(ANONYMOUS, model)

    @routes.post("/models/{model}/pauses", openapi_extra=takes(PauseForm))
    async def add_pause(model: str, request: Request, actor: Annotated[Actor, Depends(pauser)]) -> PauseView:
        """Its windows are scored and shown, never learned from, and raise only level 4."""
        return await run_in_threadpool(pauses.add, actor, model, await read_form(request, PauseForm))

    @routes.post("/models/{model}/pauses/{id}/end", openapi_extra=takes(ClosingForm))
    async def end_pause(
        model: str, id: int, request: Request, actor: Annotated[Actor, Depends(pauser)]
    ) -> PauseView:
        """Ends it now, or cancels it if it has not begun."""
        return await run_in_threadpool(pauses.end, actor, model, id, await read_form(request, ClosingForm))

    return routes
