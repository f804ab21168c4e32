"""Reads CSV as people save it. Every cell stays text, since only the config knows that 1.10 is a version."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING

import polars as pl

from daews.errors import InputError
from daews.ingest.formats.csv_layout import SPACES, CsvLayout, infer_layout
from daews.ingest.input_table import MAX_EXAMPLES, UNNAMED, InputTable, RejectionReason
from daews.ingest.limits import check_padding, check_sparsity, count_bytes
from daews.ingest.values.numbers import decimal_mark

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OVERFLOW = "\x00overflow"  # This extra column receives the cells beyond the header's.


def parse_csv(data: bytes, is_request: bool = False) -> InputTable:
    decoded = _decode(data)
    text = io.StringIO(str(decoded), newline=None).read()  # Every kind of line ending becomes \n.
    layout = infer_layout(text, may_use_spaces=not is_request)  # A request's limits do not count spaces.
    if not layout.names:
        return InputTable(pl.DataFrame(), decimal_mark=".")
    body = text[layout.body_start :]
    cells = _read_cells(body, layout, is_request)
    table = pl.DataFrame(list(_named_columns(cells, layout.names)))

    rejected: dict[str, int] = {}
    examples: tuple[str, ...] = ()
    row_numbers = None
    if _may_have_bad_rows(table, cells[_OVERFLOW]):
        is_malformed = cells[_OVERFLOW].str.strip_chars().fill_null("") != ""
        is_kept = ~(_is_blank_or_header(table, set(layout.names)) | is_malformed)
        table = table.filter(is_kept)
        row_numbers = is_kept.arg_true() + 1
        cause = f"has more cells than the header's {len(layout.names)}, or an unclosed quote"
        examples = tuple(f"row {index + 1}: {cause}" for index in is_malformed.arg_true()[:MAX_EXAMPLES])
        if examples:
            rejected[RejectionReason.MALFORMED_CSV.value] = int(is_malformed.sum())

    cells_may_hold_commas = layout.separator != "," or '"' in body
    mark = decimal_mark(table, layout.separator) if cells_may_hold_commas else "."
    return InputTable(
        table,
        rejected,
        examples,
        row_numbers,
        mark,
        header_lines=text.count("\n", 0, layout.body_start),
        assumptions=tuple(_assumptions(layout, decoded.encoding)),
    )


def _decode(data: bytes) -> "CharsetMatch":
    import charset_normalizer  # A sidecar that gets no CSV need not hold its tables.

    # A table has too few words to show its language. Without that test, the first encoding that fits wins.
    decoded = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if decoded is None:
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252; save the data as CSV in UTF-8")
    return decoded


def _named_columns(cells: pl.DataFrame, names: list[str]) -> Iterator[pl.Series]:
    """Names a column by its position if the header does not, and drops it if it is empty too."""
    for position, (name, column) in enumerate(zip(names, cells, strict=False), 1):
        stand_in = f"{UNNAMED}{position}"
        if name:
            yield column
        elif stand_in not in names and column.str.strip_chars().str.len_bytes().sum():
            yield column.alias(stand_in)


def _assumptions(layout: CsvLayout, encoding: str) -> Iterator[str]:
    if encoding == "cp1252":
        yield "The text is not UTF-8, so it was read as Windows-1252. If names look wrong, save it in UTF-8."
    if not layout.has_header:
        yield (
            f"The first line holds values, so the file has no header, and its columns are called {UNNAMED}1, "
            f"{UNNAMED}2 and so on. Add a header line to name them."
        )
    if layout.has_row_names:
        yield f"Each row has one cell more than the header, so the first was taken for its name, {UNNAMED}1."


def _read_cells(body: str, layout: CsvLayout, is_request: bool) -> pl.DataFrame:
    """Returns a column of text for each cell of the header, and the overflow column."""
    names = [name or f"\x00{index}" for index, name in enumerate(layout.names)]
    # Polars takes the table's width from the first row, so an empty row of full width goes first.
    data = (layout.separator * len(names) + "\n" + body).encode()
    lines = count_bytes(data, b"\n")
    check_sparsity(lines, len(names), lines + count_bytes(data, layout.separator.encode()))
    if is_request:
        check_padding(lines, len(names), len(data))
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"the header names the column {name[:60]!r} {uses} times; rename all but one")
    schema = dict.fromkeys([*names, _OVERFLOW], pl.String)
    if layout.separator == SPACES:
        rows = [_split_line(line.strip(), SPACES, len(names)) for line in body.rstrip().split("\n")]
        return pl.DataFrame(rows, schema, orient="row")
    if '"' in body and not _quotes_enclose_whole_cells(body, layout.separator):
        # Polars would let one stray quote swallow many rows, so each line is read by itself.
        rows = [_split_line(line, layout.separator, len(names)) for line in body.split("\n")]
        return pl.DataFrame(rows, schema, orient="row")
    cells = pl.read_csv(
        data, has_header=False, separator=layout.separator, schema=schema, truncate_ragged_lines=True
    )
    return cells.slice(1)


def _quotes_enclose_whole_cells(body: str, separator: str) -> bool:
    cell = f'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
    return bool(pl.Series([body]).str.contains(rf"\A{cell}(?:[\n{separator}]{cell})*\z")[0])


def _split_line(line: str, separator: str, width: int) -> list[str | None]:
    """Returns `width` cells, followed by the line's overflow."""
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return [*[None] * width, "unclosed quote"]
    padded = [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
    return [*padded, "".join(cells[width:]) or None]


def _may_have_bad_rows(table: pl.DataFrame, overflow: pl.Series) -> bool:
    """A blank row or a repeated header shows in the first column, so the others are seldom searched.

    This is a fast path, which benchmarks/speed/fast_paths.py measures.
    """
    first = table.to_series()
    if overflow.count() or first.has_nulls():
        return True
    return bool(first.str.strip_chars().is_in(["", first.name]).any())


def _is_blank_or_header(table: pl.DataFrame, header: set[str]) -> pl.Series:
    is_blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
    named = [column.str.strip_chars().eq_missing(column.name) for column in table if column.name in header]
    is_header = pl.all_horizontal(named or [False])
    return table.select(is_blank | is_header).to_series()
