"""What Prometheus and Kubernetes call. None of it touches the store or the engine."""

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse

from daews.web.services import Services


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(default_response_class=PlainTextResponse)

    @routes.get("/metrics", dependencies=[Depends(sidecar.gate.allow_scrape)])
    async def metrics() -> Response:
        body, content_type = sidecar.metrics_cache.scrape()
        return Response(body, media_type=content_type)

    @routes.get("/healthz")
    async def healthz() -> Response:
        """200 while the process answers."""
        return PlainTextResponse("ok\n")

    @routes.get("/readyz")
    async def readyz() -> Response:
        """200 while rows can be taken."""
        if sidecar.metrics_cache.store_up:
            return PlainTextResponse("ok\n")
        return PlainTextResponse("the store is unavailable\n", 503)

    return routes
