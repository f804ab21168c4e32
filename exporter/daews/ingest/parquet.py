"""Parquet. As a program, it turns that of a request into plain Arrow of a bounded size."""

import io

import polars as pl

from daews.ingest.limits import MAX_ROWS, MAX_VALUES, check_count, check_size
from daews.ingest.parsed import Parsed, read_binary
from daews.ingest.unpacking import serve

MAX_UNPACKED_BYTES = 256 << 20


def parse_parquet(data: bytes) -> Parsed:
    return read_binary("Parquet", lambda: pl.read_parquet(io.BytesIO(data)))


def _as_arrow(data: bytes) -> bytes:
    rows = read_binary("Parquet", lambda: pl.scan_parquet(io.BytesIO(data)).select(pl.len()).collect())
    check_count(rows.table.item(), MAX_ROWS, "rows")
    table = parse_parquet(data).table
    check_count(table.height * table.width, MAX_VALUES, "values")
    # The oldest layout spells out each string, however many rows share it.
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    plain = table.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    check_size(len(plain), MAX_UNPACKED_BYTES)
    return plain


if __name__ == "__main__":
    serve(_as_arrow)
