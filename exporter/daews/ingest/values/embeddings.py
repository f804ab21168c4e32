"""Converts an embedding column to lists of finite numbers."""

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.ingest.batch import VECTOR, Flaw
from daews.ingest.input_table import NESTED

MAX_DIMENSIONS = 4096
_LARGEST = 1e15  # Its square still fits single precision.


def read_vectors(column: pl.Series, dtype: pl.List = VECTOR) -> tuple[pl.Series, Ints]:
    """Returns the vectors and each row's flaw. It reads lists, arrays, and text such as `[0.1, 0.2]`."""
    missing = column.is_null()
    if column.dtype == pl.String:
        inside = column.str.strip_prefix(NESTED).str.strip_chars("[]() \t\r\n")
        missing |= column.str.strip_chars() == ""
        column = inside.str.extract_all(r"[^\s,;]+")
    inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else pl.Null
    if inner.is_numeric() or inner in (pl.String, pl.Boolean):
        vectors = column.cast(dtype, strict=False)
    else:
        vectors = pl.Series(dtype=dtype).clear(len(column))
    lengths = vectors.list.len()
    finite = vectors.list.eval((pl.element().abs() < _LARGEST).fill_null(False)).list.all()
    good = (finite & lengths.is_between(1, MAX_DIMENSIONS)).fill_null(False)
    flaws = np.where(missing, Flaw.MISSING, np.where(good, Flaw.NONE, Flaw.TYPE)).astype(np.uint8)
    if not good.all():
        vectors = pl.select(pl.when(good).then(vectors)).to_series()
    return vectors, flaws
