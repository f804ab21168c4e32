"""Requests of one row are validated together, in one table for each commit.

Building and validating a table costs about the same for one row as for dozens. docs/validation.md has the
gain.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from polars.exceptions import PanicException
from pydantic_core import from_json

from daews.config.schema import Model
from daews.ingest.formats.python_records import from_records
from daews.ingest.nested import with_fields
from daews.ingest.validation import validate_rows
from daews.runtime.writing.write_batches import EncodedRows, RequestInfo, build_write_batch

_MAX_BODY_BYTES = 32 << 10  # the body is parsed on the event loop
_JSON_TYPES = {"application/json", "application/x-ndjson"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\dT")

_Scalar = str | int | float | bool | None
_Row = dict[str, _Scalar | list[_Scalar] | dict[str, Any]]
_ROW_OR_ARRAY_OF_ONE = _Row | tuple[_Row]


def read_single_row(body: bytes, content_type: str) -> dict[str, Any] | None:
    """Returns the row of a small JSON body that holds exactly one row, and None for any other body."""
    if len(body) > _MAX_BODY_BYTES or content_type.partition(";")[0] not in _JSON_TYPES:
        return None
    try:
        document = msgspec.convert(from_json(body), _ROW_OR_ARRAY_OF_ONE)
    except (ValueError, msgspec.ValidationError):
        return None
    row: dict[str, Any] = document[0] if isinstance(document, tuple) else document
    return row


def can_share_table(model: Model, row: dict[str, Any]) -> bool:
    """Says whether the row's time reads the same whatever other senders' rows hold.

    The format of any other time is inferred from its whole column.
    """
    time = None
    if name := model.timestamp:
        columns = {key: [value] for key, value in row.items()} if "." in name else {name: [row.get(name)]}
        (time,) = with_fields(columns, frozenset([name])).get(name, [None])
    if isinstance(time, str):
        return _ISO_DATE.match(time) is not None
    if isinstance(time, int | float):
        may_be_compact_date = 1e7 <= time < 1e8 or 1e13 <= time < 1e14  # YYYYMMDD or YYYYMMDDhhmmss
        return not may_be_compact_date
    return time is None


def encode_together(
    model: Model, rows: Sequence[dict[str, Any]], requests: Sequence[RequestInfo]
) -> EncodedRows | None:
    """Encodes one row of each request. The rows must have the same keys.

    Returns None if any row is bad. The caller then encodes each alone, so that an error reaches only
    its own sender.
    """
    try:
        conformed = validate_rows(from_records(rows), model, requests[-1].arrived_at)
        return None if conformed.rejected else EncodedRows(build_write_batch(model, conformed, requests))
    except (Exception, PanicException):
        return None
