"""Chooses the reader for a request or a file, by its stated format and its first bytes."""

import json
import re

import polars as pl

from daews.errors import InputError
from daews.ingest.formats import parquet, workbooks
from daews.ingest.formats.child_process import unpack
from daews.ingest.formats.csv_table import parse_csv
from daews.ingest.formats.json_rows import parse_json, parse_json_lines
from daews.ingest.input_table import InputTable, WantedColumns, read_binary
from daews.ingest.limits import MAX_ROWS, MAX_VALUES, check_count, check_json, check_marks

# These are the first bytes of each binary format.
_ARROW_FILE = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*(\{|\[[\s\0]*[\]\[{\d])")  # in any Unicode encoding
_ARRAY_START = re.compile(rb"\s*\[")
_ARRAY_OF_OBJECTS_START = re.compile(rb"\s*\[\s*\{")

_GENERIC_MEDIA_TYPES = {"", "text/plain", "application/octet-stream", "application/x-www-form-urlencoded"}
_MEDIA_TYPE_PATTERNS = {
    "jsonl": r"ndjson|jsonl|json-lines",
    "json": r"json$",
    "csv": r"(csv|tab-separated-values)$",
    "arrow": r"arrow",
    "parquet": r"parquet",
    "": r"spreadsheet|ms-excel",  # Windows gives CSV this type too, so the content decides.
}


class UnsupportedFormatError(InputError):
    """daews does not read this content type."""


def parse_body(body: bytes, content_type: str, wanted: WantedColumns = None) -> InputTable:
    """Reads a request's body. Bad rows are only counted; an unreadable or too large body raises InputError.

    CSV keeps the columns that are not wanted, since they too show its decimal mark and its empty rows.
    """
    parsed = _parse(body, _format_of(content_type), is_request=True, wanted=wanted)
    check_count(parsed.table.height, MAX_ROWS, "rows")
    return parsed


def _format_of(content_type: str) -> str:
    """Returns the name of the format, which is empty if only the content can show it."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type in _GENERIC_MEDIA_TYPES:
        return ""
    for kind, pattern in _MEDIA_TYPE_PATTERNS.items():
        if re.search(pattern, media_type):
            return kind
    raise UnsupportedFormatError(
        f"cannot read {media_type[:80]!r}; send application/json, application/x-ndjson, text/csv "
        "or application/vnd.apache.arrow.stream"
    )


def needs_child_process(body: bytes, content_type: str) -> bool:
    """Returns whether `parse_body` may wait for a child process, however small the body is."""
    return body.startswith((*_WORKBOOKS, _PARQUET)) or "parquet" in content_type.lower()


def parse_file(data: bytes, kind: str) -> InputTable:
    """Reads a file, without a request's limits on size. `kind` is empty if its name shows no format."""
    return _parse(data, kind, is_request=False, wanted=None)


def _parse(data: bytes, kind: str, is_request: bool, wanted: WantedColumns) -> InputTable:
    if not data:
        return InputTable(pl.DataFrame())
    if data.startswith(_WORKBOOKS):
        text = unpack(workbooks.__name__, data) if is_request else workbooks.workbook_as_csv(data)
        return _parse_csv(text, is_request)
    if kind == "parquet" or (data.startswith(_PARQUET) and data.endswith(_PARQUET)):
        if is_request:
            return InputTable(pl.read_ipc_stream(unpack(parquet.__name__, data, wanted or ())))
        return parquet.parse_parquet(data)
    if kind == "arrow" or data.startswith((_ARROW_FILE, _ARROW_STREAM)):
        from daews.ingest.formats.arrow import read_arrow  # pyarrow is loaded only if it is needed.

        is_file = data.startswith(_ARROW_FILE)
        return read_binary("Arrow", lambda: read_arrow(data, is_file, is_request, wanted))
    if kind == "csv" or not (kind or _JSON_START.match(data)):
        return _parse_csv(data, is_request)
    return _parse_json(data, kind or "json", is_request, wanted)


def _parse_csv(data: bytes, is_request: bool) -> InputTable:
    if is_request:
        check_marks(data, b"\r\n", MAX_ROWS, "lines")
        check_marks(data, b",;\t|", MAX_VALUES, "values")
    return parse_csv(data, is_request)


def _parse_json(data: bytes, kind: str, is_request: bool, wanted: WantedColumns) -> InputTable:
    try:  # JSON is Unicode by its standard. A damaged byte is kept, so that it costs only its own line.
        text = data.decode(json.detect_encoding(data), "surrogateescape").encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InputError(f"not valid text: {error}; save the data in UTF-8") from None
    if not text or text.isspace():
        return InputTable(pl.DataFrame())
    array_start = _ARRAY_OF_OBJECTS_START if kind == "jsonl" else _ARRAY_START
    is_array = array_start.match(text) is not None
    if is_request:
        if not is_array:
            check_marks(text, b"\r\n", MAX_ROWS, "lines")
        check_json(text)
    return parse_json(text, wanted) if kind == "json" or is_array else parse_json_lines(text, wanted)
