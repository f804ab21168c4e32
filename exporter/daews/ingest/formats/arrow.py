"""Reads Arrow IPC streams and files.

It uses pyarrow, because Polars' own reader trusts the sizes in a damaged body, and a failed allocation ends
the process.
"""

import struct
from collections.abc import Set

import polars as pl
import pyarrow as pa

from daews.ingest.formats.arrow_size import check_shared_size, check_stated_size
from daews.ingest.input_table import InputTable, WantedColumns, select_names, without_columns
from daews.ingest.limits import MAX_ROWS, check_count, check_width
from daews.ingest.nested import wanted_fields


def read_arrow(body: bytes, is_file: bool, is_request: bool, wanted: WantedColumns) -> InputTable:
    """Reads the wanted columns. Raises OSError if the body is damaged."""
    try:
        if is_request:
            check_stated_size(body, is_file)
        open_ipc = pa.ipc.open_file if is_file else pa.ipc.open_stream
        reader = open_ipc(body, options=pa.ipc.IpcReadOptions(use_threads=False))
        check_width(len(reader.schema))
        names = reader.schema.names
        _, skipped = select_names(names, wanted)
        kept = [index for index, name in enumerate(names) if wanted is None or name in wanted]
        table = reader.read_all().select(kept)
        table.validate()
        if wanted is not None:
            pruned = (
                _without_unwanted_fields(*each, wanted)
                for each in zip(table.column_names, table.columns, strict=True)
            )
            table = pa.table(list(pruned), table.column_names) if kept else table
        if is_request:
            check_count(table.num_rows, MAX_ROWS, "rows")
            check_shared_size(table)
        table.validate(full=True)
        return InputTable(pl.DataFrame(table) if kept else without_columns(table.num_rows), skipped=skipped)
    except (pa.ArrowException, ValueError, IndexError, TypeError, EOFError, struct.error) as error:
        raise OSError(str(error)) from None


def _without_unwanted_fields(name: str, column: pa.ChunkedArray, wanted: Set[str]) -> pa.ChunkedArray:
    if not pa.types.is_struct(column.type):
        return column
    fields = dict(zip(column.type.names, column.flatten(), strict=True))  # A null struct has null fields.
    kept = {
        key: _without_unwanted_fields(f"{name}.{key}", fields[key], wanted)
        for key in wanted_fields(name, fields, wanted)
    }
    return pa.table(kept).to_struct_array() if kept else column
