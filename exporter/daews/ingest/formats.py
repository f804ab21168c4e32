"""Request bodies: a JSON array, JSON Lines, CSV or Arrow."""

import codecs
import re
from collections.abc import Callable

import polars as pl

from daews.errors import InputError
from daews.ingest.csv_table import parse_csv
from daews.ingest.parsed import Parsed, check_width
from daews.ingest.records import from_records, parse_json, parse_json_lines

__all__ = ["Parsed", "UnsupportedFormatError", "from_records", "parse_body", "read_binary"]

_ARROW_FILE, _ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_UNSPECIFIC = {"", "text/plain", "application/octet-stream", "application/x-www-form-urlencoded"}


class UnsupportedFormatError(InputError):
    """The content type is none that daews reads."""


def parse_body(body: bytes, content_type: str) -> Parsed:
    """Raises InputError if the body as a whole is unreadable; bad rows are only counted."""
    media = content_type.partition(";")[0].strip().lower()
    body = body.removeprefix(codecs.BOM_UTF8)
    if media in _UNSPECIFIC:  # such as curl's default
        media = _recognise(body)
    parse: Callable[[bytes], Parsed]
    if re.search(r"ndjson|jsonl|json-lines", media):
        parse = parse_json if re.match(rb"\s*\[\s*\{", body) else parse_json_lines
    elif media.endswith("json"):
        parse = parse_json
    elif media.endswith(("csv", "tab-separated-values")):
        parse = parse_csv
    elif "arrow" in media:
        parse = _parse_arrow
    else:
        raise UnsupportedFormatError(
            f"cannot read {media[:80]!r}; send application/json, application/x-ndjson, text/csv "
            "or application/vnd.apache.arrow.stream"
        )
    return parse(body) if body and not body.isspace() else Parsed(pl.DataFrame())


def read_binary(kind: str, read: Callable[[], pl.DataFrame]) -> Parsed:
    try:
        table = read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"not valid {kind}, or cut short: {cause}") from None
    check_width(table.width)
    return Parsed(table)


def _recognise(body: bytes) -> str:
    if body.startswith((_ARROW_FILE, _ARROW_STREAM)):
        return "arrow"
    if body.startswith(b"PAR1") and body.endswith(b"PAR1"):
        return "parquet"
    return "json" if re.match(rb"\s*(\{|\[\s*[\]\[{\d])", body) else "csv"


def _parse_arrow(body: bytes) -> Parsed:
    # Polars' own reader trusts the sizes in a damaged body, and a failed allocation ends the process.
    import pyarrow  # only those who send Arrow pay for loading it

    def read() -> pl.DataFrame:
        open_ipc = pyarrow.ipc.open_file if body.startswith(_ARROW_FILE) else pyarrow.ipc.open_stream
        try:
            table = open_ipc(body).read_all()
            table.validate(full=True)
            return pl.DataFrame(table)
        except (pyarrow.ArrowException, ValueError) as error:
            raise OSError(str(error)) from None

    return read_binary("Arrow", read)
