"""The route that takes flat rows, as JSON, JSON Lines, CSV or Arrow."""

import msgspec
from fastapi import APIRouter, Request, Response

from daews.review import permissions
from daews.runtime.writing.journal_writer import Receipt
from daews.web.services import Services

PATH = "/api/v1/models/{model}/rows"
# For the OpenAPI document. FastAPI cannot derive it, since daews parses these bodies itself.
ROWS_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
        "application/x-ndjson": {"schema": {"type": "string"}},
        "text/csv": {"schema": {"type": "string"}},
        "application/vnd.apache.arrow.stream": {"schema": {"type": "string", "format": "binary"}},
    },
}
_KEY_HEADER = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


def router(services: Services) -> APIRouter:
    routes = APIRouter()

    @routes.post(
        PATH, response_model=Receipt, openapi_extra={"requestBody": ROWS_BODY, "parameters": [_KEY_HEADER]}
    )
    async def post_rows(model: str, request: Request) -> Response:
        """Takes rows, and answers 200 once they are on disk.

        The body may be in any format that daews reads, with `Content-Encoding: gzip` or without. Each row
        counts as `accepted`, as one of the `duplicates`, or as `rejected`, with its `reasons` and a few
        `examples`. Accepted rows that are `late` (past `max_lateness`) or `future` are not scored. Under
        `window: batch`, the answer also has `needs_flush`.
        """
        await services.authorizer.check(request, *permissions.SEND_DATA)
        config = services.model(model)
        content_type = request.headers.get("content-type", "")
        key = request.headers.get("idempotency-key")
        async with services.body_reader.read(request) as body:
            receipt = await services.journal_writer.write_body(config, body, content_type, key)
        answer = vars(receipt) | {"needs_flush": True} if config.window.batch else receipt
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return routes
