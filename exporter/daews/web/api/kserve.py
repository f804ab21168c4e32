"""The route that takes the events of KServe's logger. No answer waits for the store or a parser."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.protocols.kserve import HEADERS, RESPONSE, SIDES, EventReader
from daews.runtime import clock
from daews.runtime.writing.kserve_buffer import EVENT_OVERHEAD_BYTES, RawEvent
from daews.web.error_responses import EXPECTED_ERRORS, describe_error
from daews.web.request_bodies import receive_body
from daews.web.services import Services

PATH = "/kserve"
_READ_SECONDS = 5
_OPENAPI = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}},
    "parameters": [
        {"name": name, "in": "header", "required": True, "schema": {"type": "string"}}
        for name in ("Ce-Type", "Ce-Id", "Ce-Inferenceservicename")
    ],
}


def router(services: Services) -> APIRouter:
    routes = APIRouter()
    endpoint = _KServeEndpoint(services).post
    routes.post(PATH, status_code=202, openapi_extra=_OPENAPI)(endpoint)
    routes.post(f"{PATH}/", include_in_schema=False)(endpoint)  # a redirect would repeat the URL's token
    return routes


class _IgnoredEventError(Exception):
    """The event is of no use. The logger cannot mend it, so the answer is 202 all the same."""

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(cause)
        self.reason = reason


class _KServeEndpoint:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._ignored = services.metrics_cache.ignored
        self._readers = {name: EventReader(model) for name, model in services.models.items()}

    async def post(self, request: Request) -> Response:
        """Takes an event of KServe's logger, and answers 202 once it is in memory, before it is stored."""
        answer = {}
        try:
            self._services.authorizer.check_logger(
                request, request.headers.get("ce-inferenceservicename", "")
            )
            await self._buffer_event(request)
        except _IgnoredEventError as ignored:
            self._ignored.count("kserve", ignored.reason, str(ignored))
            answer = {"ignored": ignored.reason, "detail": str(ignored)}
        except EXPECTED_ERRORS as error:
            self._ignored.count("kserve", "refused", f"an event was refused: {describe_error(error).detail}")
            raise
        except asyncio.CancelledError:
            self._ignored.count("kserve", "refused", "the server cut off an event that was still arriving")
            raise
        return JSONResponse(answer, 202)

    async def _buffer_event(self, request: Request) -> None:
        kind, model = self._type_and_model(request)
        self._services.pairing.check_journal(model)
        headers = {name: request.headers[name] for name in HEADERS if name in request.headers}
        with self._services.pairing.buffer.reservation(model.name) as reserve:
            reserve(EVENT_OVERHEAD_BYTES + sum(map(len, headers.values())))
            body = await receive_body(request, reserve, _READ_SECONDS)
        event = RawEvent(model, self._readers[model.name], kind, headers, body, clock.now())
        self._services.pairing.add(event)

    def _type_and_model(self, request: Request) -> tuple[str, Model]:
        """Returns the event's type and its model. Raises _IgnoredEventError if it is of no use."""
        headers = request.headers
        kind = headers.get("ce-type")
        service = headers.get("ce-inferenceservicename")
        if not (kind and service and headers.get("ce-id")):
            raise InputError("an event of KServe's logger has Ce-Type, Ce-Id and Ce-Inferenceservicename")
        # No other model's name is suggested: a logger's token may not learn it.
        model = self._services.models.get(service)
        if model is None:
            raise _IgnoredEventError(
                "unknown_model", f"no model is named {service[:80]!r}, as the InferenceService is"
            )
        component = headers.get("ce-component")
        if component and component != model.kserve.component:
            cause = f"{model.name}: events of the {component[:40]!r} are ignored; see `kserve.component`"
            raise _IgnoredEventError("other_component", cause)
        if kind not in SIDES:
            raise _IgnoredEventError("not_inference")
        if kind == RESPONSE and not model.prediction:
            raise _IgnoredEventError("no_prediction")
        return kind, model
