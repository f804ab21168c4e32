"""Infers the separator of a CSV, and finds its header under any title rows.

Neither Polars nor `csv.Sniffer` finds a header under title rows, which exports of spreadsheets often have.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from statistics import median_high
from typing import NamedTuple

from daews.ingest.formats.csv_header import has_row_names, is_header, is_number, is_value
from daews.ingest.limits import check_width
from daews.ingest.tuning import CSV_LAYOUT_ROWS

_SEPARATORS = ",;\t|"
SPACES = " "  # As a separator, it stands for any run of spaces.
_MAX_HEAD_LINES = 200  # A quoted cell may span several lines.
_MAX_HEAD_CHARS = 1 << 20
# A wrong separator leaves these in a header: half of a number with a decimal comma, or the right separator.
_NOT_A_NAME = re.compile(r"^-?\d+$|[;\t|]")


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]  # A column that the header does not name has an empty name.
    body_start: int  # The offset of the first row after the header, or of the first row if there is none.
    has_plausible_header: bool = False
    matching_rows: int = 0  # How many of the first rows are as wide as a plausible header.
    has_header: bool = True
    has_row_names: bool = False


class _Row(NamedTuple):
    cells: list[str]  # These have no surrounding spaces.
    end: int  # The offset at which the next row begins.


def infer_layout(text: str, may_use_spaces: bool) -> CsvLayout:
    """Returns the layout of the separator that explains the first rows best."""
    head = text[:_MAX_HEAD_CHARS]
    layouts = [_layout(head, separator) for separator in _SEPARATORS if separator == "," or separator in head]
    best = max(
        layouts, key=lambda layout: (layout.has_plausible_header, layout.matching_rows, len(layout.names))
    )
    if may_use_spaces and not best.has_plausible_header and _is_split_by_spaces(head):
        return _layout(head, SPACES)
    return best


def _is_split_by_spaces(head: str) -> bool:
    """One column of dates or phrases has spaces too, so the rows must be equally wide and have numbers."""
    first, *below = [row.cells for row in _first_rows(head, SPACES)] or [[]]
    widths = {len(cells) for cells in below}
    has_numbers = any(any(map(is_number, cells)) for cells in below)
    return len(first) > 1 and has_numbers and widths in ({len(first)}, {len(first) + 1})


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
        header_index = 0
        layout = CsvLayout(separator, rows[0].cells, rows[0].end)
    else:
        layout = CsvLayout(separator, names, body_start, True, widths[len(names)])

    names = layout.names
    below = [row.cells for row in rows[header_index + 1 :]]
    start = rows[header_index - 1].end if header_index else 0
    if not is_header(names, below):
        return replace(layout, names=[""] * len(names), body_start=start, has_header=False)
    if has_row_names(names, below, is_quoted=head.startswith('"', start)):
        return replace(layout, names=["", *names], matching_rows=len(below), has_row_names=True)
    return layout


def _first_rows(head: str, separator: str) -> list[_Row]:
    """Splits the first rows into cells, and leaves out the empty ones."""
    lines = [f"{line}\n" for line in head.split("\n", _MAX_HEAD_LINES)[:_MAX_HEAD_LINES]]
    line_ends = [0, *accumulate(map(len, lines))]
    if separator == SPACES:
        lines = [f"{line.strip()}\n" for line in lines]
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
    """Returns the first row that has about as many filled cells as the median row, and is no comment."""
    filled = [_count_filled(row.cells) for row in rows]
    first_uncommented = next((index for index, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    # A header may itself begin with #, and then the next row has values.
    start = 0 if any(map(is_value, rows[first_uncommented].cells)) else first_uncommented
    usual = median_high(filled[start:])
    return next(
        index for index, count in enumerate(filled[start:], start) if count >= usual - 1 and 2 * count > usual
    )


def _count_filled(cells: list[str]) -> int:
    """Counts empty cells too if all of them come first, since pandas gives its index no name."""
    empty = cells.count("")
    return len(cells) - empty if any(cells[:empty]) else len(cells)
