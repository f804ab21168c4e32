"""Flat rows in."""

import msgspec
from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from daews.runtime.writing.journal_writer import Receipt
from daews.store.access.roles import Role
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.services import Services

_PATH = "/api/v1/models/{model}/rows"
BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
        "application/x-ndjson": {"schema": {"type": "string"}},
        "text/csv": {"schema": {"type": "string"}},
        "application/vnd.apache.arrow.stream": {"schema": {"type": "string", "format": "binary"}},
    },
}
_ENCODE = msgspec.json.Encoder().encode
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


async def _post_rows(sidecar: Services, name: str, request: Request) -> bytes:
    await sidecar.gate.check(request, Role.INGEST)
    model, headers = sidecar.model(name), dict(request.scope["headers"])
    content_type, key = headers.get(b"content-type", b""), headers.get(b"idempotency-key")
    async with sidecar.bodies.read(request) as body:
        receipt = await sidecar.journal_writer.take_body(
            model, body, content_type.decode("latin-1"), key.decode("latin-1") if key else None
        )
    return _ENCODE(vars(receipt) | {"needs_flush": True} if model.window.batch else receipt)


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter()

    @routes.post(_PATH, response_model=Receipt, openapi_extra={"requestBody": BODY, "parameters": [_KEY]})
    async def post_rows(model: str, request: Request) -> Response:
        """Answers 200 once the rows are on disk."""
        return Response(await _post_rows(sidecar, model, request), media_type="application/json")

    return routes


def routes_by_path(sidecar: Services) -> dict[str, str]:
    return {_PATH.format(model=name): _PATH for name in sidecar.models}


def with_shortcut(app: ASGIApp, sidecar: Services) -> ASGIApp:
    """Takes known models' rows past FastAPI's middleware and routing, which cost more than storing a row."""
    names = {_PATH.format(model=name): name for name in sidecar.models}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (name := names.get(scope["path"])):
            return await app(scope, receive, send)
        try:
            body = await _post_rows(sidecar, name, Request(scope, receive))
        except EXPECTED as error:
            return await answer_to(error)(scope, receive, send)
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    return dispatch
