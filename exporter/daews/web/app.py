"""Mounts the routes."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from starlette.types import ASGIApp

from daews.telemetry.spans import traced
from daews.web.api import (
    batches,
    decisions,
    encoders,
    fixed_protocols,
    labels,
    models,
    pauses,
    probes,
    references,
    rows,
    warnings,
)
from daews.web.auth.access import READERS
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.lifecycle.lingering_close import with_lingering_close
from daews.web.pages import routes as pages
from daews.web.services import Services

_GROUPS = probes, rows, labels, batches, warnings, decisions, models, references, encoders, pauses, pages


async def _refuse(_: Request, error: Exception) -> Response:
    return answer_to(error)


def create_app(sidecar: Services, *, tracing: bool = False) -> ASGIApp:
    app = FastAPI(
        title="daews",
        version=version("daews"),
        openapi_url=None,  # the built-in pages would need no token, and load scripts from another site
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(EXPECTED, _refuse),
    )
    for group in _GROUPS:
        app.include_router(group.router(sidecar))
    handlers = fixed_protocols.handlers(sidecar)
    app.include_router(fixed_protocols.router(handlers))

    @app.get("/openapi.json", include_in_schema=False, dependencies=[Depends(sidecar.gate.allow(*READERS))])
    def openapi() -> dict[str, Any]:
        return app.openapi()

    whole = rows.with_shortcut(fixed_protocols.with_shortcut(app, handlers), sidecar)
    ingest = rows.routes_by_path(sidecar) | {path: path for path in handlers}
    return with_lingering_close(traced(whole, ingest) if tracing else whole)
