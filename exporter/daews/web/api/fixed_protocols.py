"""The routes whose protocol others have fixed: OTLP and KServe's logger."""

from collections.abc import Awaitable, Callable, Mapping

from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from daews.ingest.protocols.otlp_wire import SIGNALS
from daews.web.api.kserve import KServeRoute
from daews.web.api.otlp import OtlpRoute
from daews.web.services import Services

_JSON = {"application/json": {"schema": {"type": "object"}}}
_PROTOBUF = {"application/x-protobuf": {"schema": {"type": "string", "format": "binary"}}}
_OTLP_SPEC = {"requestBody": {"required": True, "content": _JSON | _PROTOBUF}}
_KSERVE_SPEC = {
    "requestBody": {"required": True, "content": _JSON},
    "parameters": [
        {"name": name, "in": "header", "required": True, "schema": {"type": "string"}}
        for name in ("Ce-Type", "Ce-Id", "Ce-Inferenceservicename")
    ],
}

Handlers = Mapping[str, Callable[[Request], Awaitable[Response]]]


def handlers(sidecar: Services) -> Handlers:
    """By path. Each answers its own refusals."""
    otlp = {f"/v1/{signal.name}": OtlpRoute(sidecar, signal).post for signal in SIGNALS}
    return {**otlp, "/kserve": KServeRoute(sidecar).post}


def router(by_path: Handlers) -> APIRouter:
    routes = APIRouter()
    for path, handler in by_path.items():
        routes.post(path, openapi_extra=_KSERVE_SPEC if path == "/kserve" else _OTLP_SPEC)(handler)
    return routes


def with_shortcut(app: ASGIApp, by_path: Handlers) -> ASGIApp:
    """Goes past FastAPI, as flat rows do. A redirect, too, would repeat a token in the URL."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        handler = by_path.get(scope["path"].rstrip("/")) if scope.get("method") == "POST" else None
        respond = await handler(Request(scope, receive)) if handler else app
        await respond(scope, receive, send)

    return dispatch
