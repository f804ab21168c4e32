"""Checks posted summaries against a model's stored monitor, and writes them to the journal.

Any replica can do so, since it needs only the store.
"""

import logging
from dataclasses import dataclass

import numpy as np
from polars.exceptions import PanicException

from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.ingest.values.sensitive import fingerprint
from daews.layers.registry import layers_of
from daews.monitor.monitor import Monitor
from daews.monitor.summary_format import (
    PostedSummary,
    decode_part,
    encode_spec,
    read_posted,
    reference_id,
    span_of,
)
from daews.monitor.window_inputs import check_summarisable
from daews.review.errors import ConflictError
from daews.runtime.writing.errors import BacklogError, OverloadedError
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.journal import summaries
from daews.store.journal.log import JournalFullError
from daews.store.journal.summaries import SummaryHeader
from daews.windows.grid import Windows
from daews.windows.schedules.event_time import future_margin

log = logging.getLogger(__name__)


@dataclass
class SummaryReceipt:
    """The rows that a summary stands for are accepted or, if it has been posted before, duplicates."""

    accepted: int
    duplicates: int
    rejected: int
    batch: int | None  # with `window: batch`, the number under which its verdict can be read


def read_spec(store: Store, model: Model) -> bytes:
    _check_model(model)
    return encode_spec(_stored_monitor(store, model).summary_spec())


def write_summary(
    store: Store, model: Model, body: bytes, key: str | None, now: int, max_bytes: int
) -> SummaryReceipt:
    """Raises InputError if the summary must not be sent again, and OverloadedError if it should."""
    _check_model(model)
    posted = read_posted(body)
    first, last = span_of(posted, model)
    header, when = (
        SummaryHeader(first, last, posted.rows, int(posted.reference, 16)),
        instant(first).isoformat(),
    )
    # A window of time has one summary, whatever key the sender gives it.
    claim = b"s" + fingerprint(
        (key if key and model.window.batch else f"{first} {last}").encode(errors="replace")
    )
    with store.reading() as connection:
        is_retry = summaries.find(connection, model.name, claim) is not None
    rejected = {reason.value: rows for reason, rows in posted.rejected.items()}
    try:
        if not is_retry:  # A retry gets its answer even if the reference has changed since.
            if model.window.micros and last >= now + min(future_margin(model), model.window.micros // 10):
                raise InputError(f"the window from {when} has not ended; a summary must hold a whole window")
            _try_out(posted, header, _stored_monitor(store, model))
        stored, is_new = summaries.append(
            store,
            model.name,
            header,
            body,
            claim,
            rejected,
            now=now,
            max_bytes=max_bytes,
            by_time=not model.window.batch,
        )
    except summaries.WindowClosedError:
        raise ConflictError(
            f"the window from {when} has been closed; post windows in order, "
            "and raise `grace` if the job runs late"
        ) from None
    except JournalFullError:
        raise BacklogError(f"the journal of {model.name!r} is full; wait for its windows to close") from None
    if stored.rows != posted.rows:
        raise ConflictError(
            f"the window from {when} has a summary already, of {stored.rows:,} rows and not {posted.rows:,}; "
            "post each window once, with all its rows"
        )
    return SummaryReceipt(
        accepted=posted.rows if is_new else 0,
        duplicates=0 if is_new else posted.rows,
        rejected=sum(rejected.values()),
        batch=stored.entry if model.window.batch else None,
    )


def _check_model(model: Model) -> None:
    try:
        check_summarisable(model)
    except InputError as error:
        raise ConflictError(str(error)) from None
    if layers_of(model):
        raise ConflictError(
            f"model {model.name}: the sidecar computes outcomes from rows, so a model with `label`, "
            "`consistency` or `prediction.redundant` takes no summaries; post its rows"
        )


def _stored_monitor(store: Store, model: Model) -> Monitor:
    monitor = Monitor.as_stored(model, checkpoints.read_monitor(store, model.name))
    if not monitor:
        raise OverloadedError(f"the reference of {model.name!r} is still being fitted")
    return monitor


def _try_out(posted: PostedSummary, header: SummaryHeader, monitor: Monitor) -> None:
    """Scores the summary on a copy of the monitor, so that none can stop the window processor."""
    model, spec = monitor.model, monitor.summary_spec()
    if posted.reference != (in_force := reference_id(spec)):
        raise ConflictError(
            f"the summary was binned by the reference {posted.reference}, but the reference or the config "
            f"has changed, and {in_force} is in force; fetch the spec again, and summarise the rows anew"
        )
    part = decode_part(posted, spec)
    if model.window.micros and monitor.windows and header.first < monitor.end:
        raise summaries.WindowClosedError
    end = header.last + 1 if model.window.micros else header.last
    try:
        monitor.advance(Windows.between(np.array([header.first]), np.array([end])), [part])
        monitor.snapshot()
    except (Exception, PanicException):
        log.exception("%s: a posted summary could not be scored", model.name)
        raise InputError(
            "the summary is unusable: it cannot be scored; the sidecar's log has the cause"
        ) from None
