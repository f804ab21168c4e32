"""Reads a data file in chunks for `daews send`, so that the file need not fit in memory."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_file
from daews.ingest.formats.files import read_table
from daews.ingest.input_table import InputTable, read_binary

_CHUNK_BYTES = 16 << 20
_MOST_LINES = 100  # inside one quoted cell
_UNSPLITTABLE = (b"\xff\xfe", b"\xfe\xff", b"PK")  # UTF-16, and workbooks under a wrong name
_BY_LINE = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


def read_chunks(path: Path, size: int = _CHUNK_BYTES) -> Iterator[InputTable]:
    """Yields Parquet, CSV and JSON Lines in chunks of about `size` bytes, and other formats whole."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_parquet = path.suffix.lower() == ".parquet"
    if not (is_parquet or suffix in _BY_LINE):
        yield read_table(path)
        return
    try:
        yield from _parquet(path, size) if is_parquet else _text(path, _BY_LINE[suffix], size)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def _parquet(path: Path, size: int) -> Iterator[InputTable]:
    scan, first, rows = pl.scan_parquet(path, glob=False), 0, 1000

    def read_next() -> InputTable:
        return InputTable(scan.slice(first, rows).collect())

    while not (parsed := read_binary("Parquet", read_next)).table.is_empty():
        yield parsed
        first += rows
        rows = max(size * parsed.table.height // (int(parsed.table.estimated_size()) + 1), 1)


def _text(path: Path, kind: str, size: int) -> Iterator[InputTable]:
    blocks = _blocks(path, size, quoted=kind == "csv")
    head = next(blocks, b"")
    first = parse_file(head, kind)
    yield first
    header = b"".join(head.splitlines(keepends=True)[: first.header_lines])
    for block in blocks:
        yield replace(parse_file(header + block, kind), decimal_mark=first.decimal_mark)


def _blocks(path: Path, size: int, *, quoted: bool) -> Iterator[bytes]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.peek(2).startswith(_UNSPLITTABLE):
            size = -1
        while block := file.read(size) + file.readline():
            for _ in range(_MOST_LINES if quoted else 0):  # a block must not end inside quotes
                if block.count(b'"') % 2 == 0:
                    break
                block += file.readline()
            yield block
