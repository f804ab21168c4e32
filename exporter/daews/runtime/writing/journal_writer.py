"""The one way into the journal, for every protocol. Requests that wait together share a commit."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from polars.exceptions import PanicException

from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.ingest.columns import source_columns
from daews.ingest.formats.dispatch import Parsed, from_records, parse_body
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.errors import BacklogError, KeyReusedError, OverloadedError
from daews.runtime.writing.parser_pool import Parsers
from daews.runtime.writing.write_batches import (
    EncodedRows,
    RequestInfo,
    is_plainly_dated,
    pack,
    pack_together,
    single_row,
)
from daews.store.database import Store, StoreError
from daews.store.journal import log
from daews.store.journal.log import AppendResult
from daews.store.status import Status
from daews.telemetry.spans import note_rows
from daews.windows.schedules.event_time import is_late

MAX_WAITING = 1024  # requests of one model
MAX_UNWRITTEN_BYTES = 128 << 20  # of all models; a small body of sparse rows makes a large parcel
_WRITING_THREADS = 4
_CROWD = 8
_GATHER_MILLISECONDS = 4

T = TypeVar("T")


@dataclass
class Receipt:
    """Every row sent is accepted, a duplicate or rejected. Late and future rows are among the accepted."""

    accepted: int
    duplicates: int
    rejected: int
    late: int
    future: int
    reasons: dict[str, int]
    examples: Sequence[str]


@dataclass(eq=False)
class _Request:
    model: Model  # as the config had it when the request came
    envelope: RequestInfo
    content: EncodedRows | dict[str, Any]  # a single row is packed with its neighbours
    answer: asyncio.Future[Receipt]


@dataclass
class _Lane:
    """A model's requests on their way to the journal."""

    queue: list[_Request] = field(default_factory=list)
    stamps: dict[int, int] = field(default_factory=dict)  # arrival times of the unanswered
    writer: asyncio.Task[None] | None = None
    held_at: dict[str, int | None] = field(default_factory=dict)  # the oldest arrival that waits, by where
    columns: tuple[Model, frozenset[str]] | None = None  # those that the model's present config reads
    senders: int = 0  # how many were waiting at the end of the last commit

    def wanted(self, model: Model) -> frozenset[str]:
        """Listing a wide model's columns costs more than taking a row."""
        if self.columns is None or self.columns[0] is not model:
            self.columns = model, source_columns(model)
        return self.columns[1]

    async def gather(self) -> None:
        """Gives a crowd that has just been answered a moment to come back, and share the next commit."""
        for _ in range(_GATHER_MILLISECONDS if self.senders >= _CROWD else 0):
            if len(self.queue) >= self.senders:
                return
            await asyncio.sleep(0.001)


Follower = Callable[[Parsed, RequestInfo, Receipt], Awaitable[None]]
_Answers = dict[_Request, Receipt | BaseException]


class JournalWriter:
    def __init__(self, store: Store, metrics_cache: MetricsCache, max_journal_bytes: int) -> None:
        self._store, self._metrics_cache, self._max_journal_bytes = store, metrics_cache, max_journal_bytes
        self._lanes = defaultdict[str, _Lane](_Lane)
        # They see a model's rows once those are on disk, and the answer waits for them.
        self.followers: dict[str, list[Follower]] = defaultdict(list)
        self._tickets = itertools.count()
        self._unwritten: dict[int, int] = {}  # bytes of parcels, by ticket
        self._parsers = Parsers()
        self._writers = ThreadPoolExecutor(_WRITING_THREADS, "daews-writer")
        self._failed_model: str | None = None

    async def take(
        self, model: Model, parsed: Parsed, key: str | None = None, body: bytes | None = None
    ) -> Receipt:
        """Returns once the rows are on disk. Call it on the server's event loop.

        A retry is known by `key`, or else, if the rows have ids, by `body`: the bytes that they came from.
        Raises InputError (do not retry), or OverloadedError or StoreError (retry).
        """
        return await self._take(model, lambda: parsed, key, body)

    async def take_body(self, model: Model, body: bytes, content_type: str, key: str | None) -> Receipt:
        """As `take`, for a body in one of the formats of flat rows."""
        if (row := single_row(body, content_type)) is not None:
            return await self.take_row(model, row, key, body)
        read = partial(parse_body, body, content_type, self._lanes[model.name].wanted(model))
        return await self._take(model, read, key, body, content_type)

    async def take_unread(
        self, model: Model, read: Callable[[], Parsed], key: str | None, body: bytes | None
    ) -> Receipt:
        """As `take`, for rows that `read` makes off the event loop, in the model's turn."""
        return await self._take(model, read, key, body)

    async def parse(
        self, body: bytes, content_type: str, work: Callable[[], T], model: str | None = None
    ) -> T:
        """Does work on a body off the event loop, in turn with the model's other bodies of its kind."""
        return await self._parsers.run(body, content_type, work, model)

    async def take_row(
        self, model: Model, row: dict[str, Any], key: str | None, body: bytes | None
    ) -> Receipt:
        """As `take`, for one row, which is cheaper to read together with those of other requests."""
        wanted = self._lanes[model.name].wanted(model)
        row = {name: value for name, value in row.items() if name in wanted}
        source = row if is_plainly_dated(model, row) else lambda: from_records([row])
        return await self._take(model, source, key, body)

    def settled_until(self, model: str, now: int) -> int:
        """The time before which no row is still on its way in. Our own slowness must not make rows late."""
        lane = self._lanes.get(model) or _Lane()  # only the event loop adds lanes
        return min([now, *filter(None, lane.held_at.copy().values()), *lane.stamps.copy().values()])

    def hold(self, model: str, since: int | None, holder: str = "") -> None:
        """Keeps windows open for rows that arrived at `since`, and have yet to be taken."""
        self._lanes[model].held_at[holder] = since

    def check_store(self) -> None:
        """After a failed write, tries an empty one: an unready replica gets no request that would."""
        if self._failed_model is not None:
            self._append(self._failed_model, [])

    def close(self) -> None:
        self._parsers.close()
        self._writers.shutdown()

    async def _take(
        self,
        model: Model,
        source: Callable[[], Parsed] | dict[str, Any],
        key: str | None,
        body: bytes | None,
        content_type: str = "",
    ) -> Receipt:
        lane, loop = self._lanes[model.name], asyncio.get_running_loop()
        if len(lane.stamps) >= MAX_WAITING:
            raise OverloadedError(f"{MAX_WAITING} requests are waiting already; send larger batches")
        if not self._metrics_cache.store_up:
            raise StoreError("its last use failed")
        read: Callable[[], Parsed] = (lambda: from_records([source])) if isinstance(source, dict) else source
        if self.followers[model.name]:
            read = cache(read)
        ticket = next(self._tickets)
        lane.stamps[ticket] = arrived_at = clock.now()
        try:
            envelope = RequestInfo(arrived_at, key, body)
            content: EncodedRows | dict[str, Any]
            if isinstance(source, dict):
                content = source
            else:
                content = await self.parse(
                    body or b"", content_type, partial(self._pack, model, read, envelope, ticket), model.name
                )
            request = _Request(model, envelope, content, loop.create_future())
            lane.queue.append(request)
            if lane.writer is None or lane.writer.done():
                lane.writer = loop.create_task(self._drain(model, lane))
            receipt = await request.answer
        finally:
            del lane.stamps[ticket]
            self._unwritten.pop(ticket, None)
        for follow in self.followers[model.name]:
            await follow(read(), envelope, receipt)
        note_rows(model.name, vars(receipt))
        return receipt

    def _pack(
        self, model: Model, read: Callable[[], Parsed], envelope: RequestInfo, ticket: int
    ) -> EncodedRows:
        sizes = self._unwritten.copy().values()
        # The largest does not count, or one request could have every other model refused.
        if sum(sizes) - max(sizes, default=0) >= MAX_UNWRITTEN_BYTES:
            raise OverloadedError(
                f"rows of {MAX_UNWRITTEN_BYTES >> 20} MiB are waiting for the store already"
            )
        packed = pack(model, read(), envelope)
        self._unwritten[ticket] = sum(entry.size for entry in packed.write_batch.entries)
        if ticket not in self._lanes[model.name].stamps:  # the request was cancelled meanwhile
            self._unwritten.pop(ticket, None)
        return packed

    async def _drain(self, model: Model, lane: _Lane) -> None:
        while lane.queue:
            await lane.gather()
            group, lane.queue = lane.queue, []
            answers: _Answers = {}
            try:
                await asyncio.get_running_loop().run_in_executor(
                    self._writers, self._write, model, group, answers
                )
            except (Exception, PanicException) as error:
                answers = dict.fromkeys(group, error) | answers
            lane.senders = len(group) + len(lane.queue)
            for request, answer in answers.items():
                if request.answer.cancelled():
                    continue
                if isinstance(answer, Receipt):
                    request.answer.set_result(answer)
                else:
                    request.answer.set_exception(answer)

    def _write(self, model: Model, group: Sequence[_Request], answers: _Answers) -> None:
        group = [request for request in group if not request.answer.cancelled()]  # they have had a 503
        packs = list(_pack_all(group, answers))
        outcomes, status = self._append(model.name, [packed.write_batch for packed, _ in packs])
        for (packed, requests), results in zip(packs, outcomes, strict=True):
            answers.update(zip(requests, _receipts(model, packed, results, status), strict=True))

    def _append(
        self, model: str, write_batches: Sequence[log.WriteBatch]
    ) -> tuple[list[list[AppendResult]], Status]:
        try:
            outcomes, status = log.append(self._store, model, write_batches, self._max_journal_bytes)
        except log.JournalFullError:
            raise BacklogError(
                f"the open windows of {model!r} hold the limit of {self._max_journal_bytes >> 20:,} MiB; "
                "wait for them to close, shorten `window`, or raise --max-journal-mib"
            ) from None
        except StoreError as error:
            self._metrics_cache.report("ingest", error)
            self._failed_model = model
            raise
        self._failed_model = None
        self._metrics_cache.report("ingest", None)
        self._metrics_cache.note(status)
        return outcomes, status


def _pack_all(group: Sequence[_Request], answers: _Answers) -> Iterator[tuple[EncodedRows, list[_Request]]]:
    # A column that a request lacks is a schema fault, so only rows with the same keys may share a table.
    alike: defaultdict[tuple[int, frozenset[str]], dict[_Request, dict[str, Any]]] = defaultdict(dict)
    for request in group:
        if isinstance(request.content, EncodedRows):
            yield request.content, [request]
        else:
            alike[id(request.model), frozenset(request.content)][request] = request.content
    for rows in alike.values():
        yield from _pack_rows(next(iter(rows)).model, list(rows.items()), answers)


def _pack_rows(
    model: Model, rows: Sequence[tuple[_Request, dict[str, Any]]], answers: _Answers
) -> Iterator[tuple[EncodedRows, list[_Request]]]:
    """Halves the group until each bad row is alone, so that it costs the others nothing."""
    requests, records = [request for request, _ in rows], [record for _, record in rows]
    packed = None
    try:
        if len(rows) == 1:
            packed = pack(model, from_records(records), requests[0].envelope)
        else:
            packed = pack_together(model, records, [request.envelope for request in requests])
    except (Exception, PanicException) as error:
        if len(rows) == 1:
            answers[requests[0]] = error
            return
    if packed:
        yield packed, requests
    else:
        yield from _pack_rows(model, rows[: len(rows) // 2], answers)
        yield from _pack_rows(model, rows[len(rows) // 2 :], answers)


def _receipts(
    model: Model, packed: EncodedRows, outcomes: Sequence[AppendResult], status: Status
) -> Iterator[Receipt | BaseException]:
    write_batch = packed.write_batch
    late = is_late(model, write_batch.batch[TIME].to_numpy(), write_batch.arrived_at, status.closed_until)
    late_rows = np.bincount(write_batch.senders()[late], minlength=len(outcomes)).tolist()
    for delivery, outcome, missed in zip(write_batch.deliveries, outcomes, late_rows, strict=True):
        refused, reasons = sum(delivery.rejected.values()), dict(delivery.rejected)
        if outcome is AppendResult.WRITTEN:
            yield Receipt(delivery.rows, 0, refused, missed, delivery.future, reasons, packed.examples)
        elif outcome is AppendResult.REPEATED:
            yield Receipt(0, delivery.rows, refused, 0, 0, reasons, packed.examples)
        else:
            yield KeyReusedError(
                "this Idempotency-Key came with another body before; give each batch its own"
            )
