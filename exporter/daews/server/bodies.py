"""Reads request bodies within the limits on size and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES, check_size
from daews.server.refusals import OverloadedError

MAX_HELD_BYTES = 2 * MAX_BODY_BYTES
_READ_SECONDS = 120
_INFLATE_BYTES = 256 << 10
_SMALL_BYTES = 64 << 10

T = TypeVar("T")


async def decoded(body: bytes, decode: Callable[[], T]) -> T:
    """Keeps work on a large body off the event loop. For a small one, a thread would cost more."""
    return decode() if len(body) <= _SMALL_BYTES else await asyncio.to_thread(decode)


class Bodies:
    """Use it on the event loop only."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def read(self, request: Request, *, unmarked_gzip: bool = False) -> AsyncIterator[bytes]:
        """The decompressed body, which counts against the memory limit until the block ends."""
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(415, f"cannot read the encoding {encoding[:40]!r}; send gzip, or none")
        check_size(int(request.headers.get("content-length", 0)))
        with self.holding(0) as reserve:
            body = await _receive(request, reserve)
            is_gzip = encoding.endswith("gzip") or (unmarked_gzip and body.startswith(b"\x1f\x8b"))
            yield await _inflate(body, reserve) if is_gzip else body

    @contextmanager
    def holding(self, size: int) -> Iterator[Callable[[int], None]]:
        """Counts bytes against the memory limit. What it gives sets a new size."""
        mine = 0

        def reserve(size: int) -> None:
            nonlocal mine
            check_size(size)
            self._held += size - mine
            mine = size
            if self._held > MAX_HELD_BYTES:
                raise OverloadedError(f"requests of {MAX_HELD_BYTES >> 20} MiB are being read already")

        try:
            if size:
                reserve(size)
            yield reserve
        finally:
            self._held -= mine


async def _receive(request: Request, reserve: Callable[[int], None]) -> bytes:
    body = io.BytesIO()
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                body.write(chunk)
                reserve(body.tell())
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {_READ_SECONDS} s") from None
    except ClientDisconnect:
        raise InputError("the client went away before the body was complete") from None
    return body.getvalue()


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
