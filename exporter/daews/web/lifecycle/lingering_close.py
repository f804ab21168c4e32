"""Lets a client finish sending a body that was refused, so that it can read why.

Closing a socket with unread bytes resets the connection, and most clients read only once they have written.
Uvicorn discards the rest of a body itself, but only on a connection that is kept alive.
"""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LINGER_SECONDS = 30


def with_lingering_close(app: ASGIApp) -> ASGIApp:
    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if _is_kept_alive(scope):
            return await app(scope, receive, send)
        exchange = _Exchange(receive, send)
        return await app(scope, exchange.receive, exchange.send)

    return dispatch


def _is_kept_alive(scope: Scope) -> bool:
    closes = (name == b"connection" and b"close" in value.lower() for name, value in scope["headers"])
    return scope["http_version"] != "1.0" and not any(closes)


class _Exchange:
    """One request and its response, on a connection that closes afterwards."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._has_unread_body = True

    async def receive(self) -> Message:
        message = await self._receive()
        self._has_unread_body = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        """Sends the whole answer at once, and holds back only its end, which closes the connection."""
        is_last = message["type"] == "http.response.body" and not message.get("more_body")
        if not (is_last and self._has_unread_body):
            return await self._send(message)
        await self._send({**message, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while self._has_unread_body:
                    await self.receive()
        return await self._send({"type": "http.response.body"})
