"""Group commit: items that arrive while one transaction runs are written together in the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Generic, TypeVar

# With this many concurrent senders, a commit waits a moment for them. docs/validation.md has the gain.
_MANY_SENDERS = 8
_COMMIT_DELAY_MILLISECONDS = 4

Item = TypeVar("Item")


class GroupCommitQueue(Generic[Item]):
    """One model's items on their way to the store, in order of arrival. Use it on the event loop only.

    `commit` is given the oldest items, and returns how many of them it has dealt with. It must not raise.
    An item stays in `pending` until its commit has returned.
    """

    def __init__(self, commit: Callable[[list[Item]], Awaitable[int]], max_group_size: int) -> None:
        self.pending: deque[Item] = deque()
        self._commit = commit
        self._max_group_size = max_group_size
        self._task: asyncio.Task[None] | None = None
        self._recent_senders = 0  # how many items were pending at the end of the last commit

    def add(self, item: Item) -> None:
        self.pending.append(item)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._commit_pending())

    async def close(self, timeout_seconds: float) -> None:
        """Gives the pending items this long to be committed. The rest stay in `pending`."""
        if self._task is not None:
            await asyncio.wait([self._task], timeout=timeout_seconds)
            self._task.cancel()

    async def _commit_pending(self) -> None:
        while self.pending:
            await self._wait_for_senders()
            committed = await self._commit(list(islice(self.pending, self._max_group_size)))
            self._recent_senders = len(self.pending)
            for _ in range(committed):
                self.pending.popleft()

    async def _wait_for_senders(self) -> None:
        """Lets the senders that were just answered send again, so that they share the next commit."""
        if self._recent_senders < _MANY_SENDERS:
            return
        for _ in range(_COMMIT_DELAY_MILLISECONDS):
            if len(self.pending) >= min(self._recent_senders, self._max_group_size):
                return
            await asyncio.sleep(0.001)
