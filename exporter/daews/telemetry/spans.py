"""Spans of ingest. None holds a URL, a header or a value from a row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import propagate, trace
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Not `daews.model`: a collector that also feeds daews would bring these back as rows.
MODEL_NAME = "daews.model.name"

tracer = trace.get_tracer("daews")


@contextmanager
def server_span(name: str, headers: Mapping[str, str], attributes: dict[str, str]) -> Iterator[trace.Span]:
    """Continues the caller's trace."""
    context = propagate.extract(headers)
    with tracer.start_as_current_span(name, context, trace.SpanKind.SERVER, attributes) as span:
        yield span


def note_rows(model: str, counts: Mapping[str, object]) -> None:
    """Adds what became of one model's rows to the current span."""
    if (span := trace.get_current_span()).is_recording():
        rows = {f"daews.rows.{name}": count for name, count in counts.items() if isinstance(count, int)}
        span.add_event("daews.rows", {MODEL_NAME: model, **rows})


def traced(app: ASGIApp, routes: Mapping[str, str]) -> ASGIApp:
    """Traces posts to these paths, each under the name of its route."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := routes.get(scope["path"])):
            await app(scope, receive, send)
            return

        async def noting(message: Message) -> None:
            if status := message.get("status"):
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)
            await send(message)

        attributes = {"http.request.method": "POST", "http.route": route}
        with server_span(f"POST {route}", Headers(scope=scope), attributes) as span:
            await app(scope, receive, noting)

    return dispatch
