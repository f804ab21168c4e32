"""The threads that parse request bodies. No model can occupy them all."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from daews.ingest.formats.child_process import MAX_CHILDREN
from daews.ingest.formats.dispatch import needs_child_process

_LARGE_BYTES = 4 << 20
# Parsing holds the interpreter, so more threads would only slow scrapes and add memory. Each kind of body
# has its own, so that none waits for a slower kind.
_THREADS = {"usual": 4, "large": 2, "packed": MAX_CHILDREN}

T = TypeVar("T")


class ParserPool:
    """Has separate threads for usual, large and packed bodies. Use it on the event loop only."""

    def __init__(self) -> None:
        self._pools = {
            kind: ThreadPoolExecutor(threads, f"daews-parser-{kind}") for kind, threads in _THREADS.items()
        }
        self._locks = defaultdict[tuple[str, str], asyncio.Lock](asyncio.Lock)  # by model and kind

    async def run(self, body: bytes, content_type: str, work: Callable[[], T], model: str | None) -> T:
        """Runs `work` after the model's earlier bodies of this kind. `model` is None if not yet known."""
        kind = _kind_of(body, content_type)
        async with nullcontext() if model is None else self._locks[model, kind]:
            return await asyncio.get_running_loop().run_in_executor(self._pools[kind], work)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)


def _kind_of(body: bytes, content_type: str) -> str:
    if needs_child_process(body, content_type):
        return "packed"
    return "large" if len(body) > _LARGE_BYTES else "usual"
