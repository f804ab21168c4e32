"""Any replica stores KServe's events. The model's closer takes the pairs to the journal."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from polars.exceptions import PanicException

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.kserve import Half, join
from daews.ingest.parsed import Parsed
from daews.server import clock
from daews.server.board import Board
from daews.server.intake import MAX_WAITING, Intake
from daews.server.refusals import BacklogError, OverloadedError
from daews.store import pairs
from daews.store.database import Store, StoreError
from daews.store.pairs import Stage
from daews.telemetry.spans import tracer

MAX_UNPAIRED = 100_000  # events of one model; past this, the oldest stop waiting
_TICK_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass
class _Lane:
    queue: list[tuple[pairs.Event, asyncio.Future[None]]] = field(default_factory=list)
    writer: asyncio.Task[None] | None = None
    expires_from: int | None = None


class Pairing:
    """Use it on the event loop only."""

    def __init__(
        self, store: Store, models: Mapping[str, Model], board: Board, intake: Intake, max_journal_bytes: int
    ) -> None:
        self._store, self._models, self._board, self._intake = store, models, board, intake
        self._max_journal_bytes = max_journal_bytes
        self._lanes = defaultdict[str, _Lane](_Lane)

    def serve(self, models: Mapping[str, Model]) -> None:
        self._models = models

    async def add(self, model: Model, event: pairs.Event) -> None:
        """Returns once the event is on disk. Events that wait together share a commit."""
        lane, loop = self._lanes[model.name], asyncio.get_running_loop()
        if not self._board.store_up:
            raise StoreError("its last use failed")
        if len(lane.queue) >= MAX_WAITING:
            raise OverloadedError(f"{MAX_WAITING} events are waiting already")
        if self._board.statuses[model.name].journal_bytes >= self._max_journal_bytes:
            raise BacklogError(f"the journal of {model.name!r} is full; raise --max-journal-mib")
        stored: asyncio.Future[None] = loop.create_future()
        lane.queue.append((event, stored))
        if lane.writer is None or lane.writer.done():
            lane.writer = loop.create_task(self._write(model.name, lane))
        await stored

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

    async def _write(self, model: str, lane: _Lane) -> None:
        while lane.queue:
            group, lane.queue = lane.queue, []
            failure = None
            try:
                if repeats := await asyncio.to_thread(pairs.add, self._store, model, [e for e, _ in group]):
                    cause = f"{model}: an event repeats a Ce-Id, or came after `kserve.pair_within`"
                    self._board.ignored.count("kserve", "repeated", cause, repeats)
            except Exception as error:
                failure = error
            for _, stored in group:
                if stored.cancelled():
                    continue
                if failure:
                    stored.set_exception(failure)
                else:
                    stored.set_result(None)

    async def _tick(self) -> bool:
        """Says whether more is due at once."""
        closing, now = self._board.closing, clock.now()
        unfinished = await asyncio.to_thread(pairs.oldest, self._store, closing) if closing else {}
        behind = False
        for name, model in self._models.items():
            lane, oldest = self._lanes[name], unfinished.get(name, {})
            # After a restart or an outage, the other half gets its full time to arrive.
            lane.expires_from = lane.expires_from or now + model.kserve.pair_within
            expired_before = now - model.kserve.pair_within if now >= lane.expires_from else 0
            if oldest.get(Stage.WAITING, now) < now - SECOND:  # pairs that come promptly cost no count
                crowded = await asyncio.to_thread(pairs.crowded_before, self._store, name, MAX_UNPAIRED)
                expired_before = max(expired_before, crowded)
            # A row is dated by its request, so its window must wait for the response too.
            self._intake.hold(name, min(oldest.values()) if oldest and model.timestamp else None)
            if self._board.statuses[name].journal_bytes >= self._max_journal_bytes:
                self._intake.hold(name, None)  # only closing a window makes room
            elif oldest.keys() - {Stage.WAITING} or oldest.get(Stage.WAITING, now) < expired_before:
                with suppress(OverloadedError):
                    behind |= await self._forward(model, expired_before)
        return behind

    async def _forward(self, model: Model, expired_before: int) -> bool:
        with tracer.start_as_current_span("daews.pair", record_exception=False):
            batch = await asyncio.to_thread(pairs.claim, self._store, model.name, expired_before)
            if batch is None:
                return False
            try:
                for number, parsed in enumerate(await asyncio.to_thread(_parse, batch, model)):
                    await self._intake.take(model, parsed, f"kserve:{batch.name}:{number}")
            except (StoreError, OverloadedError):
                raise
            except (Exception, PanicException) as error:  # it must not hold up later batches, or windows
                self._board.ignored.count(
                    "kserve", "unreadable", f"{model.name}: {error!r}", len(batch.halves)
                )
            await asyncio.to_thread(pairs.finish, self._store, model.name, batch, clock.now())
        return len(batch.halves) == pairs.BATCH_PAIRS


def _parse(batch: pairs.Batch, model: Model) -> list[Parsed]:
    def half(stored: bytes | None) -> Half | None:
        return Half.decode(stored) if stored else None

    return join(((half(request), half(response)) for request, response in batch.halves), model)
