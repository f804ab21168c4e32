"""The routes that take logs and traces over OTLP/HTTP."""

from typing import Any

from fastapi import APIRouter, Request, Response

from daews.ingest.formats.dispatch import UnsupportedFormatError
from daews.ingest.protocols.otlp_wire import SIGNALS, OtlpSignal, read_json, read_protobuf
from daews.review import permissions
from daews.web.api.otlp_export import UNAVAILABLE, rpc_code, write_export
from daews.web.error_responses import EXPECTED_ERRORS, ErrorDescription, describe_error
from daews.web.request_bodies import media_type
from daews.web.services import Services

SIGNALS_BY_PATH = {f"/v1/{signal.name}": signal for signal in SIGNALS}
_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_DECODERS = {_JSON: read_json, _PROTOBUF: read_protobuf}
_RETRY_SECONDS = 2  # an SDK drops a batch at once if told to wait past its timeout, which is 10 s
_OPENAPI_BODY = {
    "required": True,
    "content": {
        _JSON: {"schema": {"type": "object"}},
        _PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
    },
}


def router(services: Services) -> APIRouter:
    routes = APIRouter()
    for path, signal in SIGNALS_BY_PATH.items():
        endpoint = _OtlpEndpoint(services, signal).post
        routes.post(path, openapi_extra={"requestBody": _OPENAPI_BODY})(endpoint)
        routes.post(f"{path}/", include_in_schema=False)(endpoint)  # not every exporter follows a redirect
    return routes


class _OtlpEndpoint:
    def __init__(self, services: Services, signal: OtlpSignal) -> None:
        self._services = services
        self._signal = signal

    async def post(self, request: Request) -> Response:
        """Takes each record with the attribute `daews.model` as a row, and answers once they are on disk."""
        services = self._services
        media = media_type(request)
        try:
            await services.authorizer.check(request, *permissions.SEND_DATA)
            if media not in _DECODERS:
                raise UnsupportedFormatError(f"cannot read {media[:80]!r}; send {_PROTOBUF} or {_JSON}")
            async with services.body_reader.read(request) as body:
                return _response(await write_export(services, self._signal, body, _DECODERS[media]), media)
        except EXPECTED_ERRORS as error:
            return _error_response(describe_error(error), media)


def _error_response(error: ErrorDescription, media: str) -> Response:
    from google.rpc.status_pb2 import Status  # only those who send OTLP pay for loading protobuf

    status = Status(code=rpc_code(error), message=error.detail)
    if status.code == UNAVAILABLE:
        # All exporters retry 503. The specification retries 429 but not 408, and Python's SDK 1.40 does
        # the opposite.
        response = _response(status, media, 503)
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    else:
        response = _response(status, media, error.status)
        response.headers.update(error.headers)
    return response


def _response(message: Any, media: str, status: int = 200) -> Response:
    """Renders a protobuf message in the format of the request."""
    from google.protobuf.json_format import MessageToJson

    if media == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, media_type=_JSON)
