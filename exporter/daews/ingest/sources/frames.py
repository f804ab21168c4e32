"""Converts the frames of pandas and Arrow to Polars. It imports pandas only for a frame of pandas."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from daews.errors import InputError
from daews.ingest.formats.chunks import CHUNK_BYTES
from daews.ingest.formats.python_records import column_of
from daews.ingest.input_table import InputTable

_LAZY_ROWS_AT_ONCE = 50_000


def as_polars(data: Any, name: str) -> pl.DataFrame | pl.LazyFrame | None:
    """Returns the data as a Polars frame, or None if it is no frame. Messages call it `name`."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data), name)
    return pl.DataFrame(data) if hasattr(data, "__arrow_c_stream__") else None


def frame_chunks(
    frame: pl.DataFrame | pl.LazyFrame | InputTable | Callable[[], pl.DataFrame],
) -> Iterator[InputTable]:
    if callable(frame):
        frame = frame()
    if isinstance(frame, InputTable):
        return iter([frame])
    if isinstance(frame, pl.LazyFrame):
        return map(InputTable, frame.collect_batches(chunk_size=_LAZY_ROWS_AT_ONCE))
    rows = CHUNK_BYTES * frame.height // (int(frame.estimated_size()) + 1)
    return map(InputTable, frame.iter_slices(max(rows, 1)))


def check_unique_names(names: Iterable[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has two columns named {repeated[0]!r}; rename one")


def column_of_objects(name: str, values: list[Any]) -> pl.Series:
    """Makes a column of Python's values, which may also be the times and decimals that JSON lacks."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {Decimal}:
        return column_of(name, [None if value is None else _as_number(value) for value in values])
    if kinds in ({date}, {timedelta}) or (kinds == {datetime} and _all_naive_or_all_aware(values)):
        return pl.Series(name, values)
    return column_of(name, values)


def _as_number(value: Decimal) -> int | float:
    """A whole number may be an id, all of whose digits count."""
    return int(value) if value.as_tuple().exponent == 0 else float(value)


def _all_naive_or_all_aware(times: list[datetime | None]) -> bool:
    return len({time.tzinfo is None for time in times if time}) == 1


def _from_pandas(frame: Any, name: str) -> pl.DataFrame:
    """An index becomes a column if it has a name or holds times. Any other index only numbers the rows."""
    columns = [(_column_name(label), column) for label, column in frame.items()]
    taken = {label for label, _ in columns}
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        holds_times = values.dtype.kind == "M" or str(values.dtype).startswith("period")
        label = "timestamp" if label is None and holds_times else label
        if label is not None and str(label) not in taken:
            columns.insert(0, (str(label), values.to_series()))
    check_unique_names((label for label, _ in columns), name)
    return pl.DataFrame([_from_pandas_column(label, column) for label, column in columns])


def _column_name(label: object) -> str:
    """The levels of a column's label are joined as the names of a nested field are."""
    return ".".join(str(level) for level in label if level != "") if isinstance(label, tuple) else str(label)


def _from_pandas_column(name: str, column: Any) -> pl.Series:
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.CategoricalDtype):
        # The categories stay names even if they are numbers. A code of -1 is a missing value.
        names = pl.Series([*map(str, column.cat.categories), None], dtype=pl.String)
        return names.cast(pl.Categorical).gather(column.cat.codes.to_numpy(np.int64)).alias(name)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.IntervalDtype):
        column = column.astype("string")
    elif column.dtype == np.float16:
        column = column.astype(np.float32)
    # Arrow refuses a column of mixed types, in which validation will mark the odd values.
    with suppress(pa.ArrowException, pl.exceptions.PolarsError, OverflowError, UnicodeError):
        return pl.Series(name, pa.array(column, from_pandas=True))
    return column_of_objects(name, column.astype(object).where(column.notna(), None).tolist())
