"""Reads JSON and JSON Lines, in chunks that bound the memory of a large body."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any, NamedTuple

import msgspec
import polars as pl
from pydantic_core import from_json

from daews.errors import InputError
from daews.ingest.formats.python_records import (
    BLANK,
    EXACT_INTEGERS,
    INVALID,
    column_of,
    concatenate_tables,
    from_records,
)
from daews.ingest.input_table import MAX_EXAMPLES, InputTable, WantedColumns, select_names, without_columns
from daews.ingest.limits import check_sparsity, count_bytes

_SCHEMA_SAMPLE_BYTES = 2048
_MAX_SCHEMA_COLUMNS = 512  # msgspec searches all of a row's fields for each key that is out of order.
_CHUNK_BYTES = 2 << 20  # This bounds the Python objects alive at once, and how long no other thread can run.
_BETWEEN_ROWS = re.compile(rb"\}\s*(,)\s*\{")
_Float = Annotated[float, msgspec.Meta(gt=-EXACT_INTEGERS, lt=EXACT_INTEGERS)]
_Scalar = str | int | float | bool | None
_Flat = _Scalar | list[_Scalar] | dict[str, _Scalar]
_Schema = tuple[tuple[str, bool], ...]  # It has each column's name, and whether the column holds floats.


class _Chunk(NamedTuple):
    first_row: int  # The number of its first row in the whole text.
    parsed: InputTable


class _InvalidJsonError(ValueError):
    pass


def load_json(text: bytes) -> Any:
    """Decodes JSON. Raises ValueError with a message that is fit for users."""
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nested deeper than the limit of 200 levels")
        raise _InvalidJsonError(f"not valid JSON: {cause}") from None


def parse_json(text: bytes, wanted: WantedColumns = None) -> InputTable:
    """Reads an array of rows, one row, or JSON Lines that were sent as JSON."""
    try:
        return _concatenate(list(_array_chunks(text, wanted)))
    except _InvalidJsonError as error:
        # The lines of a broken array or of an indented object are fragments, not rows.
        first_line = text.lstrip().partition(b"\n")[0].strip()
        if first_line.startswith(b"{") and first_line != b"{":
            parsed = parse_json_lines(text, wanted)
            if parsed.table.height:
                return parsed
        raise InputError(str(error)) from None


def parse_json_lines(text: bytes, wanted: WantedColumns = None) -> InputTable:
    return _concatenate(list(_line_chunks(text, wanted)))


def _concatenate(chunks: list[_Chunk]) -> InputTable:
    if len(chunks) <= 1:
        return chunks[0].parsed if chunks else InputTable(pl.DataFrame())
    rejected: Counter[str] = Counter()
    examples: list[str] = []
    row_numbers = []
    for first_row, parsed in chunks:
        rejected.update(parsed.rejected)
        examples += parsed.examples
        if parsed.row_numbers is None:
            row_numbers.append(pl.int_range(first_row, first_row + parsed.table.height, eager=True))
        else:
            row_numbers.append(parsed.row_numbers)
    return InputTable(
        concatenate_tables([chunk.parsed.table for chunk in chunks]),
        dict(rejected),
        tuple(examples[:MAX_EXAMPLES]),
        pl.concat(row_numbers),
        skipped=chunks[0].parsed.skipped,
    )


def _array_chunks(text: bytes, wanted: WantedColumns) -> Iterator[_Chunk]:
    """Reads an array in chunks. A cut at `},{` is between two rows only if what precedes it is valid JSON."""
    is_array = re.match(rb"\s*\[", text)
    chunk_bytes = _CHUNK_BYTES
    first_row = 1
    start = rows = width = 0
    while start < len(text) or start == 0:
        cut = _BETWEEN_ROWS.search(text, start + chunk_bytes) if is_array else None
        end = cut.start(1) if cut else len(text)
        chunk = (b"[" if start else b"") + text[start:end] + (b"]" if cut else b"")
        try:
            parsed = _read_uniform_rows(chunk, None, wanted)
            if parsed is None:
                parsed = from_records(_array_elements(chunk), wanted, first_row)
        except _InvalidJsonError:
            if cut:  # The cut may be inside a row, so a longer chunk is tried.
                chunk_bytes = 2 * (end - start)
                continue
            if start:
                load_json(text)  # This raises the error again, with its position in the whole text.
            raise
        yield _Chunk(first_row, parsed)
        rows += parsed.table.height
        width = max(width, parsed.table.width)
        check_sparsity(rows, width, end)  # Each value takes at least one of the `end` bytes so far.
        first_row += parsed.table.height + sum(parsed.rejected.values())
        start = end + 1
        chunk_bytes = _CHUNK_BYTES


def _array_elements(text: bytes) -> list[Any]:
    document = load_json(text)
    return document if isinstance(document, list) else [document]


def _line_chunks(text: bytes, wanted: WantedColumns) -> Iterator[_Chunk]:
    first_row = 1
    start = rows = width = 0
    while start < len(text):
        line_end = text.find(b"\n", start + _CHUNK_BYTES)
        end = len(text) if line_end < 0 else line_end + 1
        chunk = text[start:end]
        lines = count_bytes(chunk, b"\n")
        if not chunk.endswith(b"\n"):
            lines += 1
        parsed = _read_uniform_rows(chunk, lines, wanted)
        if parsed is None:
            records = list(map(_decode_line, chunk.splitlines()))
            parsed = from_records(records, wanted, first_row)
            lines = len(records)
        yield _Chunk(first_row, parsed)
        rows += parsed.table.height
        width = max(width, parsed.table.width)
        check_sparsity(rows, width, end)  # Each value takes at least one of the `end` bytes so far.
        first_row += lines
        start = end


def _decode_line(line: bytes) -> object:
    try:
        return from_json(line.rstrip(b", \t"))  # Lines that were cut from an array keep their commas.
    except ValueError:
        return INVALID if line.strip() else BLANK


def _read_uniform_rows(text: bytes, lines: int | None, wanted: WantedColumns) -> InputTable | None:
    """Decodes all rows with the schema of the first few, and returns None unless all of them fit it.

    `lines` is the number of lines of JSON Lines, and None for an array. This is a fast path, which
    benchmarks/speed/fast_paths.py measures. `from_records` gives the same table.
    """
    if len(text) < 2 * _SCHEMA_SAMPLE_BYTES:
        return None
    try:
        schema = _infer_schema(text, is_lines=lines is not None)
        if not 0 < len(schema) <= _MAX_SCHEMA_COLUMNS:
            return None
        if count_bytes(text, b"{") * len(schema) > len(text):  # Sparse rows would be padded to full width.
            return None
        row_decoder, array_decoder = _decoders(schema)
        rows = array_decoder.decode(text) if lines is None else row_decoder.decode_lines(text)
    except (ValueError, msgspec.DecodeError):
        return None
    if lines is not None and lines != len(rows):  # Blank lines would shift the rows' numbers.
        return None
    cells = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns = []
    for index, (name, is_float) in enumerate(schema):
        if wanted is None or name in wanted:
            values = cells[index :: len(schema)]
            columns.append(pl.Series(name, values, pl.Float64) if is_float else column_of(name, values))
    _, skipped = select_names(dict(schema), wanted)
    return InputTable(pl.DataFrame(columns) if columns else without_columns(len(rows)), skipped=skipped)


def _infer_schema(text: bytes, is_lines: bool) -> _Schema:
    head = text[: text.find(b"}", _SCHEMA_SAMPLE_BYTES) + 1]
    if is_lines:
        head = b"[" + head.replace(b"\n", b",")
    rows = from_json(head, allow_partial=True)
    if not isinstance(rows, list) or set(map(type, rows)) != {dict}:
        return ()
    floats = {name for row in rows for name, value in row.items() if type(value) is float}
    return tuple((name, name in floats) for name in dict.fromkeys(chain.from_iterable(rows)))


@lru_cache(maxsize=32)
def _decoders(schema: _Schema) -> tuple[msgspec.json.Decoder[Any], msgspec.json.Decoder[Any]]:
    """Returns a decoder for one row and one for an array. Both refuse keys and types outside the schema."""
    fields: list[Any] = [
        (f"f{index}", _Float | None if is_float else _Flat, msgspec.field(default=None, name=name))
        for index, (name, is_float) in enumerate(schema)
    ]
    row: Any = msgspec.defstruct("Row", fields, gc=False, forbid_unknown_fields=True)
    return msgspec.json.Decoder(row), msgspec.json.Decoder(list[row])
