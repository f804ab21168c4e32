"""The gRPC server that takes OTLP logs and traces. It runs on the HTTP server's event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import grpc
from fastapi import Request

from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES
from daews.ingest.protocols.otlp_wire import SIGNALS, OtlpSignal, read_protobuf
from daews.review import permissions
from daews.telemetry.spans import server_span
from daews.web.api.otlp_export import rpc_code, write_export
from daews.web.error_responses import EXPECTED_ERRORS, describe_error
from daews.web.services import Services

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.so_reuseport", 0),  # or a second sidecar on this port would silently take a share of the rows
)


async def listen(
    current_services: Callable[[], Services], host: str, port: int
) -> tuple[grpc.aio.Server, int]:
    """Starts the server, and returns it with its port. An IPv6 host must be in brackets."""
    handlers = [
        # Declared as a stream, which is the same on the wire, so that the token is checked before the read.
        grpc.method_handlers_generic_handler(
            signal.service,
            {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, current_services, signal))},
        )
        for signal in SIGNALS
    ]
    server = grpc.aio.server(handlers=handlers, options=_OPTIONS)
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise InputError(f"cannot listen on {host}:{port}; change --grpc-port") from None
    await server.start()
    return server, port


async def _export(
    current_services: Callable[[], Services], signal: OtlpSignal, messages: AsyncIterator[bytes], context: Any
) -> bytes:
    services = current_services()  # a reload of the config replaces it
    metadata = {name: value for name, value in context.invocation_metadata() if isinstance(value, str)}
    credentials = [(b"authorization", metadata.get("authorization", "").encode(errors="replace"))]
    method = f"{signal.service}/Export"
    with server_span(method, metadata, {"rpc.system.name": "grpc", "rpc.method": method}) as span:
        try:
            await services.authorizer.check(
                Request({"type": "http", "headers": credentials}), *permissions.SEND_DATA
            )
            if (body := await anext(messages, None)) is None:
                # gRPC has ended the call itself, as for a message over the limit; an answer would fail.
                raise asyncio.CancelledError
            with services.body_reader.reservation() as reserve:
                reserve(len(body))
                message = await write_export(services, signal, body, read_protobuf)
        except EXPECTED_ERRORS as error:
            description = describe_error(error)
            code = _CODES[rpc_code(description)]
            context.set_code(code)
            context.set_details(description.detail)
            span.set_attribute("rpc.response.status_code", code.name)
            return b""
    response: bytes = message.SerializeToString()
    return response
