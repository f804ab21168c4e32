"""The end of a batch, and its verdict."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Response
from pydantic import BaseModel

from daews.ingest.values.sensitive import fingerprint
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.runtime import clock
from daews.store.access.roles import Role
from daews.store.journal import flushes
from daews.web.services import Services

_POLL_SECONDS = 0.1
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the verdict.")]


class Flushed(BaseModel):
    batch: int
    verdict: BatchVerdict | None  # none while the batch waits to be judged


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(sidecar.gate.allow(Role.INGEST))])

    async def judged(model: str, batch: int, wait: float, response: Response) -> Flushed:
        deadline = time.monotonic() + wait
        try:
            while not (verdict := await asyncio.to_thread(flushes.read_verdict, sidecar.store, model, batch)):
                if time.monotonic() >= deadline:
                    response.status_code = 202
                    break
                await asyncio.sleep(_POLL_SECONDS)
        except LookupError:
            raise HTTPException(404, f"no batch {batch} of {model!r} is known") from None
        return Flushed(batch=batch, verdict=verdict)

    @routes.post("/api/v1/models/{model}/flush")
    async def flush(
        model: str,
        response: Response,
        wait: Wait = 10,
        idempotency_key: Annotated[str | None, Header()] = None,
    ) -> Flushed:
        """Ends the batch of all rows that have been acknowledged. 202 if there is no verdict yet."""
        window = sidecar.model(model).window
        if not window.batch:
            raise HTTPException(409, f"{model!r} has `window: {window}`; only `window: batch` takes a flush")
        # The outcome layer is handed its rows by the parent's closer.
        streams = [
            name
            for name, each in sidecar.streams.items()
            if each.parent.name == model and not isinstance(each, OutcomeLayer)
        ]
        key = b"f" + fingerprint(idempotency_key.encode(errors="replace")) if idempotency_key else None
        batch = await asyncio.to_thread(flushes.append, sidecar.store, model, streams, key, clock.now())
        return await judged(model, batch, wait, response)

    @routes.get("/api/v1/models/{model}/batches/{batch}")
    async def get_batch(
        model: str, batch: Annotated[int, Path(ge=1, lt=2**63)], response: Response, wait: Wait = 0
    ) -> Flushed:
        """The verdict on a batch that has been flushed. 202 if there is none yet."""
        return await judged(sidecar.model(model).name, batch, wait, response)

    return routes
