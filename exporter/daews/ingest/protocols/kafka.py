"""Reads the values of Kafka messages. Each holds one JSON object, an array of them, or JSON Lines."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
from pydantic_core import to_json

from daews.arrays import Ints
from daews.ingest.formats.json_rows import load_json, parse_json_lines
from daews.ingest.input_table import InputTable, RejectionReason
from daews.ingest.limits import MAX_ROWS, check_count, check_json, check_size, count_bytes

_REGISTRY_MARK, _REGISTRY_HEADER_BYTES = b"\0", 5  # A schema registry's serializer puts a schema's id first.
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_LINE_BREAKS_AS_SPACES = bytes.maketrans(b"\r\n", b"  ")
_BETWEEN_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")  # No single JSON value has this.
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def parse_messages(values: Sequence[bytes], wanted: Set[str]) -> tuple[InputTable, Ints]:
    """Returns the rows, and the position of each row's message. Raises InputError if they exceed a limit."""
    stripped = list(map(bytes.strip, values))
    text = b"\n".join(stripped)
    message_of_line: Ints
    if _is_one_object_each(stripped, text):
        message_of_line = np.arange(len(values))
    else:
        lines = list(map(_lines_of, stripped))
        message_of_line = np.repeat(np.arange(len(values)), list(map(len, lines)))
        text = b"\n".join(line for each in lines for line in each)
    check_size(len(text), what="a message")
    check_count(len(message_of_line), MAX_ROWS, "rows")
    check_json(text)
    parsed = _without_foreign_rows(parse_json_lines(text, wanted))
    if parsed.row_numbers is None:
        return parsed, message_of_line[: parsed.table.height]
    return parsed, message_of_line[parsed.row_numbers.to_numpy() - 1]


def _is_one_object_each(values: Sequence[bytes], joined: bytes) -> bool:
    starts = {value[:1] for value in values}
    return starts == {b"{"} and b"\r" not in joined and count_bytes(joined, b"\n") == len(values) - 1


def _lines_of(value: bytes) -> list[bytes]:
    """Puts each of a message's rows on one line. A damaged object or array stays one, and so counts once."""
    if value.startswith(_REGISTRY_MARK):
        value = value[_REGISTRY_HEADER_BYTES:].lstrip() or value
    value = value.removeprefix(_BYTE_ORDER_MARK)
    if value.startswith(b"["):
        check_json(value)
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return [bytes(row).translate(_LINE_BREAKS_AS_SPACES) for row in _ARRAY.decode(value)]
        with suppress(ValueError):  # Python's encoder writes NaN, which only the slower decoder accepts.
            return list(map(to_json, load_json(value)))
    elif _BETWEEN_LINES.search(value):
        return value.splitlines()
    return [value.translate(_LINE_BREAKS_AS_SPACES)]


def _without_foreign_rows(parsed: InputTable) -> InputTable:
    """Rejects objects that have none of the wanted columns, whichever messages they were read with."""
    table = parsed.table
    if table.is_empty() or not all(column.has_nulls() for column in table):
        return parsed
    kept = table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if kept.all():
        return parsed
    numbers = (
        pl.int_range(1, len(table) + 1, eager=True) if parsed.row_numbers is None else parsed.row_numbers
    )
    foreign = Counter({RejectionReason.UNKNOWN_COLUMNS.value: int((~kept).sum())})
    rejected = dict(foreign + Counter(parsed.rejected))
    return replace(parsed, table=table.filter(kept), rejected=rejected, row_numbers=numbers.filter(kept))
