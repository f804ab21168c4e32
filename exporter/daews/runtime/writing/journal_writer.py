"""Writes rows to the journal, for every protocol.

A request's body is parsed and encoded in the parser pool. The request then waits in its model's group commit
queue, and is answered once a writer thread has committed its group.
"""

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
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.input_table import InputTable
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.errors import BacklogError, KeyReusedError, OverloadedError
from daews.runtime.writing.group_commit import GroupCommitQueue
from daews.runtime.writing.parser_pool import ParserPool
from daews.runtime.writing.single_rows import can_share_table, encode_together, read_single_row
from daews.runtime.writing.write_batches import EncodedRows, RequestInfo, encode_request
from daews.store.database import Store, StoreError
from daews.store.journal import log
from daews.store.journal.log import AppendResult
from daews.store.status import ModelProgress
from daews.telemetry.spans import record_row_counts
from daews.windows.schedules.event_time import is_late

MAX_WAITING = 1024  # requests of one model
MAX_UNWRITTEN_BYTES = 128 << 20  # of all models; a small body of sparse rows makes a large write batch
_WRITER_THREADS = 4

T = TypeVar("T")
_Row = dict[str, Any]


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


WriteListener = Callable[[InputTable, RequestInfo, Receipt], Awaitable[None]]


@dataclass(eq=False)
class _Request:
    """A request that waits for its commit."""

    model: Model  # as the config had it when the request came
    info: RequestInfo
    content: EncodedRows | _Row  # a single row is encoded later, with the others of its group
    answer: asyncio.Future[Receipt]


_Answers = dict[_Request, Receipt | BaseException]
_EncodedRequests = tuple[EncodedRows, list[_Request]]


@dataclass
class _ModelWrites:
    """The writes of one model that are under way."""

    queue: GroupCommitQueue[_Request]
    arrivals: dict[int, int] = field(default_factory=dict)  # of the unanswered requests, by request number
    holds: dict[str, int | None] = field(default_factory=dict)  # see `hold_windows_open`; by holder
    columns: tuple[Model, frozenset[str]] | None = None

    def source_columns(self, model: Model) -> frozenset[str]:
        """Returns the columns that the model reads, which are cached until its config changes."""
        if self.columns is None or self.columns[0] is not model:
            self.columns = model, source_columns(model)
        return self.columns[1]


class JournalWriter:
    """Takes rows from every protocol, and answers each request once its rows are on disk.

    Call the coroutines on the server's event loop. Each `write` method raises InputError for rows that must
    not be sent again, and OverloadedError or StoreError for rows that should be. A retry is known by `key`,
    or else, if the rows have ids, by `body`: the bytes that they came from.
    """

    def __init__(self, store: Store, metrics_cache: MetricsCache, max_journal_bytes: int) -> None:
        self._store = store
        self._metrics_cache = metrics_cache
        self.max_journal_bytes = max_journal_bytes
        self._writes = defaultdict[str, _ModelWrites](
            lambda: _ModelWrites(GroupCommitQueue(self._commit, MAX_WAITING))
        )
        # By model. Each listener is given a request's rows once they are on disk, before the answer.
        self.listeners: dict[str, list[WriteListener]] = defaultdict(list)
        self._request_numbers = itertools.count()
        self._unwritten_bytes: dict[int, int] = {}  # by request number
        self._parser_pool = ParserPool()
        self._writer_pool = ThreadPoolExecutor(_WRITER_THREADS, "daews-writer")
        self._failed_model: str | None = None

    async def write(
        self, model: Model, parsed: InputTable, key: str | None = None, body: bytes | None = None
    ) -> Receipt:
        """Writes rows that are parsed already."""
        return await self._write(model, lambda: parsed, key, body)

    async def write_body(self, model: Model, body: bytes, content_type: str, key: str | None) -> Receipt:
        """Writes a body in one of the formats of flat rows."""
        row = read_single_row(body, content_type)
        if row is not None:
            return await self.write_row(model, row, key, body)
        parse = partial(parse_body, body, content_type, self._writes[model.name].source_columns(model))
        return await self._write(model, parse, key, body, content_type)

    async def write_unparsed(
        self, model: Model, parse: Callable[[], InputTable], key: str | None, body: bytes | None
    ) -> Receipt:
        """Writes the rows that `parse` returns, calling it in the parser pool."""
        return await self._write(model, parse, key, body)

    async def write_row(self, model: Model, row: _Row, key: str | None, body: bytes | None) -> Receipt:
        """Writes one row, which is validated together with those of other requests if it can be."""
        columns = self._writes[model.name].source_columns(model)
        row = {name: value for name, value in row.items() if name in columns}
        single_row = row if can_share_table(model, row) else None
        return await self._write(model, lambda: from_records([row]), key, body, single_row=single_row)

    def write_encoded(
        self, model: Model, encoded: EncodedRows, also: log.Companion, extra_bytes: int
    ) -> Receipt:
        """Writes rows without a key, and `also` in their transaction. It blocks, and tells no listener."""
        (results,), status = self._append(model.name, [encoded.write_batch], also, extra_bytes)
        (receipt,) = _receipts(model, encoded, results, status)
        assert isinstance(receipt, Receipt)
        return receipt

    async def tell_listeners(
        self, model: str, parsed: InputTable, info: RequestInfo, receipt: Receipt
    ) -> None:
        for listener in self.listeners[model]:
            await listener(parsed, info, receipt)

    async def parse(
        self, body: bytes, content_type: str, work: Callable[[], T], model: str | None = None
    ) -> T:
        """Runs `work` on a body in the parser pool, in turn with the model's other bodies of its kind."""
        return await self._parser_pool.run(body, content_type, work, model)

    def settled_until(self, model: str, now: int) -> int:
        """Returns the time before which no row is still on its way in. Any thread may call this.

        Windows close no later than this time, so that the sidecar's own slowness makes no row late.
        """
        writes = self._writes.get(model)  # only the event loop may add a model
        if writes is None:
            return now
        held_since = [since for since in writes.holds.copy().values() if since]
        return min([now, *held_since, *writes.arrivals.copy().values()])

    def hold_windows_open(self, model: str, since: int | None, holder: str = "") -> None:
        """Keeps windows open for rows that arrived at `since` and wait elsewhere. None ends the hold."""
        holds = self._writes[model].holds
        if since is None:
            holds.pop(holder, None)
        else:
            holds[holder] = since

    def check_store(self) -> None:
        """Tries an empty write after a failed one, since an unready replica gets no request to try."""
        if self._failed_model is not None:
            self._append(self._failed_model, [])

    def close(self) -> None:
        self._parser_pool.close()
        self._writer_pool.shutdown()

    async def _write(
        self,
        model: Model,
        parse: Callable[[], InputTable],
        key: str | None,
        body: bytes | None,
        content_type: str = "",
        single_row: _Row | None = None,
    ) -> Receipt:
        writes = self._writes[model.name]
        if len(writes.arrivals) >= MAX_WAITING:
            raise OverloadedError(f"{MAX_WAITING} requests are waiting already; send larger batches")
        if not self._metrics_cache.store_up:
            raise StoreError("its last use failed")
        if self.listeners[model.name]:
            parse = cache(parse)  # otherwise the parsed rows are freed as soon as they are encoded
        number = next(self._request_numbers)
        info = RequestInfo(clock.now(), key, body)
        writes.arrivals[number] = info.arrived_at
        try:
            content: EncodedRows | _Row
            if single_row is None:
                encode = partial(self._encode, model, parse, info, number)
                content = await self.parse(body or b"", content_type, encode, model.name)
            else:
                content = single_row
            request = _Request(model, info, content, asyncio.get_running_loop().create_future())
            writes.queue.add(request)
            receipt = await request.answer
        finally:
            del writes.arrivals[number]
            self._unwritten_bytes.pop(number, None)
        if self.listeners[model.name]:
            await self.tell_listeners(model.name, parse(), info, receipt)
        record_row_counts(model.name, vars(receipt))
        return receipt

    def _encode(
        self, model: Model, parse: Callable[[], InputTable], info: RequestInfo, number: int
    ) -> EncodedRows:
        """Parses and encodes a request in the parser pool, unless too many bytes wait for the store."""
        sizes = self._unwritten_bytes.copy().values()
        # The largest does not count, or one request could have every other model refused.
        if sum(sizes) - max(sizes, default=0) >= MAX_UNWRITTEN_BYTES:
            raise OverloadedError(
                f"rows of {MAX_UNWRITTEN_BYTES >> 20} MiB are waiting for the store already"
            )
        encoded = encode_request(model, parse(), info)
        self._unwritten_bytes[number] = encoded.size
        if number not in self._writes[model.name].arrivals:  # the request was cancelled meanwhile
            self._unwritten_bytes.pop(number, None)
        return encoded

    async def _commit(self, group: list[_Request]) -> int:
        """Commits a group in a writer thread, and answers each of its requests."""
        answers: _Answers = {}
        loop = asyncio.get_running_loop()
        try:
            await loop.run_in_executor(self._writer_pool, self._write_group, group, answers)
        except (Exception, PanicException) as error:
            for request in group:
                answers.setdefault(request, error)
        for request, answer in answers.items():
            if request.answer.cancelled():
                continue
            if isinstance(answer, Receipt):
                request.answer.set_result(answer)
            else:
                request.answer.set_exception(answer)
        return len(group)

    def _write_group(self, group: Sequence[_Request], answers: _Answers) -> None:
        """Writes a group in one transaction, and puts each request's receipt or error into `answers`."""
        wanted = [request for request in group if not request.answer.cancelled()]  # the others got a 503
        encoded_group = list(_encode_group(wanted, answers))
        write_batches = [encoded.write_batch for encoded, _ in encoded_group]
        results, status = self._append(group[0].model.name, write_batches)
        for (encoded, requests), batch_results in zip(encoded_group, results, strict=True):
            receipts = _receipts(requests[0].model, encoded, batch_results, status)
            answers.update(zip(requests, receipts, strict=True))

    def _append(
        self,
        model: str,
        write_batches: Sequence[log.WriteBatch],
        also: log.Companion | None = None,
        extra_bytes: int = 0,
    ) -> tuple[list[list[AppendResult]], ModelProgress]:
        """Appends to the journal, and tells the metrics cache how the store fared."""
        try:
            results, status = log.append(
                self._store, model, write_batches, self.max_journal_bytes + extra_bytes, also
            )
        except log.JournalFullError:
            raise BacklogError(
                f"the open windows of {model!r} hold the limit of {self.max_journal_bytes >> 20:,} MiB; "
                "wait for them to close, shorten `window`, or raise --max-journal-mib"
            ) from None
        except StoreError as error:
            self._metrics_cache.report("ingest", error)
            self._failed_model = model
            raise
        self._failed_model = None
        self._metrics_cache.report("ingest", None)
        self._metrics_cache.note(status)
        return results, status


def _encode_group(group: Sequence[_Request], answers: _Answers) -> Iterator[_EncodedRequests]:
    """Yields the group's write batches, each with the requests whose rows it holds."""
    # A column that a request lacks is a schema fault, so only rows with the same keys may share a table.
    rows_by_schema: defaultdict[tuple[int, frozenset[str]], dict[_Request, _Row]] = defaultdict(dict)
    for request in group:
        if isinstance(request.content, EncodedRows):
            yield request.content, [request]
        else:
            rows_by_schema[id(request.model), frozenset(request.content)][request] = request.content
    for rows in rows_by_schema.values():
        yield from _encode_single_rows(rows, answers)


def _encode_single_rows(rows: dict[_Request, _Row], answers: _Answers) -> Iterator[_EncodedRequests]:
    """Encodes the rows together, or else one by one. A row that cannot be encoded is answered at once."""
    requests = list(rows)
    model = requests[0].model
    together = encode_together(model, list(rows.values()), [request.info for request in requests])
    if together is not None:
        yield together, requests
        return
    for request, row in rows.items():
        try:
            alone = encode_request(model, from_records([row]), request.info)
        except (Exception, PanicException) as error:
            answers[request] = error
        else:
            yield alone, [request]


def _receipts(
    model: Model, encoded: EncodedRows, results: Sequence[AppendResult], status: ModelProgress
) -> Iterator[Receipt | KeyReusedError]:
    """Yields the answer to each request of a write batch."""
    write_batch = encoded.write_batch
    late = is_late(model, write_batch.batch[TIME].to_numpy(), write_batch.arrived_at, status.closed_until)
    late_counts = np.bincount(write_batch.request_of_each_row()[late], minlength=len(results)).tolist()
    for request, result, late_rows in zip(write_batch.requests, results, late_counts, strict=True):
        if result is AppendResult.KEY_REUSED:
            yield KeyReusedError(
                "this Idempotency-Key came with another body before; give each batch its own"
            )
            continue
        is_new = result is AppendResult.WRITTEN
        yield Receipt(
            accepted=request.rows if is_new else 0,
            duplicates=0 if is_new else request.rows,
            rejected=sum(request.rejected.values()),
            late=late_rows if is_new else 0,
            future=request.future if is_new else 0,
            reasons=dict(request.rejected),
            examples=encoded.examples,
        )
