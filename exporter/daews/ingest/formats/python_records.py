"""Python records become a table. A value of the wrong type costs only itself."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain, compress, repeat, starmap
from operator import is_not, itemgetter
from typing import Any

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.ingest.limits import check_sparsity, check_width
from daews.ingest.parsed import (
    MAX_EXAMPLES,
    NESTED,
    Parsed,
    RejectionReason,
    WantedColumns,
    select_names,
    without_columns,
)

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


def from_records(records: Sequence[Any], wanted: WantedColumns = None, first: int = 1) -> Parsed:
    """One row for each dict; `first` is the number of the first, for messages."""
    is_row = list(map(isinstance, records, repeat(dict)))
    if all(is_row):
        return _from_rows(records, wanted)
    rejected: Counter[str] = Counter()
    examples: list[str] = []
    for index in np.flatnonzero(np.logical_not(is_row)).tolist():
        if records[index] is BLANK:
            continue
        invalid = records[index] is INVALID
        rejected[(RejectionReason.INVALID_JSON if invalid else RejectionReason.NOT_AN_OBJECT).value] += 1
        if len(examples) < MAX_EXAMPLES:
            cause = "not valid JSON" if invalid else "not a JSON object of column names and values"
            examples.append(f"row {index + first}: {cause}")
    return replace(
        _from_rows(list(compress(records, is_row)), wanted),
        rejected=dict(rejected),
        examples=tuple(examples),
        row_numbers=pl.Series(np.flatnonzero(is_row) + first),
    )


def from_columns(columns: Mapping[str, list[Any]]) -> Parsed:
    """As `from_records`, for lists of one length."""
    return Parsed(pl.DataFrame([column_of(name, values) for name, values in columns.items()]))


def _from_rows(rows: Sequence[dict[Any, Any]], wanted: WantedColumns) -> Parsed:
    if len(widths := set(map(len, rows))) == 1:
        names, skipped = select_names(rows[0], wanted)
        # If rows have the same keys, or the first has all that are wanted, one pass is enough.
        if (width := len(names)) > 1 and width in (widths.pop(), len(wanted or ())):
            check_width(width)
            with suppress(KeyError):
                cells = list(chain.from_iterable(map(itemgetter(*names), rows)))
                columns = [column_of(str(name), cells[at::width]) for at, name in enumerate(names)]
                return Parsed(pl.DataFrame(columns), skipped=skipped)
    names, skipped = select_names(dict.fromkeys(chain.from_iterable(rows)), wanted)
    check_sparsity(len(rows), len(names), sum(map(len, rows)))
    columns = [column_of(str(name), list(map(dict.get, rows, repeat(name)))) for name in names]
    return Parsed(pl.DataFrame(columns) if columns else without_columns(len(rows)), skipped=skipped)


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
            given = [value for value in values if value is not None]
            texts = pl.Series(name, list(chain.from_iterable(given)), pl.String)
            return _as_lists(texts, list(map(len, given)), values)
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
    given = [_numbers(value) for value in values if value is not None]
    return _as_lists(pl.Series(name, np.concatenate(given)), list(map(len, given)), values)


def _as_lists(items: pl.Series, lengths: list[int], values: list[Any]) -> pl.Series:
    """Cuts `items` into a list for each value but None. Polars would make a Series of each, even of None."""
    is_given = np.fromiter(map(is_not, values, repeat(None)), bool, len(values))
    owners = np.repeat(np.arange(len(lengths)), lengths)
    grouped = pl.DataFrame({"owner": owners, "items": items}).group_by("owner", maintain_order=True).all()
    lists = pl.concat([pl.Series([None, []], dtype=pl.List(items.dtype)), grouped["items"]], rechunk=True)
    is_filled = np.array(lengths, bool)
    positions = np.zeros(len(values), np.int64)  # of the null; the empty list is next, and then the others
    positions[is_given] = 1 + is_filled * np.cumsum(is_filled)
    return lists.gather(positions).alias(items.name)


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
