"""KServe's logger events in. No answer waits for the store or a parser."""

import asyncio

from fastapi import HTTPException, Request, Response
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.limits import check_size
from daews.ingest.protocols.kserve import HEADERS, RESPONSE, SIDES, EventReader
from daews.runtime import clock
from daews.runtime.writing.kserve_buffer import EVENT_OVERHEAD_BYTES, RawEvent
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.services import Services

_READ_SECONDS = 5


class _UnusedError(Exception):
    """The event is of no use. The logger cannot mend it, so the answer is 200 all the same."""

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(cause)
        self.reason = reason


class KServeRoute:
    def __init__(self, sidecar: Services) -> None:
        self._sidecar, self._ignored = sidecar, sidecar.metrics_cache.ignored
        self._readers = {name: EventReader(model) for name, model in sidecar.models.items()}

    async def post(self, request: Request) -> Response:
        """Takes an event of KServe's logger, and answers 200 once it is in memory, before it is stored."""
        answer = {}
        try:
            self._sidecar.gate.check_logger(request, request.headers.get("ce-inferenceservicename", ""))
            await self._take(request)
        except _UnusedError as unused:
            self._ignored.count("kserve", unused.reason, str(unused))
            answer = {"ignored": unused.reason, "detail": str(unused)}
        except EXPECTED as error:
            refusal = answer_to(error)
            self._ignored.count("kserve", "refused", f"an event was refused: {bytes(refusal.body).decode()}")
            return refusal
        except asyncio.CancelledError:
            self._ignored.count("kserve", "refused", "the server cut off an event that was still arriving")
            raise
        return Response(to_json(answer), media_type="application/json")

    async def _take(self, request: Request) -> None:
        kind, model = self._addressee(request)
        self._sidecar.pairing.check_journal(model)
        headers = {name: request.headers[name] for name in HEADERS if name in request.headers}
        body = await self._read(request, model, EVENT_OVERHEAD_BYTES + sum(map(len, headers.values())))
        self._sidecar.pairing.add(
            RawEvent(model, self._readers[model.name], kind, headers, body, clock.now())
        )

    async def _read(self, request: Request, model: Model, overhead: int) -> bytes:
        """The body as it was sent, if it comes in time and the buffer has room for it."""
        check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        with self._sidecar.pairing.buffer.reservation(model.name) as reserve:
            reserve(overhead)
            try:
                async with asyncio.timeout(_READ_SECONDS):
                    async for chunk in request.stream():
                        check_size(len(body) + len(chunk))
                        reserve(len(chunk))
                        body += chunk
            except TimeoutError:
                raise HTTPException(408, f"the body did not arrive within {_READ_SECONDS} s") from None
            except ClientDisconnect:
                raise InputError("the client went away before the body was complete") from None
        return bytes(body)

    def _addressee(self, request: Request) -> tuple[str, Model]:
        headers = request.headers
        kind, service = headers.get("ce-type"), headers.get("ce-inferenceservicename")
        if not (kind and service and headers.get("ce-id")):
            raise InputError("an event of KServe's logger has Ce-Type, Ce-Id and Ce-Inferenceservicename")
        # No other model's name is suggested: a logger's token may not learn it.
        if (model := self._sidecar.models.get(service)) is None:
            raise _UnusedError(
                "unknown_model", f"no model is named {service[:80]!r}, as the InferenceService is"
            )
        if (component := headers.get("ce-component")) and component != model.kserve.component:
            cause = f"{model.name}: events of the {component[:40]!r} are ignored; see `kserve.component`"
            raise _UnusedError("other_component", cause)
        if kind not in SIDES:
            raise _UnusedError("not_inference")
        if kind == RESPONSE and not model.prediction:
            raise _UnusedError("no_prediction")
        return kind, model
