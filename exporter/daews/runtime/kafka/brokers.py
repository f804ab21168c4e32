"""The two clients of a topic: one asks for its offsets, and the other is a member of its consumer group."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Any

import numpy as np
from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
    Uuid,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from daews.runtime.kafka.batches import Messages
from daews.runtime.kafka.lag import BrokerOffsets
from daews.runtime.kafka.topics import ClientSettings, Topic

_REQUEST_SECONDS = 5
# A batch is one transaction of the store. It ends at whichever of these comes first.
_BATCH_SECONDS, _BATCH_BYTES, _BATCH_MESSAGES = 0.5, 4 << 20, 20_000
_NO_TOPIC_ID = str(Uuid(0, 0))


class BrokerError(Exception):
    """The brokers gave no answer, or refused. The message is fit for the log."""


class MissingTopicError(BrokerError):
    pass


class OffsetClient:
    """Threads may share it."""

    def __init__(self, topic: str, settings: ClientSettings) -> None:
        """Connects in the background. Raises BrokerError, as for a certificate that cannot be read."""
        self._topic = topic
        self._cause = ""  # A request only times out, while the connection's error says why.
        properties: dict[str, Any] = {**settings, "error_cb": self._note_error}
        try:
            self._admin = AdminClient(properties)
        except KafkaException as error:
            raise BrokerError(error.args[0].str()) from None

    def offsets(self, now: int) -> BrokerOffsets:
        """Raises BrokerError unless every partition has answered."""
        with self._asking():
            topic_id, numbers = self._describe()
            first = self._list_offsets(numbers, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
            end = self._list_offsets(numbers, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return BrokerOffsets(now, topic_id, first, end)

    def topic_id(self) -> str:
        """Raises BrokerError."""
        with self._asking():
            return self._describe()[0]

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._admin.poll(0)
            cause: KafkaError = error.args[0]
            if cause.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise MissingTopicError("the topic does not exist") from None
            is_local = cause.code() < 0
            raise BrokerError(self._cause if is_local and self._cause else cause.str()) from None
        self._admin.poll(0)
        self._cause = ""

    def _describe(self) -> tuple[str, list[int]]:
        """Returns the topic's id and its partitions."""
        asked = self._admin.describe_topics(TopicCollection([self._topic]), request_timeout=_REQUEST_SECONDS)
        description = asked[self._topic].result()
        topic_id = str(description.topic_id)
        return "" if topic_id == _NO_TOPIC_ID else topic_id, [each.id for each in description.partitions]

    def _list_offsets(self, numbers: Iterable[int], which: OffsetSpec) -> dict[int, int]:
        # The end includes open transactions, whose rows are on their way and so must hold their windows.
        asked = self._admin.list_offsets(
            {TopicPartition(self._topic, number): which for number in numbers},
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=_REQUEST_SECONDS,
        )
        return {each.partition: answer.result().offset for each, answer in asked.items()}

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = error.str()


class GroupMember:
    """Reads an assigned partition only from an offset that it was given."""

    def __init__(
        self, topic: Topic, group: str, settings: ClientSettings, on_error: Callable[[str], None]
    ) -> None:
        self._topic, self._on_error = topic.name, on_error
        self.assigned: set[int] = set()
        self.offsets: dict[int, int] = {}  # Of the partitions that are being read: the next one to store.
        self.out_of_range: set[int] = set()  # The partitions for which a broker has refused that offset.
        self._messages_at_once = 1
        session_ms = topic.kafka.session_timeout // 1000
        self._consumer = Consumer(
            {
                **settings,
                "group.id": group,
                "session.timeout.ms": session_ms,
                "heartbeat.interval.ms": min(session_ms // 3, 3000),
                "isolation.level": "read_committed",
                "enable.auto.offset.store": False,  # The group is told only of what is in the store.
                "auto.offset.reset": "error",
                "enable.partition.eof": True,
                "topic.metadata.refresh.interval.ms": 10_000,  # for added partitions
                "queued.max.messages.kbytes": 2 * _BATCH_BYTES >> 10,
                "fetch.max.bytes": 32 << 20,  # Each partition gets up to 1 MiB, and the last may get none.
                "fetch.queue.backoff.ms": 20,
            }
        )
        self._consumer.subscribe([self._topic], on_assign=self._assign, on_revoke=self._revoke)

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()

    def read_from(self, offsets: Mapping[int, int]) -> None:
        """Reads only these of the assigned partitions, and discards whatever was fetched before.

        A seek would not do: it fails once an offset was out of range, and it can be undone by librdkafka's
        own lookup of where to begin.
        """
        self._consumer.assign([TopicPartition(self._topic, *each) for each in offsets.items()])
        self.offsets = dict(offsets)

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Has the offsets committed to the group in the background, for other tools. daews reads none."""
        if positions := [TopicPartition(self._topic, *each) for each in offsets.items()]:
            with suppress(KafkaException):  # A partition has been revoked.
                self._consumer.store_offsets(offsets=positions)

    def read(self) -> tuple[Messages, dict[int, int]]:
        """Returns a batch, and the offset after it for each partition that has moved."""
        messages: list[Message] = []
        values: list[bytes] = []
        ends: dict[int, int] = {}
        size, deadline = 0, time.monotonic() + _BATCH_SECONDS
        while size < _BATCH_BYTES and len(messages) < _BATCH_MESSAGES:
            if (left := deadline - time.monotonic()) <= 0:
                break
            found = self._consumer.consume(self._messages_at_once, left)
            if any(map(Message.error, found)):
                found = [message for message in found if not self._is_event(message, ends)]
            messages += found
            values += (new_values := [message.value() or b"" for message in found])
            size += (new_size := sum(map(len, new_values)))
            if found:
                self._messages_at_once = min(_BATCH_BYTES // 4 * len(found) // (new_size + 1) + 1, 1000)
        partitions = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        times = 1000 * np.array([message.timestamp()[1] for message in messages], np.int64)
        kept = np.isin(partitions, list(self.offsets))  # A rebalance may have taken them away meanwhile.
        batch = Messages(list(compress(values, kept.tolist())), partitions[kept], offsets[kept], times[kept])
        for number, end in batch.ends().items():
            ends[number] = max(end, ends.get(number, 0))
        return batch, {number: end for number, end in ends.items() if end > self.offsets.get(number, end)}

    def _is_event(self, message: Message, ends: dict[int, int]) -> bool:
        error, number, offset = message.error(), message.partition(), message.offset()
        if error is None:
            return False
        if error.fatal():
            raise BrokerError(error.str())
        if error.code() == KafkaError._PARTITION_EOF and number is not None and offset is not None:
            ends[number] = offset  # It lies past the markers of transactions, which are no messages.
        elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            self.out_of_range |= self.offsets.keys() & {number}
        else:
            self._on_error(error.str())
        return True

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.assigned, self.offsets = {each.partition for each in partitions}, {}
        consumer.assign([])

    def _revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.assigned, self.offsets = set(), {}
