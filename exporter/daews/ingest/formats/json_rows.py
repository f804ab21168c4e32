"""JSON and JSON Lines. Rows that are like the first few take a quick way, to the same table."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import msgspec
import polars as pl
from pydantic_core import from_json

from daews.errors import InputError
from daews.ingest.formats.python_records import (
    BLANK,
    EXACT_INTEGERS,
    INVALID,
    column_of,
    float_column,
    from_records,
    stack,
)
from daews.ingest.limits import check_sparsity, count_bytes
from daews.ingest.parsed import MAX_EXAMPLES, Parsed, WantedColumns, select_names, without_columns

_HEAD_BYTES = 2048
_MOST_ALIKE_COLUMNS = 512  # msgspec searches a row's fields for each key that is out of order
_CHUNK_BYTES = 2 << 20  # bounds the Python objects alive at once, and how long no other thread can run
_BETWEEN_ROWS = re.compile(rb"\}\s*(,)\s*\{")
_Float = Annotated[float, msgspec.Meta(gt=-EXACT_INTEGERS, lt=EXACT_INTEGERS)]
_Scalar = str | int | float | bool | None
_Flat = _Scalar | list[_Scalar] | dict[str, _Scalar]
_Shape = tuple[tuple[str, bool], ...]  # each column's name, and whether it holds floats


class _InvalidJsonError(ValueError):
    pass


def load_json(text: bytes) -> Any:
    """Raises ValueError, with the cause in words."""
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nested deeper than the limit of 200 levels")
        raise _InvalidJsonError(f"not valid JSON: {cause}") from None


def parse_json(text: bytes, wanted: WantedColumns = None) -> Parsed:
    """An array of rows, one row, or JSON Lines."""
    try:
        return _joined(list(_array_parts(text, wanted)))
    except _InvalidJsonError as error:
        # The lines of a broken array or indented object are fragments, not rows.
        if text.lstrip().startswith(b"{") and text.lstrip().partition(b"\n")[0].strip() != b"{":
            parsed = parse_json_lines(text, wanted)
            if parsed.table.height:
                return parsed
        raise InputError(str(error)) from None


def parse_json_lines(text: bytes, wanted: WantedColumns = None) -> Parsed:
    return _joined(list(_line_parts(text, wanted)))


def _joined(parts: list[tuple[int, Parsed]]) -> Parsed:
    if len(parts) <= 1:
        return parts[0][1] if parts else Parsed(pl.DataFrame())
    numbers = [
        pl.int_range(first, first + part.table.height, eager=True)
        if part.row_numbers is None
        else part.row_numbers
        for first, part in parts
    ]
    return Parsed(
        stack([part.table for _, part in parts]),
        dict(sum((Counter(part.rejected) for _, part in parts), Counter())),
        tuple(chain.from_iterable(part.examples for _, part in parts))[:MAX_EXAMPLES],
        pl.concat(numbers),
        skipped=parts[0][1].skipped,
    )


def _array_parts(text: bytes, wanted: WantedColumns) -> Iterator[tuple[int, Parsed]]:
    """Each with the number of its first row. A cut is between two rows if what precedes it is valid JSON."""
    start, first, size, rows, width = 0, 1, _CHUNK_BYTES, 0, 0
    is_array = re.match(rb"\s*\[", text)
    while start < len(text) or not start:
        cut = _BETWEEN_ROWS.search(text, start + size) if is_array else None
        end = cut.start(1) if cut else len(text)
        chunk = (b"[" if start else b"") + text[start:end] + (b"]" if cut else b"")
        try:
            part = _alike(chunk, None, wanted) or from_records(_elements(chunk), wanted, first)
        except _InvalidJsonError:
            if cut:
                size = 2 * (end - start)
                continue
            if start:
                load_json(text)  # for the error's position in the whole text
            raise
        yield first, part
        rows, width = rows + part.table.height, max(width, part.table.width)
        check_sparsity(rows, width, end)  # before more parts pile up; a value takes a byte at least
        start, first, size = end + 1, first + part.table.height + sum(part.rejected.values()), _CHUNK_BYTES


def _elements(text: bytes) -> list[Any]:
    document = load_json(text)
    return document if isinstance(document, list) else [document]


def _line_parts(text: bytes, wanted: WantedColumns) -> Iterator[tuple[int, Parsed]]:
    """Each with the number of its first line."""
    start, first, rows, width = 0, 1, 0, 0
    while start < len(text):
        end = text.find(b"\n", start + _CHUNK_BYTES) + 1 or len(text)
        chunk = text[start:end]
        lines = count_bytes(chunk, b"\n") + (not chunk.endswith(b"\n"))
        if (part := _alike(chunk, lines, wanted)) is None:
            records = list(map(_decode, chunk.splitlines()))
            part, lines = from_records(records, wanted, first), len(records)
        yield first, part
        rows, width = rows + part.table.height, max(width, part.table.width)
        check_sparsity(rows, width, end)  # before more parts pile up; a value takes a byte at least
        start, first = end, first + lines


def _decode(line: bytes) -> object:
    try:
        return from_json(line.rstrip(b", \t"))  # lines cut from an array keep their commas
    except ValueError:
        return INVALID if line.strip() else BLANK


def _alike(text: bytes, lines: int | None, wanted: WantedColumns) -> Parsed | None:
    """The table of an array, or of so many lines, if the first rows show every column and its type."""
    if len(text) < 2 * _HEAD_BYTES:
        return None
    try:
        shape = _shape(text, lines is not None)
        if not 0 < len(shape) <= _MOST_ALIKE_COLUMNS or count_bytes(text, b"{") * len(shape) > len(text):
            return None
        one, many = _decoders(shape)
        rows = many.decode(text) if lines is None else one.decode_lines(text)
    except (ValueError, msgspec.DecodeError):
        return None
    if lines not in (None, len(rows)):
        return None
    cells = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns = [
        (float_column if is_float else column_of)(name, cells[index :: len(shape)])
        for index, (name, is_float) in enumerate(shape)
        if wanted is None or name in wanted
    ]
    _, skipped = select_names(dict(shape), wanted)
    return Parsed(pl.DataFrame(columns) if columns else without_columns(len(rows)), skipped=skipped)


def _shape(text: bytes, is_lines: bool) -> _Shape:
    head = text[: text.find(b"}", _HEAD_BYTES) + 1]
    rows = from_json(b"[" + head.replace(b"\n", b",") if is_lines else head, allow_partial=True)
    if not isinstance(rows, list) or set(map(type, rows)) != {dict}:
        return ()
    floats = {name for row in rows for name, value in row.items() if type(value) is float}
    return tuple((name, name in floats) for name in dict.fromkeys(chain.from_iterable(rows)))


@lru_cache(maxsize=32)
def _decoders(shape: _Shape) -> tuple[msgspec.json.Decoder[Any], msgspec.json.Decoder[Any]]:
    """For one row, and for an array. They refuse a key or a type that the shape does not have."""
    fields: list[Any] = [
        (f"f{index}", _Float | None if is_float else _Flat, msgspec.field(default=None, name=name))
        for index, (name, is_float) in enumerate(shape)
    ]
    row: Any = msgspec.defstruct("Row", fields, gc=False, forbid_unknown_fields=True)
    return msgspec.json.Decoder(row), msgspec.json.Decoder(list[row])
