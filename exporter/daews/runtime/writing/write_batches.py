"""Validates parsed rows and encodes them as write batches, which the journal can append as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daews.arrays import Bools
from daews.config.schema import Model
from daews.ingest.batch import ID, TIME
from daews.ingest.input_table import InputTable
from daews.ingest.limits import TooLargeError
from daews.ingest.validation import ValidatedRows, validate_rows
from daews.ingest.values.sensitive import fingerprint
from daews.store.journal.log import RequestRows, WriteBatch
from daews.windows.schedules.event_time import is_future

MAX_CELLS = 50_000_000  # rows times watched columns: a small body of empty rows would fill memory


class RequestInfo(NamedTuple):
    """What is known of a request besides its rows."""

    arrived_at: int
    key: str | None  # the sender's idempotency key
    body: bytes | None  # as sent, after decompression


@dataclass(frozen=True)
class EncodedRows:
    """A write batch, with examples of the rows that validation left out of it."""

    write_batch: WriteBatch
    examples: Sequence[str] = ()

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.write_batch.entries)


def encode_request(model: Model, parsed: InputTable, request: RequestInfo) -> EncodedRows:
    """Validates and encodes the rows of one request."""
    conformed = validate_request(model, parsed, request)
    return EncodedRows(build_write_batch(model, conformed, [request]), conformed.examples)


def validate_request(model: Model, parsed: InputTable, request: RequestInfo) -> ValidatedRows:
    max_rows = MAX_CELLS // (len(model.columns) + 1)
    if parsed.table.height > max_rows:
        raise TooLargeError(
            f"{parsed.table.height:,} rows are over this model's limit of {max_rows:,} a request; split it"
        )
    return validate_rows(parsed, model, request.arrived_at)


def build_write_batch(model: Model, conformed: ValidatedRows, requests: Sequence[RequestInfo]) -> WriteBatch:
    """Encodes validated rows: either all rows of one request, or one row for each of several requests."""
    batch = conformed.batch
    arrived_at = requests[-1].arrived_at
    times = batch[TIME].to_numpy()
    future = is_future(model, times, arrived_at)
    has_id: Bools = batch[ID].is_not_null().to_numpy() if model.id else np.zeros(len(batch), bool)
    stated_times = np.where(times == arrived_at, 0, times)  # an undated row was given its time of arrival

    rows_per_request = len(batch) // len(requests)
    by_request = (len(requests), rows_per_request)
    future_rows = future.reshape(by_request).sum(axis=1).tolist()
    rows_with_id = has_id.reshape(by_request).sum(axis=1).tolist()
    latest_times = stated_times.reshape(by_request).max(axis=1, initial=0).tolist()

    request_rows = []
    for index, request in enumerate(requests):
        has_ids = rows_with_id[index] == rows_per_request
        key, digest = _key_and_digest(request, has_ids, latest_times[index])
        request_rows.append(
            RequestRows(rows_per_request, future_rows[index], conformed.rejected, key, digest)
        )
    return WriteBatch(batch.filter(~future) if future.any() else batch, arrived_at, request_rows)


def _key_and_digest(
    request: RequestInfo, has_ids: bool, latest_time: int
) -> tuple[bytes | None, bytes | None]:
    """Returns the key by which the journal knows a retry, and the digest that shows a reused key.

    `latest_time` is the latest that the body itself states, or 0. It keeps new keys together in the store's
    index, where each would otherwise make a commit write a page of its own.
    """
    if request.key:
        digest = None if request.body is None else fingerprint(request.body)
        return b"k" + fingerprint(request.key.encode(errors="replace")), digest
    if has_ids and request.body is not None:
        return b"h" + latest_time.to_bytes(8) + fingerprint(request.body), None
    return None, None  # without ids, two equal bodies may well be two sets of real rows
