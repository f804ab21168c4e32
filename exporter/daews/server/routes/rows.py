"""Flat rows in."""

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from daews.server.answers import EXPECTED, answer_to
from daews.server.intake import Receipt
from daews.server.sidecar import Sidecar
from daews.store.roles import Role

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
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


async def _post_rows(sidecar: Sidecar, name: str, request: Request) -> Response:
    await sidecar.gate.check(request, Role.INGEST)
    model, headers = sidecar.model(name), request.headers
    async with sidecar.bodies.read(request) as body:
        receipt = await sidecar.intake.take_body(
            model, body, headers.get("content-type", ""), headers.get("idempotency-key")
        )
    told = vars(receipt) | ({"needs_flush": True} if model.window.batch else {})
    return Response(to_json(told), media_type="application/json")


def router(sidecar: Sidecar) -> APIRouter:
    routes = APIRouter()

    @routes.post(_PATH, response_model=Receipt, openapi_extra={"requestBody": BODY, "parameters": [_KEY]})
    async def post_rows(model: str, request: Request) -> Response:
        """Answers 200 once the rows are on disk."""
        return await _post_rows(sidecar, model, request)

    return routes


def routes_by_path(sidecar: Sidecar) -> dict[str, str]:
    return {_PATH.format(model=name): _PATH for name in sidecar.models}


def with_shortcut(app: ASGIApp, sidecar: Sidecar) -> ASGIApp:
    """Takes known models' rows past FastAPI's middleware and routing, which cost more than storing a row."""
    names = {_PATH.format(model=name): name for name in sidecar.models}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        respond = app
        if scope.get("method") == "POST" and (name := names.get(scope["path"])):
            try:
                respond = await _post_rows(sidecar, name, Request(scope, receive))
            except EXPECTED as error:
                respond = answer_to(error)
        await respond(scope, receive, send)

    return dispatch
