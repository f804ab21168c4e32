"""OTLP/gRPC logs and traces in, on the server's own event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import grpc
from fastapi import Request

from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES
from daews.ingest.protocols.otlp_wire import SIGNALS, OtlpSignal, read_protobuf
from daews.store.access.roles import Role
from daews.telemetry.spans import server_span
from daews.web.api.otlp import status_of
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.otlp_export import export
from daews.web.services import Services

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.so_reuseport", 0),  # or a second sidecar on this port would silently take a share of the rows
)


async def listen(current: Callable[[], Services], host: str, port: int) -> tuple[grpc.aio.Server, int]:
    """The started server, and its port. An IPv6 host is in brackets."""
    services = [
        # Declared as a stream, which is the same on the wire, so that the token is checked before the read.
        grpc.method_handlers_generic_handler(
            signal.service,
            {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, current, signal))},
        )
        for signal in SIGNALS
    ]
    server = grpc.aio.server(handlers=services, options=_OPTIONS)
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise InputError(f"cannot listen on {host}:{port}; change --grpc-port") from None
    await server.start()
    return server, port


async def _export(
    current: Callable[[], Services], signal: OtlpSignal, messages: AsyncIterator[bytes], context: Any
) -> bytes:
    sidecar = current()  # a reload of the config replaces it
    metadata = {name: value for name, value in context.invocation_metadata() if isinstance(value, str)}
    credentials = [(b"authorization", metadata.get("authorization", "").encode(errors="replace"))]
    method = f"{signal.service}/Export"
    with server_span(method, metadata, {"rpc.system.name": "grpc", "rpc.method": method}) as span:
        try:
            await sidecar.gate.check(Request({"type": "http", "headers": credentials}), Role.INGEST)
            if (body := await anext(messages, None)) is None:
                # gRPC has ended the call itself, as for a message over the limit; an answer would fail.
                raise asyncio.CancelledError
            with sidecar.bodies.holding(len(body)):
                response: bytes = (await export(sidecar, signal, body, read_protobuf)).SerializeToString()
        except EXPECTED as error:
            status = status_of(answer_to(error))
            context.set_code(_CODES[status.code])
            context.set_details(status.message)
            span.set_attribute("rpc.response.status_code", _CODES[status.code].name)
            return b""
    return response
