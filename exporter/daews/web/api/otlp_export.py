"""Writes an OTLP export to the journal and builds its response, whether HTTP or gRPC brought it."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from daews.config.nearest import suggest
from daews.errors import InputError
from daews.ingest.input_table import MAX_EXAMPLES, describe_rejected
from daews.ingest.protocols.genai import GenAiRecord
from daews.ingest.protocols.genai_wire import read_genai_records
from daews.ingest.protocols.otlp import (
    Export,
    group_by_model,
    is_repeatable,
    is_unique,
    parse_records,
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
from daews.web.error_responses import ErrorDescription
from daews.web.services import Services

_SMALL_BYTES = 8 << 10  # a thread would cost more than decoding so few
_MISPLACED = (
    f"no row was taken: put {MODEL_ATTRIBUTE} on each record that is one, not on its resource or scope"
)

# The status codes of Google's RPCs. A client retries UNAVAILABLE, but RESOURCE_EXHAUSTED only if told when.
INVALID_ARGUMENT, PERMISSION_DENIED, RESOURCE_EXHAUSTED, UNAVAILABLE, UNAUTHENTICATED = 3, 7, 8, 14, 16
_RPC_CODES = {
    401: UNAUTHENTICATED,
    403: PERMISSION_DENIED,
    408: UNAVAILABLE,
    413: RESOURCE_EXHAUSTED,
    429: UNAVAILABLE,
    503: UNAVAILABLE,
}

_Result = Receipt | InputError | OverloadedError | StoreError


def rpc_code(error: ErrorDescription) -> int:
    """Returns the status code with which OTLP reports an error."""
    return _RPC_CODES.get(error.status, INVALID_ARGUMENT)


async def write_export(
    services: Services, signal: OtlpSignal, body: bytes, read: Callable[[bytes, OtlpSignal], list[Group]]
) -> Any:
    """Writes each model's rows, whatever becomes of the others', and returns the response message.

    Raises OverloadedError or StoreError if some rows must come again. The retry skips those that were stored.
    """

    def decode() -> tuple[Export, str, list[tuple[str, GenAiRecord]]]:
        groups = read(body, signal)
        grounded = services.grounding_queue.by_service
        is_grounded = any(str(shared.get(SERVICE)) in grounded for shared, _ in groups)
        pieces = read_genai_records(body, signal, read is read_json, grounded) if is_grounded else []
        return group_by_model(groups, services.models), hashlib.sha256(body).hexdigest(), pieces

    if len(body) <= _SMALL_BYTES:
        export, digest, pieces = decode()
    else:
        export, digest, pieces = await services.journal_writer.parse(body, "", decode)
    services.grounding_queue.add_spans(pieces)
    writes = [_write_model(services, name, records, digest, body) for name, records in export.records.items()]
    results = dict(zip(export.records, await asyncio.gather(*writes), strict=True))
    transient = [result for result in results.values() if isinstance(result, OverloadedError | StoreError)]
    if transient and _is_retry_safe(services, export, results, pieces):
        raise transient[0]
    return _response_message(services, signal, export, results)


def _response_message(
    services: Services, signal: OtlpSignal, export: Export, results: dict[str, _Result]
) -> Any:
    """Reports the records that were not taken or will not be scored, as a partial success."""
    rejected = export.unknown.total()
    notes = []
    for name, result in results.items():
        if isinstance(result, Receipt):
            rejected += result.rejected
            notes += [f"{name}: {note}" for note in _notes(result)]
        else:
            rejected += len(export.records[name])
            cause = "the store is unavailable" if isinstance(result, StoreError) else result
            notes.append(f"{name}: {cause}")
    for name in list(export.unknown)[:MAX_EXAMPLES]:
        notes.append(f"no model is named {name[:80]!r}; {suggest(name[:80], services.models)}")
    if export.unknown:
        services.metrics_cache.ignored.count("otlp", "unknown_model", notes[-1], export.unknown.total())
    if export.misplaced:
        notes.append(_MISPLACED)
        services.metrics_cache.ignored.warn("otlp", "misplaced", _MISPLACED)
    if not notes:
        return signal.response()
    return signal.response(partial_success={signal.rejected: rejected, "error_message": "\n".join(notes)})


async def _write_model(
    services: Services, name: str, records: list[OtlpRecord], digest: str, body: bytes
) -> _Result:
    """Writes one model's records. An expected error is returned, so that it stops no other model."""
    model = services.models[name]
    key_and_body = (f"otlp:{digest}", None) if is_unique(records) else (None, body)
    try:
        if len(records) == 1 and len(body) <= _SMALL_BYTES and (rows := whole_rows(records, model)):
            return await services.journal_writer.write_row(model, rows[0], *key_and_body)
        parse = partial(parse_records, records, model)
        return await services.journal_writer.write_unparsed(model, parse, *key_and_body)
    except (InputError, OverloadedError, StoreError) as error:
        return error


def _is_retry_safe(
    services: Services, export: Export, results: dict[str, _Result], pieces: list[tuple[str, GenAiRecord]]
) -> bool:
    """Says whether a retry would count nothing twice."""
    taken = (name for name, result in results.items() if isinstance(result, Receipt) and result.accepted)
    return all(piece.trace or piece.response for _, piece in pieces) and all(
        is_repeatable(export.records[name], services.models[name]) for name in taken
    )


def _notes(receipt: Receipt) -> list[str]:
    notes = [f"rejected {describe_rejected(receipt.reasons)}", *receipt.examples] if receipt.rejected else []
    unscored = {"came after their window closed": receipt.late, "are dated in the future": receipt.future}
    return notes + [f"{rows:,} rows {why}, and are not scored" for why, rows in unscored.items() if rows]
