"""KServe's V1 and V2 payloads become named matrices, before any model has a say."""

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
from daews.ingest.limits import MAX_COLUMNS, check_json, check_sparsity
from daews.ingest.parsed import NESTED

UNNAMED = ""
_CELLS_PER_VALUE = 8  # rows with keys of their own would otherwise cost the square of their number
_BINARY_TYPES = {"BOOL": "?"} | {
    f"{name}{bits}": f"<{code}{bits // 8}"
    for name, code in (("UINT", "u"), ("INT", "i"), ("FP", "f"))
    for bits in (8, 16, 32, 64)
    if (name, bits) != ("FP", 8)
}


class ShapeError(InputError):
    """The payload is an inference, but its values cannot be told apart by row and column."""

    def __init__(self, cause: str, rows: int = 1) -> None:
        super().__init__(cause)
        self.rows = rows


class Matrix(NamedTuple):
    values: list[Any]  # row by row
    width: int = 1

    @property
    def rows(self) -> int:
        return len(self.values) // self.width

    def column(self, index: int) -> list[Any]:
        return self.values[index :: self.width]

    def vectors(self) -> list[Any]:
        """Each row as a list of numbers; anything else in it is dropped, as it may be text."""
        if self.width > 1:
            rows = [
                self.values[first : first + self.width] for first in range(0, len(self.values), self.width)
            ]
        else:  # rows of unequal lengths, or one row without a batch dimension
            rows = self.values if list in map(type, self.values) else [self.values]
        return [
            row if row is None or (isinstance(row, list) and set(map(type, row)) <= {int, float}) else []
            for row in rows
        ]


def read_matrices(
    body: bytes, keys: Sequence[str], known: Collection[str], vectors: Collection[str] = ()
) -> dict[str, Matrix]:
    """What the body has under the first of `keys`; nothing if it is not an inference.

    `known` names the columns that hold one value for each row, which for `vectors` is a list.
    """
    document, binary = _split(body)
    if not isinstance(document, dict):
        return {}
    items = next((document[key] for key in keys if key in document), None)
    if isinstance(items, dict):  # V1 by columns
        return {name: _cells(values) for name, values in items.items() if isinstance(values, list) and values}
    if not isinstance(items, list) or not items:
        return {}
    if isinstance(items[0], dict) and items[0].keys() >= {"datatype", "shape"}:
        try:
            return _tensors(items, binary)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise ShapeError(
                "a V2 tensor needs a name, a shape, a datatype, and data that fit them"
            ) from None
    if set(map(type, items)) == {list} and set(map(type, items[0])) == {dict}:
        items = list(chain.from_iterable(items))
    return _objects(items, known, vectors) if set(map(type, items)) == {dict} else {UNNAMED: _matrix(items)}


def _split(body: bytes) -> tuple[object, bytes]:
    """Binary tensors follow the JSON, and the logger does not pass on the header that says where."""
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


def _flat(values: list[Any]) -> list[Any] | None:
    """None if the lists are of unequal lengths or depths."""
    while list in (kinds := set(map(type, values))):
        if len(kinds) > 1 or len(set(map(len, values))) > 1:
            return None
        values = list(chain.from_iterable(values))
    return values


def _matrix(rows: list[Any]) -> Matrix:
    if not (values := _flat(rows)):
        raise ShapeError("the rows are empty, or differ in length", len(rows))
    return Matrix(values, len(values) // len(rows))


def _objects(
    items: list[dict[str, Any]], known: Collection[str], vectors: Collection[str]
) -> dict[str, Matrix]:
    names = dict.fromkeys(chain.from_iterable(items))
    watched, given = [name for name in names if name in known], sum(map(len, items))
    if not 0 < len(watched or names) <= MAX_COLUMNS:
        raise ShapeError(f"the rows must have 1 to {MAX_COLUMNS:,} columns", len(items))
    if not watched and len(items) * len(names) > _CELLS_PER_VALUE * given:
        raise ShapeError("the rows have few keys in common, and none that the model names", len(items))
    check_sparsity(len(items), len(watched or names), given)
    columns: dict[str, list[Any]] = {
        name: list(map(dict.get, items, repeat(name))) for name in watched or names
    }
    scalar = watched and not any(name in vectors for name in watched)
    if scalar and all(set(map(type, values)) == {list} for values in columns.values()):
        # KServe's own runtimes read such an instance as a data frame.
        if len({tuple(map(len, values)) for values in columns.values()}) > 1:
            raise ShapeError("the columns of an instance differ in length", len(items))
        return {name: Matrix(list(chain.from_iterable(values))) for name, values in columns.items()}
    return {name: _cells(values) for name, values in columns.items()}


def _cells(values: list[Any]) -> Matrix:
    """A list among scalars costs only itself."""
    flat = _flat(values)
    return Matrix(flat, len(flat) // len(values)) if flat else Matrix(values)


def _tensors(tensors: list[dict[str, Any]], binary: bytes) -> dict[str, Matrix]:
    matrices, offset = {}, 0
    for tensor in tensors:
        parameters = tensor.get("parameters") or {}
        if size := parameters.get("binary_data_size"):
            values: list[Any] | None = _unpack(binary[offset : offset + size], tensor["datatype"])
            offset += size
        elif "data" in tensor:
            values = _flat(tensor["data"] if isinstance(tensor["data"], list) else [tensor["data"]])
        else:
            continue  # a model's metadata describes tensors, and has no data
        shape = list(map(int, tensor["shape"][:16]))
        width = prod(shape[1:])
        if values == []:
            continue
        if values is None or width < 1 or len(values) % width or prod(shape) not in (len(values), -width):
            raise ShapeError(f"the data of the tensor {tensor['name'][:60]!r} do not fit its shape")
        matrices[str(tensor["name"])] = _decoded(Matrix(values, width), parameters.get("content_type"))
    return matrices


def _decoded(matrix: Matrix, content_type: object) -> Matrix:
    """Undoes the codecs of MLServer that change a value. A value that it cannot undo costs only itself."""
    if content_type == "base64":
        return Matrix(list(map(_from_base64, matrix.values)), matrix.width)
    if content_type == "pd_json" and matrix.width == 1:  # a data frame's column of lists, or of mixed types
        return _cells(list(map(_from_json_text, matrix.values)))
    return matrix


def _from_base64(value: Any) -> Any:
    try:
        return base64.b64decode(value, validate=True).decode(errors="replace")
    except (TypeError, ValueError):
        return value  # as MLServer does


def _from_json_text(value: Any) -> Any:
    try:
        return None if value is None else from_json(value)
    except (TypeError, ValueError):
        return NESTED


def _unpack(data: bytes, datatype: str) -> list[Any]:
    if datatype != "BYTES":
        values = pl.Series(np.frombuffer(data, _BINARY_TYPES[datatype]))
        is_short = values.dtype.is_float() and values.dtype != pl.Float64  # its 0.1 is the 0.1 of JSON
        return (values.cast(pl.String).cast(pl.Float64) if is_short else values).to_list()
    texts, start = [], 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        texts.append(data[start + 4 : end].decode(errors="replace"))
        start = end
    return texts


def scalars(values: list[Any]) -> list[Any]:
    """Lists and objects are marked, and not kept: they may hold anything."""
    if {list, dict}.isdisjoint(map(type, values)):
        return values
    return [NESTED if isinstance(value, list | dict) else value for value in values]
