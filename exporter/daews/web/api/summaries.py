"""The routes by which a job posts a window's summary in place of its rows."""

import asyncio
from functools import partial
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends, Header, Request, Response

from daews.monitor.summary_format import MEDIA_TYPE
from daews.review import permissions
from daews.runtime import clock
from daews.runtime.writing.summary_writer import SummaryReceipt, read_spec, write_summary
from daews.web.services import Services

_CONTENT = {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}


def router(services: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(services.authorizer.allow(*permissions.SEND_DATA))])
    writer = services.journal_writer
    one_at_a_time = asyncio.Lock()  # Each request holds a copy of a monitor in memory.

    @routes.get("/api/v1/models/{model}/summaries/spec", response_class=Response, responses={200: _CONTENT})
    async def get_summary_spec(model: str) -> Response:
        """Returns what a job needs to summarise the model's rows, with the id of the reference in force.

        The answer is 409 if the model needs the rows themselves, and 429 while its reference is being fitted.
        """
        config = services.model(model)
        async with one_at_a_time:
            return Response(await asyncio.to_thread(read_spec, services.store, config), media_type=MEDIA_TYPE)

    @routes.post(
        "/api/v1/models/{model}/summaries", openapi_extra={"requestBody": {"required": True, **_CONTENT}}
    )
    async def post_summary(
        model: str, request: Request, idempotency_key: Annotated[str | None, Header()] = None
    ) -> SummaryReceipt:
        """Takes the summary of one whole window or batch, and answers 200 once it is on disk.

        The summary closes its window, and the earlier ones. A repeat within a day counts as duplicates. A
        batch is known by its `Idempotency-Key`, or else by the times of its first and last row. The answer is
        409 if the summary names another reference than the one in force, if its window has been closed, or if
        that has another summary.
        """
        config = services.model(model)
        async with services.body_reader.read(request) as body:
            now, holder = clock.now(), uuid4().hex
            write = partial(
                write_summary, services.store, config, body, idempotency_key, now, writer.max_journal_bytes
            )
            writer.hold_windows_open(config.name, now, holder)
            try:
                async with one_at_a_time:
                    return await asyncio.to_thread(write)
            finally:
                writer.hold_windows_open(config.name, None, holder)

    return routes
