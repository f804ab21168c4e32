"""Infers the separator of a CSV, and finds its header under any title rows.

Neither Polars nor `csv.Sniffer` finds a header under title rows, which exports of spreadsheets often have.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from statistics import median_high
from typing import NamedTuple

from daews.ingest.limits import check_width
from daews.ingest.tuning import CSV_LAYOUT_ROWS

_SEPARATORS = ",;\t|"
_MAX_HEAD_LINES = 200  # A quoted cell may span several lines.
_MAX_HEAD_CHARS = 1 << 20
# A wrong separator leaves these in a header: half of a number with a decimal comma, or the right separator.
_NOT_A_NAME = re.compile(r"^-?\d+$|[;\t|]")


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    body_start: int  # The offset of the first row after the header.
    has_plausible_header: bool = False
    matching_rows: int = 0  # How many of the first rows are as wide as a plausible header.


class _Row(NamedTuple):
    cells: list[str]  # These have no surrounding spaces.
    end: int  # The offset at which the next row begins.


def infer_layout(text: str) -> CsvLayout:
    """Returns the layout of the separator that explains the first rows best."""
    head = text[:_MAX_HEAD_CHARS]
    layouts = [_layout(head, separator) for separator in _SEPARATORS if separator == "," or separator in head]
    return max(
        layouts, key=lambda layout: (layout.has_plausible_header, layout.matching_rows, len(layout.names))
    )


def _layout(head: str, separator: str) -> CsvLayout:
    rows = _first_rows(head, separator)
    if not rows:
        return CsvLayout(separator, [], 0)
    widths = Counter(len(row.cells) for row in rows)
    check_width(_usual_width(widths))
    header_index = _header_index(rows)
    names, body_start = rows[header_index]
    is_data_row = header_index > 0 and any(map(_NOT_A_NAME.search, names))
    if len(names) < 2 or is_data_row:
        return CsvLayout(separator, rows[0].cells, rows[0].end)
    return CsvLayout(separator, names, body_start, True, widths[len(names)])


def _first_rows(head: str, separator: str) -> list[_Row]:
    """Splits the first rows into cells, and leaves out the empty ones."""
    lines = [f"{line}\n" for line in head.split("\n", _MAX_HEAD_LINES)[:_MAX_HEAD_LINES]]
    line_ends = [0, *accumulate(map(len, lines))]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # After an unclosed quote, the rows before it decide.
        for cells in islice(reader, CSV_LAYOUT_ROWS):
            stripped = list(map(str.strip, cells))
            if any(stripped):
                rows.append(_Row(stripped, line_ends[reader.line_num]))
    return rows


def _usual_width(widths: Counter[int]) -> int:
    """Returns the commonest width. Rows of one cell may be titles, so they must be over twice as common."""

    def rank(width: int) -> tuple[bool, int, int]:
        return width > 1 and 2 * widths[width] >= widths[1], widths[width], width

    return max(widths, key=rank)


def _header_index(rows: list[_Row]) -> int:
    """Returns the first row that has about as many filled cells as the median row."""
    filled = [len(row.cells) - row.cells.count("") for row in rows]
    usual = median_high(filled)
    return next(index for index, count in enumerate(filled) if count >= usual - 1 and 2 * count > usual)
