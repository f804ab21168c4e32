"""Data files: Parquet, CSV, JSON Lines, JSON and Arrow."""

import gzip
import io
import zlib
from pathlib import Path

import polars as pl

from daews.config.load import no_such_file
from daews.errors import InputError
from daews.ingest.formats import parse_body, read_binary
from daews.ingest.parsed import Parsed

_MEDIA = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".arrow": "arrow", ".feather": "arrow"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: Path) -> Parsed:
    """Raises InputError, with the file's name, if it is unreadable as a whole."""
    try:
        return _parse(path.read_bytes(), path)
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(no_such_file(path)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_rows(path: Path) -> Parsed:
    """As `read_table`, for a file that must have rows."""
    parsed = read_table(path)
    if parsed.table.is_empty():
        raise InputError(f"{path} has no rows; {next(iter(parsed.examples), 'name a file with data')}")
    return parsed


def _parse(data: bytes, path: Path) -> Parsed:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return _parse(gzip.decompress(data), path.with_suffix(""))
    if data.startswith(_WORKBOOKS):
        raise InputError("this is a spreadsheet or a zip archive; save the table as CSV or Parquet")
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return read_binary("Parquet", lambda: pl.read_parquet(io.BytesIO(data)))
    return parse_body(data, _MEDIA.get(suffix, ""))
