"""Reads a data file in chunks, so that it need not fit in memory."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_file
from daews.ingest.formats.files import read_table
from daews.ingest.input_table import InputTable, read_binary

CHUNK_BYTES = 16 << 20
LINE_FORMATS = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_MOST_LINES = 1000  # inside one quoted cell
_MEASURED_ROWS = 1000  # of a Parquet file, which show the size of a row
_UNSPLITTABLE = (b"\xff\xfe", b"\xfe\xff", b"PK", b"\xd0\xcf", b"PAR1")  # UTF-16, and misnamed binary files


def file_chunks(path: Path, size: int = CHUNK_BYTES) -> Iterator[InputTable]:
    """Yields Parquet, CSV and JSON Lines in chunks of about `size` bytes, and other formats whole."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    if not (is_parquet or suffix in LINE_FORMATS):
        yield read_table(path)
        return
    try:
        if is_parquet:
            yield from parquet_chunks(pl.scan_parquet(path, glob=False), size)
            return
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield from text_chunks(iter(partial(file.read, size), b""), LINE_FORMATS[suffix], size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parquet_chunks(scan: pl.LazyFrame, size: int = CHUNK_BYTES) -> Iterator[InputTable]:
    def read(first: int, rows: int) -> InputTable:
        return read_binary("Parquet", lambda: InputTable(scan.slice(first, rows).collect()))

    measured = read(0, _MEASURED_ROWS)
    if measured.table.height < _MEASURED_ROWS:
        yield measured
        return
    first, rows = 0, max(size * _MEASURED_ROWS // (int(measured.table.estimated_size()) + 1), 1)
    while not (parsed := read(first, rows)).table.is_empty():
        yield parsed
        first += rows


def text_chunks(blocks: Iterable[bytes], kind: str, size: int = CHUNK_BYTES) -> Iterator[InputTable]:
    """Parses text that comes in blocks of any size. Every chunk of a CSV is read under the file's header."""
    header, decimal_mark = None, None
    for text in _whole_rows(blocks, size, quoted=kind == "csv"):
        parsed = parse_file((header or b"") + text, kind)
        if header is None:
            header = b"".join(text.splitlines(keepends=True)[: parsed.header_lines]) if parsed.is_csv else b""
        if decimal_mark in (None, "unknown"):
            decimal_mark = parsed.decimal_mark
        yield replace(parsed, decimal_mark=decimal_mark)


def _whole_rows(blocks: Iterable[bytes], size: int, *, quoted: bool) -> Iterator[bytes]:
    text = bytearray()
    for block in blocks:
        if len(text) >= size and not text.startswith(_UNSPLITTABLE) and (end := _end_of_rows(text, quoted)):
            yield bytes(text[:end])
            del text[:end]
        text += block
    yield bytes(text)


def _end_of_rows(text: bytearray, quoted: bool) -> int:
    """Returns the end of the last line that does not end inside quotes, or 0 if no line ends."""
    last = end = text.rfind(b"\n") + 1
    quotes = text.count(b'"', 0, end) if quoted else 0
    for _ in range(_MOST_LINES):
        if quotes % 2 == 0:
            return end
        start = text.rfind(b"\n", 0, end - 1) + 1
        quotes -= text.count(b'"', start, end)
        end = start
    return last  # The odd quote is part of a value, as in 5" disk.
