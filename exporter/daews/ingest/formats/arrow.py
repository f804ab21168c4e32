"""Reads Arrow IPC streams and files.

It uses pyarrow, because Polars' own reader trusts the sizes in a damaged body, and a failed allocation ends
the process.
"""

import struct

import polars as pl
import pyarrow as pa

from daews.ingest.formats.arrow_size import check_shared_size, check_stated_size
from daews.ingest.input_table import InputTable, WantedColumns, select_names, without_columns
from daews.ingest.limits import MAX_ROWS, check_count, check_width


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
        if is_request:
            table.validate()
            check_count(table.num_rows, MAX_ROWS, "rows")
            check_shared_size(table)
        table.validate(full=True)
        return InputTable(pl.DataFrame(table) if kept else without_columns(table.num_rows), skipped=skipped)
    except (pa.ArrowException, ValueError, IndexError, TypeError, EOFError, struct.error) as error:
        raise OSError(str(error)) from None
