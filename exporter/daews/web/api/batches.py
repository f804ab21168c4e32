"""The routes that end a batch and return its verdict."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Response
from pydantic import BaseModel

from daews.ingest.values.sensitive import fingerprint
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.review import permissions
from daews.runtime import clock
from daews.store.journal import flushes
from daews.web.services import Services

_POLL_SECONDS = 0.1
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the verdict.")]


class Flushed(BaseModel):
    """A flushed batch's number, and its verdict."""

    batch: int
    verdict: BatchVerdict | None  # none while the batch waits to be judged


def router(services: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(services.authorizer.allow(*permissions.SEND_DATA))])

    async def wait_for_verdict(model: str, batch: int, wait: float, response: Response) -> Flushed:
        deadline = time.monotonic() + wait
        try:
            while not (
                verdict := await asyncio.to_thread(flushes.read_verdict, services.store, model, batch)
            ):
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
        """Ends the batch of all rows that have been acknowledged, and returns its verdict.

        The answer is 202 if no verdict came within `wait` seconds, and 409 if the model has other windows
        than `batch`. A flush without rows closes no window. One that is repeated within a day under the same
        `Idempotency-Key` only gives the same verdict.
        """
        window = services.model(model).window
        if not window.batch:
            raise HTTPException(409, f"{model!r} has `window: {window}`; only `window: batch` takes a flush")
        # Any other layer is handed its windows by the model's window processor.
        layers = [
            name
            for name, layer in services.layers.items()
            if layer.parent.name == model and layer.has_own_rows
        ]
        key = b"f" + fingerprint(idempotency_key.encode(errors="replace")) if idempotency_key else None
        batch = await asyncio.to_thread(flushes.append, services.store, model, layers, key, clock.now())
        return await wait_for_verdict(model, batch, wait, response)

    @routes.get("/api/v1/models/{model}/batches/{batch}")
    async def get_batch(
        model: str, batch: Annotated[int, Path(ge=1, lt=2**63)], response: Response, wait: Wait = 0
    ) -> Flushed:
        """Returns the verdict on one of the last 1,000 batches, or 202 if there is none yet."""
        return await wait_for_verdict(services.model(model).name, batch, wait, response)

    return routes
