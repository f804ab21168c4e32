"""KServe's logger events in."""

from collections.abc import Mapping

from fastapi import HTTPException, Request, Response
from pydantic_core import to_json

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.kserve import REQUEST, RESPONSE, EventReader
from daews.ingest.sensitive import fingerprint
from daews.server import clock
from daews.server.answers import EXPECTED, answer_to
from daews.server.bodies import decoded
from daews.server.parcels import MAX_CELLS
from daews.server.sidecar import Sidecar
from daews.store.pairs import Event
from daews.store.roles import Role

_SIDES = {REQUEST: "request", RESPONSE: "response"}


class _UnusedError(Exception):
    """The event is of no use. The logger cannot mend it, so the answer is 200 all the same."""

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(cause)
        self.reason = reason


class KServeRoute:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar, self._ignored = sidecar, sidecar.board.ignored
        self._readers = {name: EventReader(model) for name, model in sidecar.models.items()}

    async def post(self, request: Request) -> Response:
        """Takes an event of KServe's logger, and answers 200 once it is on disk."""
        try:
            # A token has no spaces, so one here was a plus sign.
            token = request.query_params.get("token", "").replace(" ", "+")
            await self._sidecar.gate.check(request, Role.INGEST, token=token)
            answer = await self._take(request, dict(request.headers.items()))
        except _UnusedError as unused:
            self._ignored.count("kserve", unused.reason, str(unused))
            answer = {"ignored": unused.reason, "detail": str(unused)}
        except EXPECTED as error:
            refusal = answer_to(error)
            self._ignored.count("kserve", "refused", f"an event was refused: {bytes(refusal.body).decode()}")
            return refusal
        return Response(to_json(answer), media_type="application/json")

    async def _take(self, request: Request, headers: Mapping[str, str]) -> dict[str, str]:
        kind, model = self._addressee(headers)
        if kind == RESPONSE and not model.prediction:
            return {}
        reader = self._readers[model.name]
        async with self._sidecar.bodies.read(request, unmarked_gzip=True) as body:
            try:
                half = await decoded(body, lambda: reader.read(kind, body, headers)) if body else None
            except InputError as error:
                raise _UnusedError("unreadable", f"{model.name}: a {_SIDES[kind]} is {error}") from None
            if half is None:
                raise _UnusedError("not_inference")
            cells = half.rows * (len(model.columns) + 1)
            if cells > MAX_CELLS:
                raise _UnusedError("unreadable", f"{model.name}: an event has over {MAX_CELLS:,} cells")
            names = (headers.get(name, "") for name in ("ce-namespace", "ce-id"))
            key = fingerprint("\n".join(names).encode())
            content = await decoded(body, half.encode)
            event = Event(key, _SIDES[kind], content, cells, clock.now(), complete=not model.prediction)
            await self._sidecar.pairing.add(model, event)
        if not half.fault:
            return {}
        self._ignored.warn("kserve", f"{model.name} {kind}", f"{model.name}, {_SIDES[kind]}: {half.fault}")
        return {"detail": half.fault}

    def _addressee(self, headers: Mapping[str, str]) -> tuple[str, Model]:
        kind, service = headers.get("ce-type"), headers.get("ce-inferenceservicename")
        if not (kind and service and headers.get("ce-id")):
            raise InputError("an event of KServe's logger has Ce-Type, Ce-Id and Ce-Inferenceservicename")
        try:
            model = self._sidecar.model(service)
        except HTTPException as error:
            raise _UnusedError("unknown_model", error.detail) from None
        if (component := headers.get("ce-component")) and component != model.kserve.component:
            cause = f"{model.name}: events of the {component[:40]!r} are ignored; see `kserve.component`"
            raise _UnusedError("other_component", cause)
        if kind not in _SIDES:
            raise _UnusedError("not_inference")
        return kind, model
