"""The route class for JSON forms, which FastAPI validates and documents.

FastAPI's own `max_body_size` answers in plain text and does not name the limit, so the limit is kept here.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json

from daews.web.request_bodies import media_type

MAX_FORM_BYTES = 64 << 10


class _FormRequest(Request):
    async def stream(self) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in super().stream():
            size += len(chunk)
            if size > MAX_FORM_BYTES:
                raise HTTPException(413, f"the body is larger than {MAX_FORM_BYTES >> 10} KiB")
            yield chunk

    async def json(self) -> Any:
        """Parses with pydantic, which refuses the lone surrogates that no store can hold."""
        try:
            return from_json(await self.body())
        except ValueError as error:
            raise HTTPException(422, f"body: Invalid JSON: {error}") from None


class FormRoute(APIRoute):
    """Limits the size of a form, and says so when a form comes with the wrong content type."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handle_form(request: Request) -> Response:
            try:
                return await handle(_FormRequest(request.scope, request.receive))
            except RequestValidationError:
                # FastAPI reads only JSON types as a form. Another site's page cannot send one unasked,
                # even with the cookie of a sign-on proxy.
                if media_type(request) != "application/json":
                    raise HTTPException(415, "send `Content-Type: application/json`") from None
                raise

        return handle_form
