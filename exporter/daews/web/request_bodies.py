"""Reads request bodies within the limits on size and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.types import Message, Receive

from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES, check_size
from daews.review.forms import Form
from daews.runtime.writing.errors import OverloadedError

MAX_HELD_BYTES = 2 * MAX_BODY_BYTES
_READ_SECONDS = 120
_INFLATE_BYTES = 256 << 10
_MAX_FORM_BYTES = 64 << 10


class Bodies:
    """Use it on the event loop only."""

    def __init__(self) -> None:
        self.held = 0

    def read(self, request: Request) -> "_Reading":
        """Gives the decompressed body, which counts against the memory limit until the block ends."""
        return _Reading(self, request)

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Counts a body that came another way."""
        share = _Share(self)
        try:
            share.reserve(size)
            yield
        finally:
            share.release()


class _Share:
    """One body's part of the memory limit."""

    def __init__(self, bodies: Bodies) -> None:
        self._bodies, self._size = bodies, 0

    def reserve(self, size: int) -> None:
        check_size(size)
        self._bodies.held += size - self._size
        self._size = size
        if self._bodies.held > MAX_HELD_BYTES:
            raise OverloadedError(f"requests of {MAX_HELD_BYTES >> 20} MiB are being read already")

    def release(self) -> None:
        self._bodies.held -= self._size


class _Reading:
    """A class, since generators as context managers cost a tenth of what a request of one row does."""

    def __init__(self, bodies: Bodies, request: Request) -> None:
        self._share, self._request = _Share(bodies), request

    async def __aenter__(self) -> bytes:
        headers, reserve = dict(self._request.scope["headers"]), self._share.reserve
        encoding = headers.get(b"content-encoding", b"").strip().lower().decode("latin-1")
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(415, f"cannot read the encoding {encoding[:40]!r}; send gzip, or none")
        check_size(int(headers.get(b"content-length", 0)))
        try:
            body = await _receive(self._request.receive, reserve)
            return await _inflate(body, reserve) if encoding.endswith("gzip") else body
        except BaseException:
            self._share.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._share.release()


async def _receive(receive: Receive, reserve: Callable[[int], None]) -> bytes:
    """The clock starts with the first bytes: until then nothing is held, and most bodies come whole."""
    chunk, more = _piece(await receive())
    reserve(len(chunk))
    if not more:
        return chunk
    body = io.BytesIO()
    body.write(chunk)
    try:
        async with asyncio.timeout(_READ_SECONDS):
            while more:
                chunk, more = _piece(await receive())
                body.write(chunk)
                reserve(body.tell())
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {_READ_SECONDS} s") from None
    return body.getvalue()


def _piece(message: Message) -> tuple[bytes, bool]:
    if message["type"] == "http.disconnect":
        raise InputError("the client went away before the body was complete")
    return message.get("body", b""), message.get("more_body", False)


async def _inflate(packed: bytes, reserve: Callable[[int], None]) -> bytes:
    body = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while body.write(await asyncio.to_thread(stream.read, _INFLATE_BYTES)) == _INFLATE_BYTES:
                reserve(body.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not valid gzip: {error}") from None
    reserve(body.tell())
    return body.getvalue()


F = TypeVar("F", bound=Form)


async def read_form(request: Request, form: type[F]) -> F:
    # A page of another site cannot send this type unasked, even with the cookie of a sign-on proxy.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send `Content-Type: application/json`")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, f"the body is larger than {_MAX_FORM_BYTES >> 10} KiB")
    try:
        return form.model_validate_json(body)
    except ValidationError as error:
        causes = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(causes) from None
