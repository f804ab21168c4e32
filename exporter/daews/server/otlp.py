"""An OTLP export goes to the journal, whether HTTP or gRPC brought it."""

import hashlib
from collections.abc import Callable
from typing import Any

from daews.config.nearest import suggest
from daews.errors import InputError
from daews.ingest.genai import Piece
from daews.ingest.genai_wire import read_pieces
from daews.ingest.otlp import Export, is_unique, parse_records, sort_records, whole_rows
from daews.ingest.otlp_wire import MODEL_ATTRIBUTE, SERVICE, Group, Record, Signal, read_json
from daews.ingest.parsed import MAX_EXAMPLES, describe_rejected
from daews.server.bodies import decoded
from daews.server.intake import Receipt
from daews.server.sidecar import Sidecar

_MISPLACED = (
    f"no row was taken: put {MODEL_ATTRIBUTE} on each record that is one, not on its resource or scope"
)


async def export(
    sidecar: Sidecar, signal: Signal, body: bytes, read: Callable[[bytes, Signal], list[Group]]
) -> Any:
    """The response message. If this raises after some models' rows were stored, the retry skips those."""

    def decode() -> tuple[Export, str, list[tuple[str, Piece]]]:
        groups, services = read(body, signal), sidecar.grounder.by_service
        is_traced = any(str(shared.get(SERVICE)) in services for shared, _ in groups)
        pieces = read_pieces(body, signal, read is read_json, services) if is_traced else []
        return sort_records(groups, sidecar.models), hashlib.sha256(body).hexdigest(), pieces

    found, digest, pieces = await decoded(body, decode)
    sidecar.grounder.hear(pieces)
    rejected, notes = found.unknown.total(), []
    for name, records in found.records.items():
        try:
            receipt = await _take(sidecar, name, records, f"otlp:{digest}", body)
        except InputError as error:
            rejected += len(records)
            notes.append(f"{name}: {error}")
        else:
            rejected += receipt.rejected
            notes += [f"{name}: {note}" for note in _notes(receipt)]
    for name in list(found.unknown)[:MAX_EXAMPLES]:
        notes.append(f"no model is named {name[:80]!r}; {suggest(name[:80], sidecar.models)}")
    if found.unknown:
        sidecar.board.ignored.count("otlp", "unknown_model", notes[-1], found.unknown.total())
    if found.misplaced:
        notes.append(_MISPLACED)
        sidecar.board.ignored.warn("otlp", "misplaced", _MISPLACED)
    if not notes:
        return signal.response()
    return signal.response(partial_success={signal.rejected: rejected, "error_message": "\n".join(notes)})


async def _take(sidecar: Sidecar, name: str, records: list[Record], key: str, body: bytes) -> Receipt:
    model = sidecar.models[name]
    identity = (key, None) if is_unique(records) else (None, body)
    if len(records) == 1 and (rows := whole_rows(records, model)):
        return await sidecar.intake.take_row(model, rows[0], *identity)
    parsed = await decoded(body, lambda: parse_records(records, model))
    return await sidecar.intake.take(model, parsed, *identity)


def _notes(receipt: Receipt) -> list[str]:
    notes = [f"rejected {describe_rejected(receipt.reasons)}", *receipt.examples] if receipt.rejected else []
    unscored = {"came after their window closed": receipt.late, "are dated in the future": receipt.future}
    return notes + [f"{rows:,} rows {why}, and are not scored" for why, rows in unscored.items() if rows]
