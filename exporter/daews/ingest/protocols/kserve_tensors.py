"""Reads the payloads of KServe's V1 and V2 protocols as named matrices."""

import base64
import json
from collections.abc import Collection, Sequence
from itertools import chain, repeat
from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic_core import from_json

from daews.errors import InputError
from daews.ingest.formats.json_rows import load_json
from daews.ingest.input_table import NESTED
from daews.ingest.limits import MAX_COLUMNS, check_json, check_sparsity
from daews.ingest.nested import parents_of, with_fields

UNNAMED = ""
_CELLS_PER_VALUE = 8  # Rows with keys of their own would otherwise cost the square of their number.
_BINARY_TYPES = {"BOOL": "?"} | {
    f"{name}{bits}": f"<{code}{bits // 8}"
    for name, code in (("UINT", "u"), ("INT", "i"), ("FP", "f"))
    for bits in (8, 16, 32, 64)
    if (name, bits) != ("FP", 8)
}


class ShapeError(InputError):
    """The payload is an inference, but its values cannot be arranged in rows and columns."""

    def __init__(self, cause: str, rows: int = 1) -> None:
        super().__init__(cause)
        self.rows = rows


class Matrix(NamedTuple):
    values: list[Any]  # The values are in row-major order.
    width: int = 1

    @property
    def rows(self) -> int:
        return len(self.values) // self.width

    def column(self, index: int) -> list[Any]:
        return self.values[index :: self.width]

    def vectors(self) -> list[Any]:
        """Returns each row as a list of numbers. Any other row becomes empty, as it may hold text."""
        if self.width > 1:
            starts = range(0, len(self.values), self.width)
            rows = [self.values[start : start + self.width] for start in starts]
        elif list in map(type, self.values):  # The rows differ in length.
            rows = self.values
        else:  # It is one row, without a batch dimension.
            rows = [self.values]
        return [row if row is None or _is_list_of_numbers(row) else [] for row in rows]


def _is_list_of_numbers(value: object) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {int, float}


def read_matrices(
    body: bytes, keys: Sequence[str], known: Collection[str], vectors: Collection[str] = ()
) -> dict[str, Matrix]:
    """Returns the matrices under the first of `keys` that the body has, or none if it is no inference.

    `known` names the columns that hold one value for each row. For those in `vectors`, that value is a list.
    """
    document, binary = _split_json_and_binary(body)
    if not isinstance(document, dict):
        return {}
    items = next((document[key] for key in keys if key in document), None)
    if isinstance(items, dict):  # This is V1's columnar form.
        objects = {name: [value] for name, value in items.items() if isinstance(value, dict)}
        items = {name: value for name, (value,) in with_fields(objects, frozenset(known)).items()} | items
        return {
            name: _column_matrix(values)
            for name, values in items.items()
            if isinstance(values, list) and values
        }
    if not isinstance(items, list) or not items:
        return {}
    if isinstance(items[0], dict) and items[0].keys() >= {"datatype", "shape"}:
        try:
            return _read_tensors(items, binary)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise ShapeError(
                "a V2 tensor needs a name, a shape, a datatype, and data that fit them"
            ) from None
    if set(map(type, items)) == {list} and set(map(type, items[0])) == {dict}:
        items = list(chain.from_iterable(items))
    if set(map(type, items)) == {dict}:
        return _read_objects(items, known, vectors)
    return {UNNAMED: _rows_matrix(items)}


def with_watched_fields(matrices: dict[str, Matrix], names: frozenset[str]) -> dict[str, Matrix]:
    """Replaces each matrix of objects by the named fields that they have."""
    columns = {name: matrix.values for name, matrix in matrices.items() if matrix.width == 1}
    found = with_fields(columns, names)
    fields = {
        name: _column_matrix(values) for name, values in found.items() if values is not columns.get(name)
    }
    replaced = parents_of(frozenset(fields)) - names
    return {name: matrix for name, matrix in matrices.items() if name not in replaced} | fields


def _split_json_and_binary(body: bytes) -> tuple[object, bytes]:
    """Returns the JSON document and the binary tensors that follow it.

    The logger does not pass on the header that says where the JSON ends, so decoding has to find its end.
    """
    check_json(body)
    try:
        return load_json(body), b""
    except ValueError as error:
        cause = str(error)
    try:
        if b"binary_data_size" in body:
            end = json.JSONDecoder().raw_decode(body.decode("latin-1"))[1]
            return from_json(body[:end]), body[end:]
    except (ValueError, RecursionError):
        pass
    raise InputError(cause)


def _flatten(values: list[Any]) -> list[Any] | None:
    """Flattens nested lists. Returns None if they differ in length or depth."""
    while list in (kinds := set(map(type, values))):
        if len(kinds) > 1 or len(set(map(len, values))) > 1:
            return None
        values = list(chain.from_iterable(values))
    return values


def _rows_matrix(rows: list[Any]) -> Matrix:
    if not (values := _flatten(rows)):
        raise ShapeError("the rows are empty, or differ in length", len(rows))
    return Matrix(values, len(values) // len(rows))


def _read_objects(
    items: list[dict[str, Any]], known: Collection[str], vectors: Collection[str]
) -> dict[str, Matrix]:
    names = dict.fromkeys(chain.from_iterable(items))
    parents = parents_of(frozenset(known))
    watched = [name for name in names if name in known or name in parents]
    given = sum(map(len, items))
    if not 0 < len(watched or names) <= MAX_COLUMNS:
        raise ShapeError(f"the rows must have 1 to {MAX_COLUMNS:,} columns", len(items))
    if not watched and len(items) * len(names) > _CELLS_PER_VALUE * given:
        raise ShapeError("the rows have few keys in common, and none that the model names", len(items))
    check_sparsity(len(items), len(watched or names), given)
    columns: dict[str, list[Any]] = {
        name: list(map(dict.get, items, repeat(name))) for name in watched or names
    }
    are_scalars = watched and not any(name in vectors for name in watched)
    if are_scalars and all(set(map(type, values)) == {list} for values in columns.values()):
        # KServe's own runtimes read such an instance as a data frame.
        if len({tuple(map(len, values)) for values in columns.values()}) > 1:
            raise ShapeError("the columns of an instance differ in length", len(items))
        return {name: Matrix(list(chain.from_iterable(values))) for name, values in columns.items()}
    return {name: _column_matrix(values) for name, values in columns.items()}


def _column_matrix(values: list[Any]) -> Matrix:
    """Makes a matrix of one column. A list among scalars stays as it is, and affects no other value."""
    flat = _flatten(values)
    return Matrix(flat, len(flat) // len(values)) if flat else Matrix(values)


def _read_tensors(tensors: list[dict[str, Any]], binary: bytes) -> dict[str, Matrix]:
    matrices, offset = {}, 0
    for tensor in tensors:
        parameters = tensor.get("parameters") or {}
        if size := parameters.get("binary_data_size"):
            values: list[Any] | None = _read_binary_tensor(binary[offset : offset + size], tensor["datatype"])
            offset += size
        elif "data" in tensor:
            values = _flatten(tensor["data"] if isinstance(tensor["data"], list) else [tensor["data"]])
        else:
            continue  # A model's metadata describes tensors, and has no data.
        shape = list(map(int, tensor["shape"][:16]))
        width = prod(shape[1:])
        if values == []:
            continue
        # A first dimension of -1 stands for any number of rows.
        if values is None or width < 1 or len(values) % width or prod(shape) not in (len(values), -width):
            raise ShapeError(f"the data of the tensor {tensor['name'][:60]!r} do not fit its shape")
        matrices[str(tensor["name"])] = _undo_codec(Matrix(values, width), parameters.get("content_type"))
    return matrices


def _undo_codec(matrix: Matrix, content_type: object) -> Matrix:
    """Undoes the codecs of MLServer that change values. A value that is invalid affects no other."""
    if content_type == "base64":
        return Matrix(list(map(_from_base64, matrix.values)), matrix.width)
    if content_type == "pd_json" and matrix.width == 1:  # It is a column of lists, or of mixed types.
        return _column_matrix(list(map(_from_json_text, matrix.values)))
    return matrix


def _from_base64(value: Any) -> Any:
    try:
        return base64.b64decode(value, validate=True).decode(errors="replace")
    except (TypeError, ValueError):
        return value  # MLServer keeps such a value too.


def _from_json_text(value: Any) -> Any:
    try:
        return None if value is None else from_json(value)
    except (TypeError, ValueError):
        return NESTED


def _read_binary_tensor(data: bytes, datatype: str) -> list[Any]:
    if datatype != "BYTES":
        values = pl.Series(np.frombuffer(data, _BINARY_TYPES[datatype]))
        if values.dtype.is_float() and values.dtype != pl.Float64:
            values = values.cast(pl.String).cast(pl.Float64)  # Through text, its 0.1 equals JSON's 0.1.
        return values.to_list()
    texts, start = [], 0
    while start < len(data):  # Each text follows its length, which takes four bytes.
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        texts.append(data[start + 4 : end].decode(errors="replace"))
        start = end
    return texts


def scalars(values: list[Any]) -> list[Any]:
    """Replaces lists and objects with NESTED, because they may hold anything and must not be stored."""
    if {list, dict}.isdisjoint(map(type, values)):
        return values
    return [NESTED if isinstance(value, list | dict) else value for value in values]
