"""Joins KServe's requests with their responses, and writes the pairs to the journal as rows.

Any replica stores the events that it receives. The replica that holds a model's lease pairs them.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from polars.exceptions import PanicException

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.protocols.kserve import Half
from daews.ingest.protocols.kserve_join import join_halves
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.errors import BacklogError, OverloadedError
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_buffer import EventBuffer, RawEvent
from daews.store.database import Store, StoreError
from daews.store.journal import kserve_pairs
from daews.store.journal.kserve_pairs import PairStage
from daews.store.schema.documents import KSERVE_HALF
from daews.telemetry.spans import tracer

MAX_UNPAIRED = 100_000  # events of one model; past this, the oldest stop waiting
_TICK_SECONDS = 0.2
_FINISH_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass
class _ModelTimes:
    """The times that decide when a model's events expire, and how long its windows stay open."""

    last_arrival: int = 0
    held_since: int | None = None  # the arrival from which windows are kept open
    expiry_starts_at: int | None = None  # no event expires before this time


class KServePairing:
    """Takes KServe's events, and pairs them in a background task. Use it on the event loop only."""

    def __init__(
        self,
        store: Store,
        models: Mapping[str, Model],
        metrics_cache: MetricsCache,
        journal_writer: JournalWriter,
        max_journal_bytes: int,
    ) -> None:
        self._store = store
        self._models = models
        self._metrics_cache = metrics_cache
        self._journal_writer = journal_writer
        self._max_journal_bytes = max_journal_bytes
        self._times = defaultdict[str, _ModelTimes](_ModelTimes)
        self.buffer = EventBuffer(store, metrics_cache.ignored)

    def set_models(self, models: Mapping[str, Model]) -> None:
        self._models = models

    def check_journal(self, model: Model) -> None:
        """Raises BacklogError if the model's journal has no room for more rows."""
        if self._is_journal_full(model):
            raise BacklogError(f"the journal of {model.name!r} is full; raise --max-journal-mib")

    def add(self, event: RawEvent) -> None:
        times = self._times[event.model.name]
        times.last_arrival = event.arrived_at
        if times.held_since is None:  # the next tick may have to wait for the store
            self._hold_windows(event.model, event.arrived_at)
        self.buffer.add(event)

    async def finish(self) -> None:
        """Stores the buffered events. Call it once no more can arrive."""
        await self.buffer.close(_FINISH_SECONDS)

    async def run(self) -> None:
        """Pairs events until it is cancelled. An interrupted batch is taken up again, and counts once."""
        while True:
            more_is_due = False
            try:
                more_is_due = await self._tick()
            except StoreError:  # the supervisor reports outages
                for times in self._times.values():
                    times.expiry_starts_at = None
            except Exception:
                log.exception("pairing KServe's events failed")
            await asyncio.sleep(0 if more_is_due else _TICK_SECONDS)

    def _is_journal_full(self, model: Model) -> bool:
        return self._metrics_cache.statuses[model.name].journal_bytes >= self._max_journal_bytes

    def _hold_windows(self, model: Model, since: int | None) -> None:
        """Keeps windows open for the buffer and for responses, since a row is dated by its request."""
        times = self._times[model.name]
        times.held_since = since if model.timestamp else None
        self._journal_writer.hold_windows_open(model.name, times.held_since)

    async def _tick(self) -> bool:
        """Writes at most one batch of pairs for each model, and says whether more is due at once."""
        leased = self._metrics_cache.closing
        now = clock.now()
        models = self._models
        # Every event that arrived before this time is among those that the store shows next.
        stored_until = {name: self.buffer.oldest_arrival(name) or now for name in models}
        unfinished = await asyncio.to_thread(kserve_pairs.oldest, self._store, leased) if leased else {}
        more_is_due = False
        for name, model in models.items():
            more_is_due |= await self._pair_model(model, unfinished.get(name, {}), stored_until[name], now)
        return more_is_due

    async def _pair_model(
        self, model: Model, oldest_by_stage: Mapping[PairStage, int], stored_until: int, now: int
    ) -> bool:
        """Does one model's part of a tick."""
        oldest_unpaired = oldest_by_stage.get(PairStage.WAITING, now)
        expired_before = await self._expired_before(model, oldest_unpaired, stored_until, now)
        if self._is_journal_full(model):
            self._hold_windows(model, None)  # only closing a window makes room
            return False

        unwritten_arrivals = list(oldest_by_stage.values())
        if self._times[model.name].last_arrival >= stored_until:
            unwritten_arrivals.append(stored_until)
        self._hold_windows(model, min(unwritten_arrivals, default=None))

        has_pairs = any(stage is not PairStage.WAITING for stage in oldest_by_stage)
        if has_pairs or oldest_unpaired < expired_before:
            with suppress(OverloadedError):
                return await self._write_batch(model, expired_before)
        return False

    async def _expired_before(self, model: Model, oldest_unpaired: int, stored_until: int, now: int) -> int:
        """Returns the time of arrival before which an event stops waiting for its other half, or 0."""
        times = self._times[model.name]
        if times.expiry_starts_at is None:
            # After a restart or an outage, the other half gets its full time to arrive.
            times.expiry_starts_at = now + model.kserve.pair_within
        expired_before = stored_until - model.kserve.pair_within if now >= times.expiry_starts_at else 0
        if oldest_unpaired < now - SECOND:  # pairs that come promptly cost no count
            over_limit_before = await asyncio.to_thread(
                kserve_pairs.overflow_time, self._store, model.name, MAX_UNPAIRED
            )
            expired_before = max(expired_before, over_limit_before)
        return expired_before

    async def _write_batch(self, model: Model, expired_before: int) -> bool:
        """Moves one batch of pairs to the journal, and says whether the batch was full."""
        with tracer.start_as_current_span("daews.pair", record_exception=False):
            batch = await asyncio.to_thread(kserve_pairs.claim, self._store, model.name, expired_before)
            if batch is None:
                return False
            try:
                for number, parsed in enumerate(await asyncio.to_thread(_parse, batch, model)):
                    await self._journal_writer.write(model, parsed, f"kserve:{batch.name}:{number}")
            except (StoreError, OverloadedError):
                raise
            except (Exception, PanicException) as error:  # it must not hold up later batches, or windows
                self._metrics_cache.ignored.count(
                    "kserve", "unreadable", f"{model.name}: {type(error).__name__}", len(batch.halves)
                )
            await asyncio.to_thread(kserve_pairs.finish, self._store, model.name, batch, clock.now())
        return len(batch.halves) == kserve_pairs.BATCH_PAIRS


def _parse(batch: kserve_pairs.PairBatch, model: Model) -> list[InputTable]:
    def half(stored: bytes | None) -> Half | None:
        return KSERVE_HALF.load(Half, stored) if stored else None

    return join_halves(((half(request), half(response)) for request, response in batch.halves), model)
