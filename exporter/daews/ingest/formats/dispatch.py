"""The bytes of a request or a file become a table, by their format."""

import re

import polars as pl
import webencodings

from daews.errors import InputError
from daews.ingest.formats import parquet, workbooks
from daews.ingest.formats.child_process import unpack
from daews.ingest.formats.csv_table import parse_csv
from daews.ingest.formats.json_rows import parse_json, parse_json_lines
from daews.ingest.formats.python_records import from_records
from daews.ingest.limits import MAX_ROWS, MAX_VALUES, check_count, check_json, check_marks
from daews.ingest.parsed import Parsed, WantedColumns, read_binary

__all__ = [
    "Parsed",
    "UnsupportedFormatError",
    "from_records",
    "is_packed",
    "parse_body",
    "parse_file",
    "read_binary",
]

_ARROW_FILE, _ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNSPECIFIC = {"", "text/plain", "application/octet-stream", "application/x-www-form-urlencoded"}
_FORMATS = {
    "jsonl": r"ndjson|jsonl|json-lines",
    "json": r"json$",
    "csv": r"(csv|tab-separated-values)$",
    "arrow": r"arrow",
    "parquet": r"parquet",
    "": r"spreadsheet|ms-excel",  # Windows gives CSV this type too
}


class UnsupportedFormatError(InputError):
    """The content type is none that daews reads."""


def parse_body(body: bytes, content_type: str, wanted: WantedColumns = None) -> Parsed:
    """Raises InputError if the body as a whole is unreadable or too large; bad rows are only counted.

    CSV keeps the columns that are not wanted, since they too show its decimal mark and its empty rows.
    """
    media = content_type.partition(";")[0].strip().lower()
    named = (kind for kind, pattern in _FORMATS.items() if re.search(pattern, media))
    if (kind := "" if media in _UNSPECIFIC else next(named, None)) is None:
        raise UnsupportedFormatError(
            f"cannot read {media[:80]!r}; send application/json, application/x-ndjson, text/csv "
            "or application/vnd.apache.arrow.stream"
        )
    parsed = _parse(body, kind, is_request=True, wanted=wanted)
    check_count(parsed.table.height, MAX_ROWS, "rows")
    return parsed


def is_packed(body: bytes, content_type: str) -> bool:
    """Whether `parse_body` may wait for another process, however small the body is."""
    return body.startswith((*_WORKBOOKS, b"PAR1")) or "parquet" in content_type.lower()


def parse_file(data: bytes, kind: str) -> Parsed:
    """As `parse_body`, without the limits on size. `kind` is empty if the file's name does not tell."""
    return _parse(data, kind, is_request=False, wanted=None)


def _parse(data: bytes, kind: str, is_request: bool, wanted: WantedColumns) -> Parsed:
    if not data:
        return Parsed(pl.DataFrame())
    if data.startswith(_WORKBOOKS):
        text = unpack(workbooks.__name__, data) if is_request else workbooks.workbook_as_csv(data)
        return _parse_text(text, "csv", is_request, wanted)
    if kind == "parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        if is_request:
            return Parsed(pl.read_ipc_stream(unpack(parquet.__name__, data, wanted or ())))
        return parquet.parse_parquet(data)
    if kind == "arrow" or data.startswith((_ARROW_FILE, _ARROW_STREAM)):
        from daews.ingest.formats.arrow import read_arrow  # only those who send Arrow pay for pyarrow

        return read_binary(
            "Arrow", lambda: read_arrow(data, data.startswith(_ARROW_FILE), is_request, wanted)
        )
    return _parse_text(_as_utf8(data), kind, is_request, wanted)


def _as_utf8(data: bytes) -> bytes:
    """Bytes that are no text stay as they are, so that the parser can name their line."""
    try:
        return webencodings.decode(data, "utf-8", "surrogateescape")[0].encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InputError(f"not valid text: {error}; save the data in UTF-8") from None


def _parse_text(text: bytes, kind: str, is_request: bool, wanted: WantedColumns) -> Parsed:
    if not text or text.isspace():
        return Parsed(pl.DataFrame())
    kind = kind or ("json" if re.match(rb"\s*(\{|\[\s*[\]\[{\d])", text) else "csv")
    is_array = kind != "csv" and re.match(rb"\s*\[\s*\{" if kind == "jsonl" else rb"\s*\[", text)
    if is_request and not is_array:
        check_marks(text, b"\r\n", MAX_ROWS, "lines")
    if kind == "csv":
        if is_request:
            check_marks(text, b",;\t|", MAX_VALUES, "values")
        return parse_csv(text, is_request)
    if is_request:
        check_json(text)
    return parse_json(text, wanted) if kind == "json" or is_array else parse_json_lines(text, wanted)
