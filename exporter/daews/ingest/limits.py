"""The limits on the size of input, and their checks. docs/reference/data.md lists them for users."""

import numpy as np

from daews.errors import InputError

MAX_COLUMNS = 5000
MAX_EMPTY_CELLS = 20_000_000  # Rows that leave columns out could make a huge table of a small body.
MAX_TEXT_BYTES = 1 << 20  # This limits one value of a watched column.

# These limits apply only to requests. A file is the user's own, and may be as large as memory allows.
MAX_BODY_BYTES = 64 << 20
MAX_ROWS = 2_000_000
MAX_VALUES = 20_000_000
MAX_CSV_CELLS_PER_BYTE = 8  # Short lines are padded to the header's width.
_FEW_CELLS = 1_000_000  # A CSV may always be padded to this many cells.
MAX_NODES = 5_000_000  # A JSON object or list costs tens of times the two bytes that can spell it.


class TooLargeError(InputError):
    """The input exceeds a documented limit, and must be split."""


def check_size(size: int, limit: int = MAX_BODY_BYTES, what: str = "the body") -> None:
    if size > limit:
        raise TooLargeError(f"{what} is larger than the limit of {limit >> 20} MiB, uncompressed; split it")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLargeError(f"{count:,} {what} are more than the limit of {limit:,}; send fewer")


def check_width(columns: int) -> None:
    check_count(columns, MAX_COLUMNS, "columns")


def check_sparsity(rows: int, columns: int, cells: int) -> None:
    """Limits the empty cells of a table. `cells` is the number of cells that the input states."""
    check_width(columns)
    if rows * columns - cells > MAX_EMPTY_CELLS:
        raise TooLargeError(
            f"{rows:,} rows of {columns:,} columns leave out more than the limit of {MAX_EMPTY_CELLS:,} "
            "cells; give every row the same columns, or send fewer at a time"
        )


def check_padding(lines: int, columns: int, size: int) -> None:
    """Limits the cells that a CSV of `size` bytes has once its short lines are padded."""
    if lines * columns > max(_FEW_CELLS, MAX_CSV_CELLS_PER_BYTE * size):
        raise TooLargeError(
            f"{lines:,} lines of {columns:,} columns are more than the limit of {MAX_CSV_CELLS_PER_BYTE} "
            "cells for each byte; give every line all of its cells, or send fewer at a time"
        )


def count_bytes(body: bytes, marks: bytes) -> int:
    """Counts the bytes of the body that are among `marks`. NumPy does so faster than `bytes.count`."""
    codes = np.frombuffer(body, np.uint8)
    return sum(int(np.count_nonzero(codes == mark)) for mark in marks)


def check_marks(body: bytes, marks: bytes, limit: int, what: str) -> None:
    """Limits what a parser would build, by counting the bytes that begin or end each such thing."""
    if len(body) > limit:
        check_count(max(count_bytes(body, bytes([mark])) for mark in marks), limit, what)


def check_json(body: bytes) -> None:
    check_marks(body, b"{[", MAX_NODES, "objects or lists")
    check_marks(body, b",", MAX_VALUES, "values")
