"""Validates a batch of messages, and writes it to the journal together with its offsets."""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from polars.exceptions import PanicException

from daews.arrays import Ints
from daews.config.nearest import listing
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import TIME
from daews.ingest.columns import find_columns, source_columns
from daews.ingest.input_table import InputTable, RejectionReason, describe_rejected
from daews.ingest.limits import TooLargeError
from daews.ingest.protocols.kafka import parse_messages
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.parsing import REFUSALS, inbox_model, label_columns, usable_labels
from daews.layers.outcome.layer import OutcomeLayer
from daews.runtime import clock
from daews.runtime.kafka.log_limit import LogLimit
from daews.runtime.kafka.topics import Topic
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.write_batches import EncodedRows, RequestInfo, build_write_batch, validate_request
from daews.store.journal import kafka_offsets
from daews.store.journal.kafka_offsets import Advance, TopicKey

# The slowest partitions may exceed the journal's limit by this, since only their rows let windows close.
CATCH_UP_BYTES = 64 << 20
_LATEST_ROWS = 101  # of a partition, whose median time says how far it has come

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Messages:
    """Messages in the order in which they were read."""

    values: list[bytes]  # A tombstone's is empty.
    partitions: Ints
    offsets: Ints
    times: Ints  # Kafka's timestamps, in microseconds; not positive where there is none.

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice) -> "Messages":
        return Messages(self.values[part], self.partitions[part], self.offsets[part], self.times[part])

    def ends(self) -> dict[int, int]:
        """The offset after each partition's last message."""
        return dict(zip(self.partitions.tolist(), (self.offsets + 1).tolist(), strict=True))


@dataclass(frozen=True)
class _Decoded:
    parsed: InputTable
    encoded: EncodedRows
    reached: Mapping[int, int]  # by partition


class BatchWriter:
    """Writes one topic's batches, from one thread."""

    def __init__(self, topic: Topic, journal_writer: JournalWriter) -> None:
        """Raises InputError if the reference, which names the classes of labels, cannot be read."""
        self.topic = topic
        self._journal_writer = journal_writer
        model = topic.model
        self._journal_model: Model = inbox_model(model) if topic.has_labels else model
        self._columns = label_columns(model) if topic.has_labels else source_columns(model)
        self._binary = OutcomeLayer.of(model).read_binary_labels() if topic.has_labels else BinaryLabels()
        self._may_log = LogLimit().allows

    def write(
        self,
        key: TopicKey,
        messages: Messages,
        offsets: dict[int, int],
        ends: Mapping[int, int],
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        """Writes the messages, and moves the stored offsets and `offsets` to `ends`.

        Raises FencedError, BacklogError or StoreError, after which the store says how much was written.
        """
        info = RequestInfo(clock.now(), None, None)
        try:
            decoded = self._decode(messages, info)
        except MemoryError:
            raise  # The messages are not at fault.
        except (Exception, PanicException) as error:
            if len(messages) > 1:  # Halving finds the message that is at fault, and spares the others.
                head, tail = messages[: len(messages) // 2], messages[len(messages) // 2 :]
                self.write(key, head, offsets, head.ends(), loop)
                self.write(key, tail, offsets, ends, loop)
                return
            decoded = self._refused(error, info)
        advances = {
            number: Advance(offsets[number], end, decoded.reached.get(number)) for number, end in ends.items()
        }
        move_offsets = partial(kafka_offsets.advance, key=key, advances=advances, now=info.arrived_at)
        receipt = self._journal_writer.write_encoded(
            self._journal_model, decoded.encoded, move_offsets, CATCH_UP_BYTES
        )
        offsets.update(ends)
        if receipt.rejected:
            self._log_rejected(receipt.reasons, messages)
        if receipt.accepted and self._journal_writer.listeners.get(key.model):
            telling = self._journal_writer.tell_listeners(key.model, decoded.parsed, info, receipt)
            asyncio.run_coroutine_threadsafe(telling, loop).result()

    def _decode(self, messages: Messages, info: RequestInfo) -> _Decoded:
        now = info.arrived_at
        parsed, origins = parse_messages(messages.values, self._columns)
        if self.topic.has_labels:
            return self._encode(self._labels(parsed), info)
        # A row without a time of its own must not move to a later window because it was read late.
        sent_at = np.where(messages.times > 0, np.minimum(messages.times, now), now)
        parsed = replace(parsed, arrivals=sent_at[origins])
        return self._encode(parsed, info, messages.partitions[origins])

    def _labels(self, parsed: InputTable) -> InputTable:
        try:
            return usable_labels(parsed, self.topic.model, self._binary)
        except InputError:  # No message has an id, or none has a label.
            missing_id, bad_label = REFUSALS
            has_ids = bool(find_columns(parsed, [str(self.topic.model.id), "id"]))
            refused = Counter({bad_label if has_ids else missing_id: parsed.table.height})
            return InputTable(pl.DataFrame(), dict(refused + Counter(parsed.rejected)))

    def _encode(self, parsed: InputTable, info: RequestInfo, partitions: Ints | None = None) -> _Decoded:
        rows = validate_request(self._journal_model, parsed, info)
        encoded = EncodedRows(build_write_batch(self._journal_model, rows, [info]))
        if partitions is None:
            return _Decoded(parsed, encoded, {})
        times = rows.batch[TIME].to_numpy()
        return _Decoded(parsed, encoded, _reached(partitions[rows.kept], np.minimum(times, info.arrived_at)))

    def _refused(self, error: BaseException, info: RequestInfo) -> _Decoded:
        if not isinstance(error, InputError) and self._may_log(
            "failure"
        ):  # Its words could quote the message.
            log.error("%s: reading a message failed with a %s", self.topic, type(error).__name__)
        reason = RejectionReason.TOO_LONG if isinstance(error, TooLargeError) else RejectionReason.WRONG_SHAPE
        return self._encode(InputTable(pl.DataFrame(), {reason.value: 1}), info)

    def _log_rejected(self, reasons: dict[str, int], messages: Messages) -> None:
        """Says where to look, and quotes nothing, since a message may hold personal data."""
        if self._may_log("rejected"):
            spans = (
                f"{messages.offsets[messages.partitions == number][0]} to {end - 1} of partition {number}"
                for number, end in messages.ends().items()
            )
            log.warning(
                "%s: skipped %s, in offsets %s", self.topic, describe_rejected(reasons), listing(list(spans))
            )


def _reached(partitions: Ints, times: Ints) -> dict[int, int]:
    """The median time of each partition's latest rows, so that a few wrong clocks move nothing."""
    medians = pl.DataFrame({"partition": partitions, TIME: times}).group_by("partition")
    return dict(
        medians.agg(pl.col(TIME).tail(_LATEST_ROWS).quantile(0.5, "lower").cast(pl.Int64)).iter_rows()
    )
