"""Makes a table of Python's dicts and lists. A value of the wrong type affects no other value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain, compress, repeat
from operator import is_not
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from daews.arrays import Floats
from daews.ingest.input_table import (
    MAX_EXAMPLES,
    NESTED,
    InputTable,
    RejectionReason,
    WantedColumns,
    select_names,
    without_columns,
)
from daews.ingest.limits import check_sparsity

EXACT_INTEGERS = 2**53  # A float holds every integer below this exactly.
_SEQUENCES = {list, tuple, np.ndarray}
# These stand for lines of JSON Lines that hold no record.
BLANK = object()
INVALID = object()
_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}


def from_records(records: Sequence[Any], wanted: WantedColumns = None, first: int = 1) -> InputTable:
    """Makes a row of each dict, and counts other records as rejected. Messages number rows from `first`."""
    is_row = list(map(isinstance, records, repeat(dict)))
    if all(is_row):
        return _from_rows(records, wanted)
    rejected: Counter[str] = Counter()
    examples: list[str] = []
    for index in np.flatnonzero(np.logical_not(is_row)).tolist():
        if records[index] is BLANK:
            continue
        if records[index] is INVALID:
            reason, cause = RejectionReason.INVALID_JSON, "not valid JSON"
        else:
            reason, cause = RejectionReason.NOT_AN_OBJECT, "not a JSON object of column names and values"
        rejected[reason.value] += 1
        if len(examples) < MAX_EXAMPLES:
            examples.append(f"row {index + first}: {cause}")
    return replace(
        _from_rows(list(compress(records, is_row)), wanted),
        rejected=dict(rejected),
        examples=tuple(examples),
        row_numbers=pl.Series(np.flatnonzero(is_row) + first),
    )


def from_columns(columns: Mapping[str, list[Any]]) -> InputTable:
    """Makes a table of lists that have one length."""
    return InputTable(pl.DataFrame([column_of(name, values) for name, values in columns.items()]))


def _from_rows(rows: Sequence[dict[Any, Any]], wanted: WantedColumns) -> InputTable:
    names, skipped = select_names(dict.fromkeys(chain.from_iterable(rows)), wanted)
    check_sparsity(len(rows), len(names), sum(map(len, rows)))
    columns = [column_of(str(name), list(map(dict.get, rows, repeat(name)))) for name in names]
    return InputTable(pl.DataFrame(columns) if columns else without_columns(len(rows)), skipped=skipped)


def _list_column(name: str, values: list[Any], may_hold_text: bool) -> pl.Series:
    """Makes a column of lists of texts, such as retrieved documents, or else of lists of numbers.

    A list that is neither becomes an empty one, which is a flaw in any column.
    """
    lists = [value for value in values if value is not None]
    if may_hold_text and isinstance(next(chain.from_iterable(lists), None), str):
        with suppress(TypeError, UnicodeError):
            texts = pl.Series(name, list(chain.from_iterable(lists)), pl.String)
            return _split_into_lists(texts, list(map(len, lists)), values)
    vectors = list(map(_numbers, lists))
    return _split_into_lists(pl.Series(name, np.concatenate(vectors)), list(map(len, vectors)), values)


def _split_into_lists(items: pl.Series, lengths: list[int], values: list[Any]) -> pl.Series:
    """Cuts `items` into a list for each value that is not None.

    Polars' own constructor makes a Series of each value, even of None, so a small body would cost much.
    """
    list_numbers = np.repeat(np.arange(len(lengths)), lengths)
    grouped = pl.DataFrame({"list": list_numbers, "items": items}).group_by("list", maintain_order=True).all()
    # Position 0 holds null, position 1 the empty list, and later positions the lists that have items.
    lists = pl.concat([pl.Series([None, []], dtype=pl.List(items.dtype)), grouped["items"]], rechunk=True)
    is_given = np.fromiter(map(is_not, values, repeat(None)), bool, len(values))
    has_items = np.array(lengths, bool)
    positions = np.zeros(len(values), np.int64)
    positions[is_given] = np.where(has_items, 1 + np.cumsum(has_items), 1)
    return lists.gather(positions).alias(items.name)


def column_of(name: str, values: list[Any]) -> pl.Series:
    """Makes a column of the type that the values share, or else of text, which validation judges later."""
    kinds = frozenset(map(type, values)) - {type(None)}
    if dtype := _DTYPES.get(kinds):
        with suppress(OverflowError, TypeError, UnicodeError):
            column = pl.Series(name, values, dtype)
            may_have_rounded = kinds == {int, float} and (column.abs() >= EXACT_INTEGERS).any()
            if not may_have_rounded:
                return column
    if kinds and kinds <= _SEQUENCES:
        return _list_column(name, values, may_hold_text=kinds == {list})
    texts = pl.Series(name, list(map(_as_text, values)), pl.String)
    if float not in kinds:
        return texts
    # Python writes 1e-09 where Polars, which spells a column of floats, writes 1e-9.
    floats = pl.Series(name, [value if type(value) is float else None for value in values], pl.Float64)
    return floats.cast(pl.String).fill_null(texts)


def _numbers(value: object) -> Floats:
    """Returns a flat list of numbers as an array, and an empty array for anything else."""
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
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple | np.ndarray):  # It may be an embedding, in a column with a bad value.
        return NESTED + " ".join(map(str, _numbers(value).tolist()))
    if isinstance(value, dict):  # Its fields may be watched.
        try:
            return NESTED + to_json(value, serialize_unknown=True).decode()
        except ValueError:
            return NESTED
    return NESTED if isinstance(value, bytes) else str(value)


def concatenate_tables(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Joins the tables of chunks. A column whose type differs between them is typed again, as a whole."""
    typed_names = {typed_name for table in tables for typed_name in table.schema.items()}
    type_counts = Counter(name for name, _ in typed_names)
    cells = sum(table.height * table.width for table in tables)
    check_sparsity(sum(map(len, tables)), len(type_counts), cells)
    mixed = [name for name, count in type_counts.items() if count > 1]
    blanked = [
        table.with_columns(**{name: pl.lit(None) for name in mixed if name in table}) for table in tables
    ]

    def retyped(name: str) -> pl.Series:
        parts = (table[name].to_list() if name in table else [None] * len(table) for table in tables)
        return column_of(name, list(chain.from_iterable(parts)))

    return pl.concat(blanked, how="diagonal", rechunk=True).with_columns(map(retyped, mixed))
