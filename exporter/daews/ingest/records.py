"""Python records become a table. A value of the wrong type costs only itself."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain, compress, repeat, starmap
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.ingest.limits import check_sparsity, check_width
from daews.ingest.parsed import MAX_EXAMPLES, NESTED, Parsed, Reason

EXACT_INTEGERS = 2**53
_SEQUENCES = {list, tuple, np.ndarray}
BLANK, INVALID = object(), object()  # stand for lines that hold no record
_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({int, float}): pl.Float64,
}


def from_records(records: Sequence[Any], first: int = 1) -> Parsed:
    """One row for each dict; `first` is the number of the first, for messages."""
    is_row = list(map(isinstance, records, repeat(dict)))
    if all(is_row):
        return Parsed(_table(records))
    rejected: Counter[str] = Counter()
    examples: list[str] = []
    for index in np.flatnonzero(np.logical_not(is_row)).tolist():
        if records[index] is BLANK:
            continue
        invalid = records[index] is INVALID
        rejected[(Reason.INVALID_JSON if invalid else Reason.NOT_AN_OBJECT).value] += 1
        if len(examples) < MAX_EXAMPLES:
            cause = "not valid JSON" if invalid else "not a JSON object of column names and values"
            examples.append(f"row {index + first}: {cause}")
    table = _table(list(compress(records, is_row)))
    return Parsed(table, dict(rejected), tuple(examples), pl.Series(np.flatnonzero(is_row) + first))


def from_columns(columns: Mapping[str, list[Any]]) -> Parsed:
    """As `from_records`, for lists of one length."""
    return Parsed(pl.DataFrame([column_of(name, values) for name, values in columns.items()]))


def _table(rows: Sequence[dict[Any, Any]]) -> pl.DataFrame:
    if len(widths := set(map(len, rows))) == 1 and (width := widths.pop()) > 1:
        check_width(width)
        with suppress(KeyError):  # rows with the same keys need one pass only
            cells = list(chain.from_iterable(map(itemgetter(*rows[0]), rows)))
            return pl.DataFrame([column_of(str(name), cells[at::width]) for at, name in enumerate(rows[0])])
    names = dict.fromkeys(chain.from_iterable(rows))
    check_sparsity(len(rows), len(names), sum(map(len, rows)))
    if rows and not names:
        names[""] = None  # a table needs a column to have a height
    return pl.DataFrame([column_of(str(name), list(map(dict.get, rows, repeat(name)))) for name in names])


def column_of(name: str, values: list[Any]) -> pl.Series:
    kinds = frozenset(map(type, values)) - {type(None)}
    if kinds == {float}:
        return float_column(name, values)
    if dtype := _DTYPES.get(kinds):
        try:
            column = pl.Series(name, values, dtype)
        except (OverflowError, TypeError, UnicodeError):
            pass
        else:
            if len(kinds) < 2 or not (column.abs() >= EXACT_INTEGERS).any():
                return column
    if kinds == {list} and isinstance(next(chain.from_iterable(filter(None, values)), None), str):
        with suppress(TypeError, UnicodeError):  # texts, such as retrieved documents
            return pl.Series(name, values, pl.List(pl.String))
    if kinds and kinds <= _SEQUENCES:
        return _vectors(name, values)
    return pl.Series(name, list(map(_as_text, values)), pl.String)


def float_column(name: str, values: list[Any]) -> pl.Series:
    """As `column_of`, for floats and None. Polars takes Python's floats several times slower than this."""
    try:
        return pl.Series(name, np.frombuffer(struct.pack(f"{len(values)}d", *values)))
    except struct.error:
        return pl.Series(name, values, pl.Float64)


def _vectors(name: str, values: list[Any]) -> pl.Series:
    """A list that is not of numbers becomes an empty one, which is a flaw in any column."""
    with suppress(struct.error, TypeError):  # the usual case: all are numbers, and of one length
        if len(widths := set(map(len, values))) == 1 and (width := widths.pop()):
            packed = b"".join(starmap(struct.Struct(f"{width}d").pack, values))
            return pl.Series(name, np.frombuffer(packed).reshape(-1, width)).arr.to_list()
    vectors = pl.Series(name, [_numbers(value) for value in values], pl.List(pl.Float64))
    given = pl.Series([value is not None for value in values])
    return vectors if given.all() else pl.select(pl.when(given).then(vectors).alias(name)).to_series()


def _numbers(value: object) -> Floats:
    try:
        numbers = np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        return np.empty(0)
    return numbers if numbers.ndim == 1 else np.empty(0)


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple | np.ndarray):  # it may be an embedding, beside a bad value
        return NESTED + " ".join(map(str, _numbers(value).tolist()))
    return NESTED if isinstance(value, dict | bytes) else str(value)


def stack(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Joins chunks. A column whose type differs between them is typed again, as a whole."""
    types = Counter(name for name, _ in {pair for table in tables for pair in table.schema.items()})
    check_sparsity(sum(map(len, tables)), len(types), sum(table.height * table.width for table in tables))
    mixed = [name for name in types if types[name] > 1]
    blanked = [
        table.with_columns(**{name: pl.lit(None) for name in mixed if name in table}) for table in tables
    ]

    def whole(name: str) -> pl.Series:
        parts = (table[name].to_list() if name in table else [None] * len(table) for table in tables)
        return column_of(name, list(chain.from_iterable(parts)))

    return pl.concat(blanked, how="diagonal", rechunk=True).with_columns(map(whole, mixed))
