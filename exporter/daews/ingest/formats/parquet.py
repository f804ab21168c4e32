"""Reads Parquet. Run as a child process, it converts a request's Parquet to Arrow of a bounded size."""

import io
import sys
from collections.abc import Set

import polars as pl

from daews.ingest.formats.child_process import run_as_child
from daews.ingest.input_table import InputTable, WantedColumns, read_binary, select_names, without_columns
from daews.ingest.limits import MAX_ROWS, MAX_VALUES, check_count, check_size
from daews.ingest.nested import wanted_fields

MAX_UNPACKED_BYTES = 256 << 20


def parse_parquet(data: bytes) -> InputTable:
    return read_binary("Parquet", lambda: InputTable(pl.read_parquet(io.BytesIO(data))))


def _read_wanted(data: bytes, wanted: WantedColumns) -> InputTable:
    scan = pl.scan_parquet(io.BytesIO(data))
    height = scan.select(pl.len()).collect().item()
    check_count(height, MAX_ROWS, "rows")
    schema = scan.collect_schema()
    names, skipped = select_names(schema, wanted)
    columns = [
        _without_unwanted_fields(
            pl.nth(schema.names().index(name)), name, schema[name], wanted or set()
        ).alias(name)
        for name in names
    ]
    table = scan.select(columns).collect() if names else without_columns(height)
    return InputTable(table, skipped=skipped)


def _without_unwanted_fields(column: pl.Expr, name: str, dtype: pl.DataType, wanted: Set[str]) -> pl.Expr:
    if not isinstance(dtype, pl.Struct):
        return column
    types = pl.Schema(dtype.to_schema())
    kept = [
        _without_unwanted_fields(
            column.struct[types.names().index(key)], f"{name}.{key}", types[key], wanted
        ).alias(key)
        for key in wanted_fields(name, types, wanted)
    ]
    return pl.struct(kept) if kept else column


def _as_arrow(data: bytes) -> bytes:
    """Converts the columns that the program's arguments name, or all columns if there are no arguments."""
    parsed = read_binary("Parquet", lambda: _read_wanted(data, frozenset(sys.argv[1:]) or None))
    table = parsed.table
    check_count(table.height * table.width, MAX_VALUES, "values")
    # Arrow's oldest layout repeats each string for every row that has it, so its size is the true one.
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    # Columns of nulls take no bytes, and carry the skipped names to the parent.
    table = table.with_columns(pl.lit(None).alias(name) for name in parsed.skipped)
    plain = table.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    check_size(len(plain), MAX_UNPACKED_BYTES)
    return plain


if __name__ == "__main__":
    run_as_child(_as_arrow)
