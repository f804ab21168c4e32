"""KServe's events wait in memory, so that the logger gets its answer before they are parsed or stored.

The logger has five workers and no timeout, and its backlog grows in the pod that serves the model. It never
retries, so waiting for the store would save no event.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from polars.exceptions import PanicException

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.limits import MAX_BODY_BYTES
from daews.ingest.protocols.kserve import SIDES, EventReader, decompress_gzip
from daews.ingest.values.sensitive import fingerprint
from daews.runtime.ignored_events import IgnoredEvents
from daews.runtime.writing.errors import OverloadedError
from daews.runtime.writing.group_commit import GroupCommitQueue
from daews.runtime.writing.write_batches import MAX_CELLS
from daews.store.database import Store, StoreError
from daews.store.journal import kserve_pairs
from daews.store.schema.documents import KSERVE_HALF

EVENT_OVERHEAD_BYTES = 1024  # what Python needs for an event, beside its body and headers
MAX_MODEL_BYTES = MAX_BODY_BYTES + (1 << 20)  # the largest event fits, with its headers
MAX_TOTAL_BYTES = 3 * MAX_BODY_BYTES
_MAX_GROUP_EVENTS = 1000  # in one commit
_MAX_GROUP_BYTES = 4 << 20
_PARSER_THREADS = 2
_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class RawEvent:
    """An event as it arrived, not yet parsed."""

    model: Model  # as the config had it when the event came
    reader: EventReader
    kind: str
    headers: Mapping[str, str]
    body: bytes
    arrived_at: int

    @property
    def size(self) -> int:
        return EVENT_OVERHEAD_BYTES + sum(map(len, self.headers.values())) + len(self.body)


@dataclass
class _ParsedGroup:
    """The result of parsing the oldest events of a queue."""

    events: list[kserve_pairs.PairEvent] = field(default_factory=list)
    size: int = 0
    ignored: list[tuple[str, str]] = field(default_factory=list)  # the reason and cause of each other event
    faults: dict[str, str] = field(default_factory=dict)  # by side: why an event has no columns


class EventBuffer:
    """Holds each event until it is either stored or counted as ignored. Use it on the event loop only."""

    def __init__(self, store: Store, ignored: IgnoredEvents) -> None:
        self._store = store
        self._ignored = ignored
        self._queues = defaultdict[str, GroupCommitQueue[RawEvent]](
            lambda: GroupCommitQueue(self._commit, _MAX_GROUP_EVENTS)
        )
        self._bytes = defaultdict[str, int](int)  # by model
        self._parser_pool = ThreadPoolExecutor(_PARSER_THREADS, "daews-kserve")

    @contextmanager
    def reservation(self, model: str) -> Iterator[Callable[[int], None]]:
        """Yields a function that reserves more bytes of an arriving event, or raises OverloadedError."""
        reserved = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            if (
                self._bytes[model] + size > MAX_MODEL_BYTES
                or sum(self._bytes.values()) + size > MAX_TOTAL_BYTES
            ):
                raise OverloadedError(
                    f"the buffer for the events of {model!r} is full; the store is unavailable, "
                    "or events come faster than this replica can store them"
                )
            self._bytes[model] += size
            reserved += size

        try:
            yield reserve
        finally:
            self._bytes[model] -= reserved

    def add(self, event: RawEvent) -> None:
        """Takes an event for which a reservation has found room."""
        self._bytes[event.model.name] += event.size
        self._queues[event.model.name].add(event)

    def oldest_arrival(self, model: str) -> int | None:
        """Returns the time at which the oldest event arrived that is not yet stored."""
        pending = self._queues[model].pending
        return pending[0].arrived_at if pending else None

    async def close(self, seconds: float) -> None:
        """Gives the store this long to take the remaining events."""
        await asyncio.gather(*(queue.close(seconds) for queue in self._queues.values()))
        for model, queue in self._queues.items():
            if queue.pending:
                log.error(
                    "kserve: %s: %d events were not stored before the shutdown", model, len(queue.pending)
                )
        self._parser_pool.shutdown(wait=False, cancel_futures=True)

    async def _commit(self, events: list[RawEvent]) -> int:
        """Parses and stores as many of the events as fit one commit, and returns their number."""
        model = events[0].model.name
        group = await asyncio.get_running_loop().run_in_executor(self._parser_pool, _parse, events)
        for reason, cause in group.ignored:
            self._ignored.count("kserve", reason, cause)
        for side, fault in group.faults.items():
            self._ignored.warn("kserve", f"{model} {side}", f"{model}, {side}: {fault}")
        self._bytes[model] += group.size
        if group.events:
            await self._write(model, group.events)
        handled = len(group.events) + len(group.ignored)
        self._bytes[model] -= group.size + sum(event.size for event in events[:handled])
        return handled

    async def _write(self, model: str, events: Sequence[kserve_pairs.PairEvent]) -> None:
        """Stores the events, and keeps trying while the store is unavailable."""
        while True:
            try:
                repeats = await asyncio.to_thread(kserve_pairs.add, self._store, model, events)
            except StoreError:  # the supervisor reports outages
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            except Exception as error:  # its text may quote the events
                cause = f"{model}: the store refused events with {type(error).__name__}"
                self._ignored.count("kserve", "refused", cause, len(events))
                return
            if repeats:
                cause = f"{model}: an event repeats a Ce-Id, or came after `kserve.pair_within`"
                self._ignored.count("kserve", "repeated", cause, repeats)
            return


def _parse(events: Sequence[RawEvent]) -> _ParsedGroup:
    """Parses events until the group is large enough for a commit."""
    group = _ParsedGroup()
    for event in events:
        try:
            _parse_into(group, event)
        except (Exception, PanicException) as error:  # it must not hold up the later events
            cause = str(error) if isinstance(error, InputError) else type(error).__name__
            group.ignored.append(("unreadable", f"{event.model.name}, {SIDES[event.kind]}: {cause}"))
        if group.size >= _MAX_GROUP_BYTES:
            break
    return group


def _parse_into(group: _ParsedGroup, event: RawEvent) -> None:
    model = event.model
    side = SIDES[event.kind]
    half = event.reader.read(event.kind, decompress_gzip(event.body), event.headers) if event.body else None
    if half is None:
        group.ignored.append(("not_inference", ""))
        return
    cells = half.rows * (len(model.columns) + 1)
    if cells > MAX_CELLS:
        raise InputError(f"the event has over {MAX_CELLS:,} cells")
    key = fingerprint("\n".join(event.headers.get(name, "") for name in ("ce-namespace", "ce-id")).encode())
    content = KSERVE_HALF.dump(half).encode()
    group.events.append(
        kserve_pairs.PairEvent(key, side, content, cells, event.arrived_at, complete=not model.prediction)
    )
    group.size += len(content)
    if half.fault:
        group.faults[side] = half.fault
