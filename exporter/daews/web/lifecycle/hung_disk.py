"""Answers 503 to the requests that wait for a hung disk, since their threads cannot be interrupted."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from daews.store.database import Store, StoreError
from daews.web.error_responses import error_response

_CHECK_SECONDS = 0.5


class HungDiskMiddleware:
    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app = app
        self._store = store
        self._unanswered: set[asyncio.Timeout] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = asyncio.timeout(None)

        async def send_response(message: Message) -> None:
            self._unanswered.discard(deadline)
            await send(message)

        try:
            async with deadline:
                self._unanswered.add(deadline)
                await self._app(scope, receive, send_response)
        except TimeoutError:
            if not deadline.expired():
                raise
            await error_response(StoreError())(scope, receive, send)
        finally:
            self._unanswered.discard(deadline)

    async def run(self) -> None:
        """Ends the waiting requests whenever the disk hangs, until it is cancelled.

        A request that has only just come is spared: it needs no store, or will be refused as usual.
        """
        while True:
            waiting = self._unanswered.copy()
            await asyncio.sleep(_CHECK_SECONDS)
            if self._store.disk_hangs:
                for deadline in waiting & self._unanswered:
                    self._unanswered.discard(deadline)
                    deadline.reschedule(0)
