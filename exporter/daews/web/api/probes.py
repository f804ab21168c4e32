"""The routes that Prometheus and Kubernetes call. None waits for the store or for a monitor."""

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse

from daews.web.services import Services


def router(services: Services) -> APIRouter:
    routes = APIRouter(default_response_class=PlainTextResponse)

    @routes.get("/metrics", dependencies=[Depends(services.authorizer.allow_scrape)])
    async def metrics() -> Response:
        """Serves the metrics in Prometheus' text format."""
        body, content_type = services.metrics_cache.scrape()
        return Response(body, media_type=content_type)

    @routes.get("/healthz")
    async def healthz() -> Response:
        """Answers 200 while the process runs."""
        return PlainTextResponse("ok\n")

    @routes.get("/readyz")
    async def readyz() -> Response:
        """Answers 200 while rows can be taken."""
        if services.metrics_cache.store_up:
            return PlainTextResponse("ok\n")
        return PlainTextResponse("the store is unavailable\n", 503)

    return routes
