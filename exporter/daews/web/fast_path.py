"""Calls the routes that take rows directly, past FastAPI's middleware, routing and dependencies.

Those are a large part of what a request of one row costs. docs/validation.md has the gain. The same routes
are also mounted in FastAPI, which documents them, and answers for unknown models and wrong methods.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from daews.web.error_responses import EXPECTED_ERRORS, error_response


def with_fast_path(app: ASGIApp, routers: Iterable[APIRouter], models: Collection[str]) -> ASGIApp:
    """Each endpoint must be a POST that takes `(request)` or `(model, request)`, and returns a Response."""
    endpoints: dict[str, Callable[[Request], Awaitable[Response]]] = {}
    for router in routers:
        for route in router.routes:
            assert isinstance(route, APIRoute)
            assert not route.dependant.dependencies, "the fast path would skip them"
            if "{model}" in route.path:
                endpoints |= {route.path.format(model=name): partial(route.endpoint, name) for name in models}
            else:
                endpoints[route.path] = route.endpoint

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = endpoints.get(scope["path"]) if scope.get("method") == "POST" else None
        if endpoint is None:
            await app(scope, receive, send)
            return
        try:
            response = await endpoint(Request(scope, receive))
        except EXPECTED_ERRORS as error:
            response = error_response(error)
        await response(scope, receive, send)

    return dispatch
