"""Traces the requests that bring rows. No span holds a URL, a header or a value from a row."""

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
    """Opens a span for a request, within the caller's trace."""
    context = propagate.extract(headers)
    with tracer.start_as_current_span(name, context, trace.SpanKind.SERVER, attributes) as span:
        yield span


def record_row_counts(model: str, counts: Mapping[str, object]) -> None:
    """Adds what became of one model's rows to the current span."""
    span = trace.get_current_span()
    if span.is_recording():
        rows = {f"daews.rows.{name}": count for name, count in counts.items() if isinstance(count, int)}
        span.add_event("daews.rows", {MODEL_NAME: model, **rows})


def with_tracing(app: ASGIApp, routes: Mapping[str, str]) -> ASGIApp:
    """Wraps an app so that posts to these paths are traced, each under the name of its route."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        route = routes.get(scope["path"]) if scope.get("method") == "POST" else None
        if route is None:
            await app(scope, receive, send)
            return

        async def send_and_record_status(message: Message) -> None:
            if status := message.get("status"):
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)
            await send(message)

        attributes = {"http.request.method": "POST", "http.route": route}
        with server_span(f"POST {route}", Headers(scope=scope), attributes) as span:
            await app(scope, receive, send_and_record_status)

    return dispatch
