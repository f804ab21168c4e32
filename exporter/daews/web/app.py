"""Builds the FastAPI application from the routers of the API and the pages."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from starlette.types import ASGIApp

from daews.review import permissions
from daews.telemetry.spans import with_tracing
from daews.web.api import (
    batches,
    decisions,
    encoders,
    history,
    kserve,
    labels,
    models,
    otlp_http,
    pauses,
    probes,
    references,
    rows,
    summaries,
    warnings,
)
from daews.web.error_responses import EXPECTED_ERRORS, describe_error, error_response
from daews.web.fast_path import with_fast_path
from daews.web.lifecycle.lingering_close import with_lingering_close
from daews.web.pages.routes import page_router
from daews.web.services import Services

_INGEST_MODULES = rows, kserve, otlp_http
_OTHER_MODULES = (
    probes,
    labels,
    batches,
    summaries,
    warnings,
    decisions,
    models,
    history,
    references,
    encoders,
    pauses,
)
API_MODULES = (*_INGEST_MODULES, *_OTHER_MODULES)


def create_app(services: Services, *, tracing: bool = False) -> ASGIApp:
    pages = page_router(services)

    async def handle_expected_error(request: Request, error: Exception) -> Response:
        status = describe_error(error).status
        is_browser = "text/html" in request.headers.get("accept", "")
        if is_browser and status in (404, 405) and not request.url.path.startswith("/api/"):
            return await pages.explain_unknown_address(request, status)
        return error_response(error)

    app = FastAPI(
        title="daews",
        version=version("daews"),
        openapi_url=None,  # the built-in pages would need no token, and load scripts from another site
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(EXPECTED_ERRORS, handle_expected_error),
    )
    ingest_routers = [module.router(services) for module in _INGEST_MODULES]
    other_routers = [module.router(services) for module in _OTHER_MODULES]
    for router in [*ingest_routers, *other_routers, pages.routes]:
        app.include_router(router)

    may_read = Depends(services.authorizer.allow(*permissions.READ))

    @app.get("/openapi.json", include_in_schema=False, dependencies=[may_read])
    def openapi() -> dict[str, Any]:
        return app.openapi()

    wrapped = with_fast_path(app, ingest_routers, services.models)
    if tracing:
        wrapped = with_tracing(wrapped, _traced_routes(services))
    return with_lingering_close(wrapped)


def _traced_routes(services: Services) -> dict[str, str]:
    """Maps each path that takes rows to the template of its route."""
    routes = {rows.PATH.format(model=name): rows.PATH for name in services.models}
    return routes | {path: path for path in (kserve.PATH, *otlp_http.SIGNALS_BY_PATH)}
