"""Finds the field `b` of the column `a` under the dotted name `a.b`.

A column holds objects as structs, as maps, or as the text of their JSON. Readers keep only the columns and
fields that lead to a watched name, and only the watched fields become columns.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import polars as pl
from pydantic_core import from_json

from daews.ingest import tuning
from daews.ingest.formats.python_records import column_of, concatenate_tables
from daews.ingest.input_table import NESTED, without_columns
from daews.ingest.limits import check_sparsity

_TYPES_OF_OBJECTS = (pl.String, getattr(pl, "Map", pl.String))  # Polars has had maps since version 2.
_OBJECTS_AT_ONCE = 10_000  # This bounds the Python objects that are alive at once.
_OBJECT_STARTS = ("{", NESTED + "{")
_NO_FIELDS: dict[str, Any] = {}


@lru_cache(maxsize=256)
def parents_of(names: frozenset[str]) -> frozenset[str]:
    """Returns `a` and `a.b` for `a.b.c`. A key may have dots of its own, so any of them can be a column."""
    return frozenset(name[:end] for name in names for end, letter in enumerate(name) if letter == "." and end)


def find_named(table: pl.DataFrame, names: frozenset[str]) -> dict[str, pl.Series]:
    """Returns the named columns and fields. A column's own value stands before a field's."""
    columns, parents = table.get_columns(), parents_of(names)
    found = {column.name: column for column in columns if column.name in names}
    for column in columns:
        if column.name in parents:
            for name, field in _fields_of_column(column, names).items():
                # Rows may differ in form, as when the single rows of several senders share a table.
                own = found.get(name)
                found[name] = (
                    field if own is None else column_of(name, _first_given(own.to_list(), field.to_list()))
                )
    return found


def _fields_of_column(column: pl.Series, names: frozenset[str]) -> dict[str, pl.Series]:
    if column.dtype == pl.Struct:
        return find_named(column.struct.unnest().rename(lambda key: f"{column.name}.{key}"), names)
    if column.dtype not in _TYPES_OF_OBJECTS:
        return {}
    tables, width, size = [], 0, int(column.estimated_size())
    for first in range(0, len(column), _OBJECTS_AT_ONCE):
        values = column.slice(first, _OBJECTS_AT_ONCE).to_list()
        found = fields_of_values(column.name, values, names)
        width = max(width, len(found))
        check_sparsity(len(column), width, size)  # Each value takes at least one byte.
        tables.append(without_columns(len(values)).hstack([column_of(*field) for field in found.items()]))
    return concatenate_tables(tables).drop("").to_dict() if tables else {}


def fields_of_values(parent: str, values: list[Any], names: frozenset[str]) -> dict[str, list[Any]]:
    """Returns the named fields that these values of `parent` have, with None where a value lacks one."""
    objects = list(map(_as_object, values))
    fields = {f"{parent}.{key}": key for key in dict.fromkeys(chain.from_iterable(objects))}
    parents = parents_of(names)
    wanted = [name for name in fields if name in names or name in parents]
    check_sparsity(len(objects), len(wanted), sum(map(len, objects)))
    columns = {name: list(map(dict.get, objects, repeat(fields[name]))) for name in wanted}
    return {name: column for name, column in with_fields(columns, names).items() if name in names}


def with_fields(columns: Mapping[str, list[Any]], names: frozenset[str]) -> dict[str, list[Any]]:
    """Adds the named fields of the columns' objects. A column's own value stands before a field's."""
    found = dict(columns)
    for parent in sorted(parents_of(names) & columns.keys()):
        for name, values in fields_of_values(parent, columns[parent], names).items():
            found[name] = _first_given(found[name], values) if name in found else values
    return found


def _first_given(values: list[Any], others: list[Any]) -> list[Any]:
    return [other if value is None else value for value, other in zip(values, others, strict=False)]


def _as_object(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and value.startswith(_OBJECT_STARTS):
        try:
            decoded: dict[str, Any] = from_json(value.removeprefix(NESTED))
        except ValueError:
            return _NO_FIELDS
        return decoded
    return _NO_FIELDS


def wanted_fields(parent: str, keys: Iterable[str], wanted: Set[str]) -> list[str]:
    """Returns the keys of the struct `parent` that a reader keeps. `wanted` includes the parents."""
    return [key for key in keys if f"{parent}.{key}" in wanted]


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Replaces each column of objects by its usual fields, for when no config names the columns yet."""
    columns: dict[str, pl.Series] = {}
    for column in table.get_columns():
        if names := frozenset(f"{column.name}.{key}" for key in _usual_keys(column)):
            found = _fields_of_column(column, names)
            fields = pl.DataFrame([found[name] for name in sorted(found)])
            columns |= {field.name: field for field in flattened(fields) if field.name not in table.columns}
        else:
            columns[column.name] = column
    return pl.DataFrame(columns)


def _usual_keys(column: pl.Series) -> list[str]:
    """Leaves out rare keys, since an object may be keyed by data, such as ids."""
    if isinstance(column.dtype, pl.Struct):
        return [field.name for field in column.dtype.fields]
    if column.dtype not in _TYPES_OF_OBJECTS:
        return []
    if column.dtype == pl.String and not column.str.contains("{", literal=True).any():
        return []
    given = column.drop_nulls()
    objects = list(map(_as_object, given.gather_every(len(given) // _OBJECTS_AT_ONCE + 1).to_list()))
    counts = Counter(chain.from_iterable(objects))
    return [key for key, count in counts.items() if count >= tuning.USUAL_FIELD_SHARE * len(objects)]
