"""A model's series that come from its row in the store, and not from a snapshot."""

from collections.abc import Iterator, Mapping

from daews.config.durations import SECOND
from daews.ingest.parsed import Reason
from daews.outcome.labels import REFUSALS
from daews.outcome.stream import OUTCOME
from daews.snapshot import catalog
from daews.snapshot.samples import Sample
from daews.store.status import Status


def counters(name: str, statuses: Mapping[str, Status], closing: bool, store_id: str) -> Iterator[Sample]:
    """`statuses` are those of the model and its streams."""
    status, family = statuses[name], statuses.values()
    values = {
        catalog.ROWS_ACCEPTED: status.accepted,
        catalog.ROWS_DUPLICATE: status.duplicates,
        catalog.ROWS_LATE: status.late,
        catalog.ROWS_FUTURE: status.future,
        catalog.JOURNAL_BYTES: sum(each.journal_bytes for each in family),
        catalog.JOURNAL_CORRUPT: sum(each.corrupt for each in family),
        catalog.LAST_CLOSE: (status.last_close_at or status.first_row_at or 0) / SECOND,
        catalog.MODEL_HEALTHY: all(each.healthy for each in family),
        catalog.CLOSER: closing,
    }
    yield from (Sample(metric, (name,), value) for metric, value in values.items())
    if inbox := statuses.get(f"{name}/{OUTCOME}"):
        for reason, labels in (dict.fromkeys(REFUSALS, 0) | dict(inbox.rejected)).items():
            yield Sample(catalog.LABELS_REJECTED, (name, reason), labels)
    if f"{name}/grounding" in statuses:
        yield Sample(catalog.GROUNDING_LOST, (name,), status.lost_answers)
    yield Sample(catalog.STORE_INFO, (name, store_id), 1)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "request"), status.orphan_requests)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "response"), status.orphan_responses)
    for reason, rows in ({reason.value: 0 for reason in Reason} | dict(status.rejected)).items():
        yield Sample(catalog.ROWS_REJECTED, (name, reason), rows)
