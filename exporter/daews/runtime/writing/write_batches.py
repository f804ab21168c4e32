"""Parsed rows become parcels for the journal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from daews.arrays import Bools
from daews.config.schema import Model
from daews.ingest.batch import ID, TIME
from daews.ingest.formats.dispatch import Parsed, from_records
from daews.ingest.limits import TooLargeError
from daews.ingest.validation import Conformed, conform
from daews.ingest.values.sensitive import fingerprint
from daews.store.journal.log import RequestRows, WriteBatch
from daews.windows.schedules.event_time import is_future

MAX_CELLS = 50_000_000  # rows times watched columns: a small body of empty rows would fill memory
_ONE_ROW_BYTES = 32 * 1024
_JSON_TYPES = {"application/json", "application/x-ndjson"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\dT")


class RequestInfo(NamedTuple):
    """What is known of a request besides its rows."""

    arrived_at: int
    key: str | None
    body: bytes | None  # as sent, after decompression


@dataclass(frozen=True)
class EncodedRows:
    write_batch: WriteBatch
    examples: Sequence[str] = ()


def pack(model: Model, parsed: Parsed, envelope: RequestInfo) -> EncodedRows:
    most = MAX_CELLS // (len(model.columns) + 1)
    if parsed.table.height > most:
        raise TooLargeError(
            f"{parsed.table.height:,} rows are over this model's limit of {most:,} a request; split it"
        )
    conformed = conform(parsed, model, envelope.arrived_at)
    return EncodedRows(_write_batch(model, conformed, [envelope]), conformed.examples)


def single_row(body: bytes, content_type: str) -> dict[str, Any] | None:
    """The row of a one-row JSON request."""
    if (
        len(body) > _ONE_ROW_BYTES
        or body.count(b"{") != 1
        or content_type.partition(";")[0] not in _JSON_TYPES
    ):
        return None
    try:
        document = from_json(body)
    except ValueError:
        return None
    row = document[0] if isinstance(document, list) and len(document) == 1 else document
    return row if isinstance(row, dict) else None


def is_plainly_dated(model: Model, row: dict[str, Any]) -> bool:
    """Other spellings of dates are guessed from the whole column, which would be other clients' rows."""
    time = row.get(model.timestamp) if model.timestamp else None
    return bool(
        time is None
        or (isinstance(time, str) and _ISO_DATE.match(time))
        or (isinstance(time, int | float) and not 1e7 <= time < 1e8 and not 1e13 <= time < 1e14)
    )


def pack_together(
    model: Model, rows: Sequence[dict[str, Any]], envelopes: Sequence[RequestInfo]
) -> EncodedRows | None:
    """One parcel of rows with the same keys, which costs hardly more than one of a single row.

    Gives None if any row is refused, as the reason must then reach its own sender.
    """
    conformed = conform(from_records(rows), model, envelopes[-1].arrived_at)
    return None if conformed.rejected else EncodedRows(_write_batch(model, conformed, envelopes))


def _write_batch(model: Model, conformed: Conformed, envelopes: Sequence[RequestInfo]) -> WriteBatch:
    """The batch holds either one request's rows, or one row for each request."""
    batch, arrived_at = conformed.batch, envelopes[-1].arrived_at
    times = batch[TIME].to_numpy()
    future = is_future(model, times, arrived_at)
    has_id: Bools = batch[ID].is_not_null().to_numpy() if model.id else np.zeros(len(batch), bool)
    shape = (len(envelopes), len(batch) // len(envelopes))
    ahead, anonymous = (mask.reshape(shape).sum(axis=1).tolist() for mask in (future, ~has_id))
    dated = np.where(times == arrived_at, 0, times).reshape(shape).max(axis=1, initial=0).tolist()
    deliveries = [
        RequestRows(shape[1], future_rows, conformed.rejected, *_identity(envelope, not without_id, time))
        for envelope, future_rows, without_id, time in zip(envelopes, ahead, anonymous, dated, strict=True)
    ]
    return WriteBatch(batch.filter(~future) if future.any() else batch, arrived_at, deliveries)


def _identity(envelope: RequestInfo, has_ids: bool, time: int) -> tuple[bytes | None, bytes | None]:
    """A key and a digest. Without ids, two equal bodies may well be two sets of real rows.

    `time` is the latest that the body itself states, or 0. It keeps new keys together in the store's index,
    where each would otherwise make a commit write a page of its own.
    """
    digest = fingerprint(envelope.body) if envelope.body is not None and (envelope.key or has_ids) else None
    if envelope.key:
        return b"k" + fingerprint(envelope.key.encode(errors="replace")), digest
    return (b"h" + time.to_bytes(8) + digest if digest else None), None
