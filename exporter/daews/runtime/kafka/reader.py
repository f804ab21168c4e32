"""Reads one topic into a journal, in two threads: one consumes, and the other checks the lag."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from polars.exceptions import PanicException

from daews.config.durations import SECOND
from daews.errors import InputError
from daews.runtime import clock
from daews.runtime.kafka.batches import CATCH_UP_BYTES, BatchWriter
from daews.runtime.kafka.brokers import BrokerError, GroupMember, MissingTopicError, OffsetClient
from daews.runtime.kafka.lag import LagTracker
from daews.runtime.kafka.log_limit import LogLimit
from daews.runtime.kafka.topics import ClientSettings, Topic
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.errors import OverloadedError
from daews.runtime.writing.journal_writer import JournalWriter
from daews.store.database import Store, StoreError
from daews.store.journal import kafka_offsets
from daews.store.journal.kafka_offsets import FencedError, Partition, TopicKey

_ALIGN_FROM_BYTES = 256 << 20  # in the journal; from then on, partitions wait for the slowest
_RETRY_SECONDS = 1
_LONGEST_FULL_SECONDS = 60

log = logging.getLogger(__name__)


class TopicReader:
    """After any failure it drops what it has fetched, and goes on from the offsets in the store."""

    def __init__(
        self, topic: Topic, store: Store, metrics_cache: MetricsCache, journal_writer: JournalWriter
    ) -> None:
        """Starts nothing yet. Raises InputError for a secret or a reference that cannot be read."""
        self._store, self._metrics_cache, self._journal_writer = store, metrics_cache, journal_writer
        self._settings = topic.client_settings()
        self.batch_writer = BatchWriter(topic, journal_writer)  # A reload may replace it.
        self._key: TopicKey | None = None  # Known once its partitions are in the store.
        self._out_of_range: frozenset[int] = frozenset()
        self._log_limit = LogLimit()  # by thread
        self._had_room_at = time.monotonic()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def topic(self) -> Topic:
        return self.batch_writer.topic

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._threads = [
            threading.Thread(target=self._repeat, args=(job,), name=f"daews-kafka-{name}", daemon=True)
            for name, job in (("lag", self._check_lag), ("consumer", self._consume))
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self, deadline: float) -> None:
        """Waits for the group to be left. Giving up on that is as safe as a crash."""
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _repeat(self, job: Callable[[ClientSettings], None]) -> None:
        """Runs a job with a new client after it has failed, and whenever a secret has changed."""
        while not self._stopping.is_set():
            try:
                job(self._settings)
                continue
            except BrokerError as error:
                self._log_failure(str(error))
                self._read_secrets()
            except (Exception, PanicException):
                log.exception("%s: reading it failed, and starts again", self.topic)
            self._stopping.wait(5 * _RETRY_SECONDS)

    def _runs_with(self, settings: ClientSettings) -> bool:
        return settings == self._settings and not self._stopping.is_set()

    def _read_secrets(self) -> None:
        with suppress(InputError):  # A file is being replaced, and the old secret may still work.
            self._settings = self.topic.client_settings()

    def _log_failure(self, cause: str) -> None:
        if self._log_limit.allows(threading.current_thread().name):
            log.error("%s cannot be read: %s", self.topic, cause)

    def _check_lag(self, settings: ClientSettings) -> None:
        self._offset_client, tracker = OffsetClient(self.topic.name, settings), LagTracker(self._store)
        while self._runs_with(settings):
            try:
                self._check_once(tracker)
            except BrokerError as error:
                tracker.topic_was_missing |= isinstance(error, MissingTopicError)
                self._log_failure(str(error))
            except StoreError:
                pass  # The supervisor reports it.
            self._stopping.wait(self.topic.check_interval / SECOND)
            self._read_secrets()

    def _check_once(self, tracker: LagTracker) -> None:
        topic, known = self.topic, self._key
        out_of_range, self._out_of_range = self._out_of_range, frozenset()
        before = self._metrics_cache.kafka.partitions(known) if known else []
        offsets = self._offset_client.offsets(clock.now())
        key = topic.key(offsets.topic_id)
        if known and key != known:
            log.warning("%s was made again, and is read from its beginning", topic)
        tracker.record(topic, offsets, before if key == known else [], out_of_range)
        self._key = key
        if self._log_limit.forget(threading.current_thread().name) or not known:
            log.info("%s: reading it; partitions: %d", topic, len(offsets.end))

    def _consume(self, settings: ClientSettings) -> None:
        key = self._key
        if key is None:
            self._stopping.wait(0.1)
            return
        group = self.topic.kafka.group or f"daews.{self.topic.model.name}.{self._store.id}"
        with closing(GroupMember(self.topic, group, settings, self._log_failure)) as member:
            retry_at = 0.0
            while self._runs_with(settings) and key == self._key:
                try:
                    if time.monotonic() >= retry_at:
                        self._choose_partitions(member, key)
                    messages, ends = member.read()
                    if ends:
                        self._confirm_topic(key)
                        self.batch_writer.write(key, messages, member.offsets, ends, self._loop)
                        member.commit(ends)
                    if not member.out_of_range:
                        continue
                    going_on = {n: at for n, at in member.offsets.items() if n not in member.out_of_range}
                except (FencedError, OverloadedError, StoreError):
                    going_on = {}
                member.read_from(going_on)
                self._out_of_range |= member.out_of_range
                member.out_of_range, retry_at = set(), time.monotonic() + _RETRY_SECONDS

    def _confirm_topic(self, key: TopicKey) -> None:
        """A client goes on at its old offset in a topic that was made again, and no message shows that."""
        try:
            if self._offset_client.topic_id() != key.topic_id:
                raise FencedError
        except BrokerError:  # The check of the lag reports it.
            raise FencedError from None

    def _choose_partitions(self, member: GroupMember, key: TopicKey) -> None:
        wanted = member.assigned & self._with_room(key) if self._metrics_cache.store_up else set()
        if wanted != member.offsets.keys():
            with self._store.reading() as connection:
                stored = kafka_offsets.read(connection, key)
            member.read_from({number: stored[number].next_offset for number in wanted & stored.keys()})
            member.commit(member.offsets)

    def _with_room(self, key: TopicKey) -> set[int]:
        """The partitions for which the journal has room. The messages of the others wait in Kafka."""
        partitions = self._metrics_cache.kafka.partitions(key)
        used, limit = (
            self._metrics_cache.statuses[key.model].journal_bytes,
            self._journal_writer.max_journal_bytes,
        )
        # Partitions that run ahead could take all the room, and then no window would ever close.
        is_large = used >= min(limit // 2, _ALIGN_FROM_BYTES) and not self.topic.has_labels
        ahead = _ahead(partitions, self.topic.model.window.micros) if is_large else set()
        if used < limit + (CATCH_UP_BYTES if ahead else 0):
            self._had_room_at = time.monotonic()
            return {each.number for each in partitions} - ahead
        if time.monotonic() - self._had_room_at > _LONGEST_FULL_SECONDS:  # A backlog fills it only briefly.
            self._log_failure("the journal is full; shorten `window`, or raise --max-journal-mib")
        return set()


def _ahead(partitions: Sequence[Partition], window: int) -> set[int]:
    """The partitions whose rows are more than a window later than those of the slowest."""
    if not window:
        return set()
    reached = {each.number: each.reached for each in partitions if each.reached is not None}
    if len(reached) < len(partitions):
        return set(reached)
    slowest = min(reached.values(), default=0)
    return {number for number, time_reached in reached.items() if time_reached > slowest + window}
