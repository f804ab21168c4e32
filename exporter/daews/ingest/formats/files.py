"""Reads data files from disk: Parquet, CSV, JSON Lines, JSON, Arrow and workbooks, gzipped or not."""

import gzip
import zlib
from pathlib import Path

from daews.config.local_files import no_such_file
from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_file
from daews.ingest.input_table import InputTable

_FORMATS_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".parquet": "parquet",
}


def read_table(path: Path) -> InputTable:
    """Reads a file. Raises InputError, with the file's name, if it is unreadable as a whole."""
    try:
        return _parse(path.read_bytes(), path)
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(no_such_file(path)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_rows(path: Path) -> InputTable:
    """Reads a file as `read_table` does, and raises InputError if it has no rows."""
    parsed = read_table(path)
    if parsed.table.is_empty():
        raise InputError(f"{path} has no rows; {next(iter(parsed.examples), 'name a file with data')}")
    return parsed


def _parse(data: bytes, path: Path) -> InputTable:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return _parse(gzip.decompress(data), path.with_suffix(""))
    return parse_file(data, _FORMATS_BY_SUFFIX.get(suffix, ""))
