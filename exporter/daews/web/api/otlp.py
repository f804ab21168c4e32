"""OTLP/HTTP logs and traces in."""

from typing import Any

from fastapi import Request, Response
from pydantic_core import from_json

from daews.ingest.formats.dispatch import UnsupportedFormatError
from daews.ingest.protocols.otlp_wire import OtlpSignal, read_json, read_protobuf
from daews.store.access.roles import Role
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.otlp_export import export
from daews.web.services import Services

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_READERS = {_JSON: read_json, _PROTOBUF: read_protobuf}
_RETRY_SECONDS = 2  # an SDK drops a batch at once if told to wait past its timeout, which is 10 s
# Google's codes. A client retries UNAVAILABLE, but RESOURCE_EXHAUSTED only if told when.
_INVALID_ARGUMENT, _UNAVAILABLE = 3, 14
_CODES = {401: 16, 403: 7, 413: 8, 408: _UNAVAILABLE, 429: _UNAVAILABLE, 503: _UNAVAILABLE}


def status_of(refusal: Response) -> Any:
    from google.rpc.status_pb2 import Status  # only those who send OTLP pay for loading protobuf

    code = _CODES.get(refusal.status_code, _INVALID_ARGUMENT)
    return Status(code=code, message=from_json(bytes(refusal.body))["detail"])


class OtlpRoute:
    def __init__(self, sidecar: Services, signal: OtlpSignal) -> None:
        self._sidecar, self._signal = sidecar, signal

    async def post(self, request: Request) -> Response:
        """Takes each record with the attribute `daews.model` as a row, and answers once they are on disk."""
        sidecar = self._sidecar
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            await sidecar.gate.check(request, Role.INGEST)
            if media not in _READERS:
                raise UnsupportedFormatError(f"cannot read {media[:80]!r}; send {_PROTOBUF} or {_JSON}")
            async with sidecar.bodies.read(request) as body:
                return _reply(await export(sidecar, self._signal, body, _READERS[media]), media)
        except EXPECTED as error:
            refusal = answer_to(error)
        # The specification has exporters retry 429 but not 408, and Python's SDK 1.40 does the opposite.
        is_transient = _CODES.get(refusal.status_code) == _UNAVAILABLE
        reply = _reply(status_of(refusal), media, 503 if is_transient else refusal.status_code)
        if is_transient:
            reply.headers["retry-after"] = str(_RETRY_SECONDS)
        if challenge := refusal.headers.get("www-authenticate"):
            reply.headers["www-authenticate"] = challenge
        return reply


def _reply(message: Any, media: str, status: int = 200) -> Response:
    from google.protobuf.json_format import MessageToJson

    if media == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, media_type=_JSON)
