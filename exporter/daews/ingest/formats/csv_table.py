"""CSV as people save it. Every cell stays text, since only the model knows that 1.10 is a firmware."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, islice

import polars as pl

from daews.errors import InputError
from daews.ingest.limits import check_padding, check_sparsity, check_width, count_bytes
from daews.ingest.parsed import MAX_EXAMPLES, Parsed, RejectionReason
from daews.ingest.values.numbers import decimal_mark

_SEPARATORS = ",;\t|"
_HEAD_ROWS = 60
_HEAD_LINES = 200  # a quoted cell may span several
_HEAD_CHARS = 1 << 20
_OVERFLOW = "\x00overflow"  # an extra column that catches cells beyond the header's


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    start: int  # the offset of the first row after the header
    fit: tuple[bool, int, int]  # how well the separator explains the first rows; higher is better


def parse_csv(data: bytes, is_request: bool = False) -> Parsed:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the data as CSV in UTF-8") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:_HEAD_CHARS]
    layouts = [_layout(head, separator) for separator in _SEPARATORS if separator == "," or separator in head]
    layout = max(layouts, key=lambda each: each.fit)
    if not layout.names:
        return Parsed(pl.DataFrame(), decimal_mark=".")
    body = text[layout.start :]
    table, rejected, examples, numbers = _good_rows(_cells(body, layout, is_request), layout)
    may_hold_commas = layout.separator != "," or '"' in body
    mark = decimal_mark(table, layout.separator) if may_hold_commas else "."
    return Parsed(table, rejected, examples, numbers, mark)


def _layout(head: str, separator: str) -> _Layout:
    """Finds the header under any title rows: the first row that is about as full as the table's."""
    lines = [f"{line}\n" for line in head.split("\n", _HEAD_LINES)[:_HEAD_LINES]]
    ends = [0, *accumulate(map(len, lines))]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[tuple[list[str], int]] = []
    try:
        for cells in islice(reader, _HEAD_ROWS):
            if any(map(str.strip, cells)):
                rows.append((cells, ends[reader.line_num]))
    except csv.Error:
        pass  # an unclosed quote; the rows before it decide
    if not rows:
        return _Layout(separator, [], 0, (False, 0, 0))
    widths = Counter(len(cells) for cells, _ in rows)
    width = max(widths, key=lambda each: (each > 1 and 2 * widths[each] >= widths[1], widths[each], each))
    check_width(width)
    filled = [len(cells) - list(map(str.strip, cells)).count("") for cells, _ in rows]
    usual = sorted(filled)[len(filled) // 2]
    at = next(index for index, count in enumerate(filled) if count >= usual - 1 and 2 * count > usual)
    names, start = rows[at]
    names = [name.strip() for name in names]
    # A separator that leaves numbers in the header has only split decimal commas.
    is_header = len(names) > 1 and not (at and any(re.search(r"^-?\d+$|[;\t|]", name) for name in names))
    if not is_header and at:
        names, start = [name.strip() for name in rows[0][0]], rows[0][1]
    return _Layout(separator, names, start, (is_header, widths[len(names)] * is_header, len(names)))


def _cells(body: str, layout: _Layout, is_request: bool) -> pl.DataFrame:
    names = [name or f"\x00{index}" for index, name in enumerate(layout.names)]
    data = (layout.separator * len(names) + "\n" + body).encode()  # a first row of full width sets the shape
    lines = count_bytes(data, b"\n")
    check_sparsity(lines, len(names), count_bytes(data, f"\n{layout.separator}".encode()))
    if is_request:
        check_padding(lines, len(names), len(data))
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"the header names the column {name[:60]!r} {uses} times; rename all but one")
    schema = dict.fromkeys([*names, _OVERFLOW], pl.String)
    if '"' in body and not _quotes_are_regular(body, layout.separator):
        rows = [_split_line(line, layout.separator, len(names)) for line in body.split("\n")]
        return pl.DataFrame(rows, schema, orient="row")
    return pl.read_csv(
        data,
        has_header=False,
        separator=layout.separator,
        schema=schema,
        truncate_ragged_lines=True,
    ).slice(1)


def _quotes_are_regular(body: str, separator: str) -> bool:
    """Whether quotes only enclose whole cells. Otherwise one stray quote could swallow many rows."""
    cell = f'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
    return bool(pl.Series([body]).str.contains(rf"\A{cell}(?:[\n{separator}]{cell})*\z")[0])


def _split_line(line: str, separator: str, width: int) -> list[str | None]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return [*[None] * width, "unclosed quote"]
    padded = [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
    return [*padded, "".join(cells[width:]) or None]


def _good_rows(
    cells: pl.DataFrame, layout: _Layout
) -> tuple[pl.DataFrame, dict[str, int], tuple[str, ...], pl.Series | None]:
    """Leaves out empty rows, repeated headers and unnamed columns, and refuses rows that overflow."""
    names = [name for name in layout.names if name]
    table, first = pl.DataFrame(list(map(cells.get_column, names))), cells[names[0]]
    is_suspect = first.has_nulls() or first.str.strip_chars().is_in(["", names[0]]).any()
    if cells[_OVERFLOW].null_count() == cells.height and not is_suspect:
        return table, {}, (), None
    blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
    header = pl.all_horizontal(cells[name].str.strip_chars().eq_missing(name) for name in names)
    malformed = cells[_OVERFLOW].str.strip_chars().fill_null("") != ""
    keep = ~(table.select(blank | header).to_series() | malformed)
    cause = f"has more cells than the header's {len(layout.names)}, or an unclosed quote"
    examples = tuple(f"row {index + 1}: {cause}" for index in malformed.arg_true()[:MAX_EXAMPLES])
    rejected = {RejectionReason.MALFORMED_CSV.value: int(malformed.sum())} if examples else {}
    return table.filter(keep), rejected, examples, keep.arg_true() + 1
