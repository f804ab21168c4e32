"""Any replica stores KServe's events. The model's closer takes the pairs to the journal."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from polars.exceptions import PanicException

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.parsed import Parsed
from daews.ingest.protocols.kserve import Half, join
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.errors import BacklogError, OverloadedError
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_buffer import EventBuffer, RawEvent
from daews.store.database import Store, StoreError
from daews.store.journal import kserve_pairs
from daews.store.journal.kserve_pairs import PairStage
from daews.telemetry.spans import tracer

MAX_UNPAIRED = 100_000  # events of one model; past this, the oldest stop waiting
_TICK_SECONDS = 0.2
_FINISH_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass
class _Lane:
    last_arrival: int = 0
    held_at: int | None = None  # the arrival from which windows are kept open
    expires_from: int | None = None


class Pairing:
    """Use it on the event loop only."""

    def __init__(
        self,
        store: Store,
        models: Mapping[str, Model],
        metrics_cache: MetricsCache,
        journal_writer: JournalWriter,
        max_journal_bytes: int,
    ) -> None:
        self._store, self._models, self._metrics_cache, self._journal_writer = (
            store,
            models,
            metrics_cache,
            journal_writer,
        )
        self._max_journal_bytes = max_journal_bytes
        self._lanes = defaultdict[str, _Lane](_Lane)
        self.buffer = EventBuffer(store, metrics_cache.ignored)

    def serve(self, models: Mapping[str, Model]) -> None:
        self._models = models

    def check_journal(self, model: Model) -> None:
        if self._metrics_cache.statuses[model.name].journal_bytes >= self._max_journal_bytes:
            raise BacklogError(f"the journal of {model.name!r} is full; raise --max-journal-mib")

    def add(self, event: RawEvent) -> None:
        lane = self._lanes[event.model.name]
        lane.last_arrival = event.arrived_at
        if lane.held_at is None:  # the next tick may have to wait for the store
            self._hold(event.model, event.arrived_at)
        self.buffer.add(event)

    async def finish(self) -> None:
        """Stores the buffered events. Call it once no more can arrive."""
        await self.buffer.close(_FINISH_SECONDS)

    async def run(self) -> None:
        """Until it is cancelled. A batch that this interrupts is taken up again, and counts once."""
        while True:
            behind = False
            try:
                behind = await self._tick()
            except StoreError:  # the supervisor reports outages
                for lane in self._lanes.values():
                    lane.expires_from = None
            except Exception:
                log.exception("pairing KServe's events failed")
            await asyncio.sleep(0 if behind else _TICK_SECONDS)

    def _hold(self, model: Model, since: int | None) -> None:
        """A row is dated by its request, so its window must wait for the buffer and for the response."""
        lane = self._lanes[model.name]
        lane.held_at = since if model.timestamp else None
        self._journal_writer.hold(model.name, lane.held_at)

    async def _tick(self) -> bool:
        """Says whether more is due at once."""
        closing, now = self._metrics_cache.closing, clock.now()
        models = self._models
        # Every event that arrived before this time is among those that the store shows next.
        stored_until = {name: self.buffer.oldest(name) or now for name in models}
        unfinished = await asyncio.to_thread(kserve_pairs.oldest, self._store, closing) if closing else {}
        behind = False
        for name, model in models.items():
            lane, oldest = self._lanes[name], unfinished.get(name, {})
            # After a restart or an outage, the other half gets its full time to arrive.
            lane.expires_from = lane.expires_from or now + model.kserve.pair_within
            expired_before = stored_until[name] - model.kserve.pair_within if now >= lane.expires_from else 0
            if oldest.get(PairStage.WAITING, now) < now - SECOND:  # pairs that come promptly cost no count
                crowded = await asyncio.to_thread(
                    kserve_pairs.crowded_before, self._store, name, MAX_UNPAIRED
                )
                expired_before = max(expired_before, crowded)
            unseen = [stored_until[name]] if lane.last_arrival >= stored_until[name] else []
            self._hold(model, min([*oldest.values(), *unseen], default=None))
            if self._metrics_cache.statuses[name].journal_bytes >= self._max_journal_bytes:
                self._hold(model, None)  # only closing a window makes room
            elif oldest.keys() - {PairStage.WAITING} or oldest.get(PairStage.WAITING, now) < expired_before:
                with suppress(OverloadedError):
                    behind |= await self._forward(model, expired_before)
        return behind

    async def _forward(self, model: Model, expired_before: int) -> bool:
        with tracer.start_as_current_span("daews.pair", record_exception=False):
            batch = await asyncio.to_thread(kserve_pairs.claim, self._store, model.name, expired_before)
            if batch is None:
                return False
            try:
                for number, parsed in enumerate(await asyncio.to_thread(_parse, batch, model)):
                    await self._journal_writer.take(model, parsed, f"kserve:{batch.name}:{number}")
            except (StoreError, OverloadedError):
                raise
            except (Exception, PanicException) as error:  # it must not hold up later batches, or windows
                self._metrics_cache.ignored.count(
                    "kserve", "unreadable", f"{model.name}: {type(error).__name__}", len(batch.halves)
                )
            await asyncio.to_thread(kserve_pairs.finish, self._store, model.name, batch, clock.now())
        return len(batch.halves) == kserve_pairs.BATCH_PAIRS


def _parse(batch: kserve_pairs.PairBatch, model: Model) -> list[Parsed]:
    def half(stored: bytes | None) -> Half | None:
        return Half.decode(stored) if stored else None

    return join(((half(request), half(response)) for request, response in batch.halves), model)
