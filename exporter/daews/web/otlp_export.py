"""An OTLP export goes to the journal, whether HTTP or gRPC brought it."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from daews.config.nearest import suggest
from daews.errors import InputError
from daews.ingest.parsed import MAX_EXAMPLES, describe_rejected
from daews.ingest.protocols.genai import Piece
from daews.ingest.protocols.genai_wire import read_pieces
from daews.ingest.protocols.otlp import (
    Export,
    is_repeatable,
    is_unique,
    parse_records,
    sort_records,
    whole_rows,
)
from daews.ingest.protocols.otlp_wire import (
    MODEL_ATTRIBUTE,
    SERVICE,
    Group,
    OtlpRecord,
    OtlpSignal,
    read_json,
)
from daews.runtime.writing.errors import OverloadedError
from daews.runtime.writing.journal_writer import Receipt
from daews.store.database import StoreError
from daews.web.services import Services

_SMALL_BYTES = 8 << 10  # a thread would cost more than decoding so few
_MISPLACED = (
    f"no row was taken: put {MODEL_ATTRIBUTE} on each record that is one, not on its resource or scope"
)

_Outcome = Receipt | InputError | OverloadedError | StoreError


async def export(
    sidecar: Services, signal: OtlpSignal, body: bytes, read: Callable[[bytes, OtlpSignal], list[Group]]
) -> Any:
    """The response message. Every model takes its rows, whatever becomes of the others'.

    Raises OverloadedError or StoreError if some must come again. The retry skips those that were stored.
    """

    def decode() -> tuple[Export, str, list[tuple[str, Piece]]]:
        groups, services = read(body, signal), sidecar.grounding_queue.by_service
        is_traced = any(str(shared.get(SERVICE)) in services for shared, _ in groups)
        pieces = read_pieces(body, signal, read is read_json, services) if is_traced else []
        return sort_records(groups, sidecar.models), hashlib.sha256(body).hexdigest(), pieces

    is_small = len(body) <= _SMALL_BYTES
    found, digest, pieces = decode() if is_small else await sidecar.journal_writer.parse(body, "", decode)
    sidecar.grounding_queue.hear(pieces)
    takes = (_take(sidecar, name, records, f"otlp:{digest}", body) for name, records in found.records.items())
    outcomes = dict(zip(found.records, await asyncio.gather(*takes), strict=True))
    transient = [each for each in outcomes.values() if isinstance(each, OverloadedError | StoreError)]
    if transient and _may_come_again(sidecar, found, outcomes, pieces):
        raise transient[0]
    rejected, notes = found.unknown.total(), []
    for name, outcome in outcomes.items():
        if isinstance(outcome, Receipt):
            rejected += outcome.rejected
            notes += [f"{name}: {note}" for note in _notes(outcome)]
        else:
            rejected += len(found.records[name])
            notes.append(
                f"{name}: {'the store is unavailable' if isinstance(outcome, StoreError) else outcome}"
            )
    for name in list(found.unknown)[:MAX_EXAMPLES]:
        notes.append(f"no model is named {name[:80]!r}; {suggest(name[:80], sidecar.models)}")
    if found.unknown:
        sidecar.metrics_cache.ignored.count("otlp", "unknown_model", notes[-1], found.unknown.total())
    if found.misplaced:
        notes.append(_MISPLACED)
        sidecar.metrics_cache.ignored.warn("otlp", "misplaced", _MISPLACED)
    if not notes:
        return signal.response()
    return signal.response(partial_success={signal.rejected: rejected, "error_message": "\n".join(notes)})


async def _take(sidecar: Services, name: str, records: list[OtlpRecord], key: str, body: bytes) -> _Outcome:
    model = sidecar.models[name]
    identity = (key, None) if is_unique(records) else (None, body)
    try:
        if len(records) == 1 and len(body) <= _SMALL_BYTES and (rows := whole_rows(records, model)):
            return await sidecar.journal_writer.take_row(model, rows[0], *identity)
        read = partial(parse_records, records, model)
        return await sidecar.journal_writer.take_unread(model, read, *identity)
    except (InputError, OverloadedError, StoreError) as refusal:
        return refusal


def _may_come_again(
    sidecar: Services, found: Export, outcomes: dict[str, _Outcome], pieces: list[tuple[str, Piece]]
) -> bool:
    """Whether a retry would count nothing twice."""
    taken = (name for name, outcome in outcomes.items() if isinstance(outcome, Receipt) and outcome.accepted)
    return all(piece.trace or piece.response for _, piece in pieces) and all(
        is_repeatable(found.records[name], sidecar.models[name]) for name in taken
    )


def _notes(receipt: Receipt) -> list[str]:
    notes = [f"rejected {describe_rejected(receipt.reasons)}", *receipt.examples] if receipt.rejected else []
    unscored = {"came after their window closed": receipt.late, "are dated in the future": receipt.future}
    return notes + [f"{rows:,} rows {why}, and are not scored" for why, rows in unscored.items() if rows]
