"""JSON and Python records become a table. A value of the wrong type costs only itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain, compress, repeat
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from daews.arrays import Floats
from daews.errors import InputError
from daews.ingest.parsed import MAX_EXAMPLES, NESTED, Parsed, Reason, check_sparsity

_EXACT_INTEGERS = 2**53
_CHUNK_LINES = 20_000  # bounds the Python objects alive at once
_SEQUENCES = {list, tuple, np.ndarray}
_BLANK, _INVALID = object(), object()
_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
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
        if records[index] is _BLANK:
            continue
        invalid = records[index] is _INVALID
        rejected[(Reason.INVALID_JSON if invalid else Reason.NOT_AN_OBJECT).value] += 1
        if len(examples) < MAX_EXAMPLES:
            cause = "not valid JSON" if invalid else "not a JSON object of column names and values"
            examples.append(f"row {index + first}: {cause}")
    table = _table(list(compress(records, is_row)))
    return Parsed(table, dict(rejected), tuple(examples), pl.Series(np.flatnonzero(is_row) + first))


def from_columns(columns: Mapping[str, list[Any]]) -> Parsed:
    """As `from_records`, for lists of one length."""
    return Parsed(pl.DataFrame([_column(name, values) for name, values in columns.items()]))


def parse_json(text: bytes) -> Parsed:
    """An array of rows, one row, or JSON Lines."""
    try:
        document = from_json(text)
    except ValueError as error:
        # The lines of a broken array or indented object are fragments, not rows.
        if text.lstrip().startswith(b"{") and text.lstrip().partition(b"\n")[0].strip() != b"{":
            parsed = parse_json_lines(text)
            if parsed.table.height:
                return parsed
        raise InputError(f"not valid JSON: {error}") from None
    return from_records(document if isinstance(document, list) else [document])


def parse_json_lines(text: bytes) -> Parsed:
    lines = text.splitlines()
    starts = range(0, len(lines), _CHUNK_LINES)
    parts = [from_records(list(map(_decode, lines[at : at + _CHUNK_LINES])), at + 1) for at in starts]
    if len(parts) <= 1:
        return parts[0] if parts else Parsed(pl.DataFrame())
    numbers = [
        pl.int_range(at + 1, at + 1 + part.table.height, eager=True)
        if part.row_numbers is None
        else part.row_numbers
        for at, part in zip(starts, parts, strict=True)
    ]
    return Parsed(
        _stack([part.table for part in parts]),
        dict(sum((Counter(part.rejected) for part in parts), Counter())),
        tuple(chain.from_iterable(part.examples for part in parts))[:MAX_EXAMPLES],
        pl.concat(numbers),
    )


def _decode(line: bytes) -> object:
    try:
        return from_json(line.rstrip(b", \t"))  # lines cut from an array keep their commas
    except ValueError:
        return _INVALID if line.strip() else _BLANK


def _table(rows: Sequence[dict[Any, Any]]) -> pl.DataFrame:
    names = dict.fromkeys(chain.from_iterable(rows))
    check_sparsity(len(rows), len(names), sum(map(len, rows)))
    if rows and not names:
        names[""] = None  # a table needs a column to have a height
    return pl.DataFrame([_column(str(name), list(map(dict.get, rows, repeat(name)))) for name in names])


def _column(name: str, values: list[Any]) -> pl.Series:
    kinds = frozenset(map(type, values)) - {type(None)}
    if dtype := _DTYPES.get(kinds):
        try:
            column = pl.Series(name, values, dtype)
        except (OverflowError, TypeError, UnicodeError):
            pass
        else:
            if len(kinds) < 2 or not (column.abs() >= _EXACT_INTEGERS).any():
                return column
    if kinds == {list} and isinstance(next(chain.from_iterable(filter(None, values)), None), str):
        with suppress(TypeError, UnicodeError):  # texts, such as retrieved documents
            return pl.Series(name, values, pl.List(pl.String))
    if kinds and kinds <= _SEQUENCES:
        return _vectors(name, values)
    return pl.Series(name, list(map(_as_text, values)), pl.String)


def _vectors(name: str, values: list[Any]) -> pl.Series:
    """A list that is not of numbers becomes an empty one, which is a flaw in any column."""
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


def _stack(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Joins chunks. A column whose type differs between them becomes text, which loses nothing."""
    types = Counter(name for name, _ in {pair for table in tables for pair in table.schema.items()})
    check_sparsity(sum(map(len, tables)), len(types), sum(table.height * table.width for table in tables))
    as_text = [table.cast({name: pl.String for name in table.columns if types[name] > 1}) for table in tables]
    return pl.concat(as_text, how="diagonal", rechunk=True)
