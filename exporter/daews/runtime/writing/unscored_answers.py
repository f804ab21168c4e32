"""Stores how many answers wait to be scored, so that those which a stop or a crash loses are counted."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from daews.config.durations import MINUTE, SECOND
from daews.runtime import clock
from daews.store.database import Store, StoreError
from daews.store.journal import unscored_answers

_TICK_SECONDS = 1
_HEARTBEAT = 10 * SECOND
_GONE_AFTER = 2 * MINUTE

log = logging.getLogger(__name__)


class UnscoredAnswers:
    def __init__(self, store: Store, waiting: Callable[[], dict[str, int]]) -> None:
        self._store, self._waiting, self._process = store, waiting, secrets.token_hex(16)
        self._thread = ThreadPoolExecutor(1, "daews-losses")  # one, so that no note overtakes `settle`

    async def run(self) -> None:
        """Keeps the stored counts up to date, for as long as any model has a grounding layer."""
        noted: dict[str, int] = {}
        noted_at, steady_since = 0, clock.now()
        while waiting := self._waiting():
            now = clock.now()
            if waiting != noted or abs(now - noted_at) >= _HEARTBEAT:
                # After an outage, the other replicas get time to show that they are alive.
                gone_before = now - _GONE_AFTER if now - steady_since >= _GONE_AFTER else 0
                try:
                    await asyncio.get_running_loop().run_in_executor(
                        self._thread,
                        unscored_answers.record,
                        self._store,
                        self._process,
                        waiting,
                        now,
                        gone_before,
                    )
                    noted, noted_at = waiting, now
                except StoreError:  # the supervisor reports outages
                    steady_since = clock.now()
            await asyncio.sleep(_TICK_SECONDS)

    async def settle(self) -> None:
        """Counts the waiting answers as lost. Call it at a stop, once nothing more is scored."""
        if not (waiting := self._waiting()):
            return
        for model, answers in waiting.items():
            if answers:
                log.warning("%s: %d answers are lost, as their text had not been scored", model, answers)
        try:
            await asyncio.get_running_loop().run_in_executor(
                self._thread, unscored_answers.count_as_lost, self._store, self._process, waiting
            )
        except StoreError as error:
            log.error("the last count of waiting answers was not stored: %s", error)
