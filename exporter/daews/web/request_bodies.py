"""Reads the bodies of ingest requests, within limits on their size, their time and the memory of all."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES, check_size
from daews.runtime.writing.errors import OverloadedError

MAX_HELD_BYTES = 2 * MAX_BODY_BYTES
_READ_SECONDS = 120
_INFLATE_BYTES = 256 << 10

Reserve = Callable[[int], None]  # counts more bytes against a memory limit, or raises OverloadedError


class BodyReader:
    """Counts the bodies that are in memory against one limit. Use it on the event loop only."""

    def __init__(self) -> None:
        self._held_bytes = 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the decompressed body, which counts against the memory limit until the block ends."""
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(415, f"cannot read the encoding {encoding[:40]!r}; send gzip, or none")
        with self.reservation() as reserve:
            body = await receive_body(request, reserve, _READ_SECONDS)
            if encoding.endswith("gzip"):
                reserve(-len(body))  # the decompressed body takes its place
                body = await _inflate(body, reserve)
            yield body

    @contextmanager
    def reservation(self) -> Iterator[Reserve]:
        """Yields a function that reserves more bytes for one body. The end of the block frees them."""
        reserved = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            check_size(reserved + size)
            if self._held_bytes + size > MAX_HELD_BYTES:
                raise OverloadedError(f"requests of {MAX_HELD_BYTES >> 20} MiB are being read already")
            self._held_bytes += size
            reserved += size

        try:
            yield reserve
        finally:
            self._held_bytes -= reserved


def media_type(request: Request) -> str:
    """Returns the request's content type, without parameters and in lower case."""
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def receive_body(request: Request, reserve: Reserve, timeout_seconds: int) -> bytes:
    """Returns the body as it was sent, if it comes in time and `reserve` finds room for each chunk."""
    check_size(int(request.headers.get("content-length", 0)))
    body = io.BytesIO()
    try:
        async with asyncio.timeout(timeout_seconds):
            async for chunk in request.stream():
                check_size(body.tell() + len(chunk))
                reserve(len(chunk))
                body.write(chunk)
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {timeout_seconds} s") from None
    except ClientDisconnect:
        raise InputError("the client went away before the body was complete") from None
    return body.getvalue()


async def _inflate(compressed: bytes, reserve: Reserve) -> bytes:
    """Decompresses a body piece by piece, so that a small one cannot grow past the limits."""
    body = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(compressed)) as stream:
            while chunk := await asyncio.to_thread(stream.read, _INFLATE_BYTES):
                reserve(len(chunk))
                body.write(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not valid gzip: {error}") from None
    return body.getvalue()
