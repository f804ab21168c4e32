"""The table that every reader returns, and the reasons for which a row is rejected."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Literal

import polars as pl

from daews.arrays import Ints
from daews.errors import InputError
from daews.ingest.limits import check_width

MAX_EXAMPLES = 5
MAX_SKIPPED = 100
# In a column of text, this stands for a list or an object. A list's numbers or an object's JSON follow it.
NESTED = "\x00nested"

UNNAMED = "column_"  # With its position, from 1, it names a column of a CSV that has no name.

DecimalMark = Literal[".", ",", "unknown"]
WantedColumns = Set[str] | None  # It names the columns to read. None means all of them.


class RejectionReason(StrEnum):
    """The reason for which a row was rejected. Each is a value of a metric's label."""

    INVALID_JSON = "invalid_json"
    NOT_AN_OBJECT = "not_an_object"
    MALFORMED_CSV = "malformed_csv"
    UNKNOWN_COLUMNS = "unknown_columns"
    MISSING_TIMESTAMP = "missing_timestamp"
    BAD_TIMESTAMP = "bad_timestamp"
    AMBIGUOUS_TIMESTAMP = "ambiguous_timestamp"
    TOO_LONG = "too_long"
    TRUNCATED = "truncated"
    WRONG_SHAPE = "wrong_shape"


@dataclass(frozen=True)
class InputTable:
    """The rows of a file or a request as they were sent, before a model's config is applied to them."""

    table: pl.DataFrame
    rejected: dict[str, int] = field(default_factory=dict)  # The lines that are no rows, counted by reason.
    examples: tuple[str, ...] = ()  # Messages about the first rejected lines.
    row_numbers: pl.Series | None = None  # Each row's position in the input, if any were left out.
    decimal_mark: DecimalMark | None = None  # Only CSV has one, since all of its cells are text.
    pseudonymised: pl.DataFrame | None = None  # Sensitive columns that are already in a batch's form.
    skipped: tuple[str, ...] = ()  # The first columns that were not wanted, for suggestions in messages.
    header_lines: int = 0  # The lines of a CSV that come before its first row.
    arrivals: Ints | None = None  # When each row was sent, if a source kept it for a while.
    assumptions: tuple[str, ...] = ()  # Sentences on what the reader assumed where the input was ambiguous.

    @property
    def is_csv(self) -> bool:
        return self.decimal_mark is not None

    def row_number(self, index: int) -> int:
        """Returns the number, from 1, by which messages name the row at `index`."""
        return index + 1 if self.row_numbers is None else int(self.row_numbers[index])


def select_names(names: Iterable[str], wanted: WantedColumns) -> tuple[list[str], tuple[str, ...]]:
    """Returns the names of the columns to read, and the first few names of the others."""
    names = list(names)
    if wanted is None:
        return names, ()
    skipped = islice((str(name) for name in names if name not in wanted), MAX_SKIPPED)
    return [name for name in names if name in wanted], tuple(skipped)


def without_columns(height: int) -> pl.DataFrame:
    """Returns rows that have no column to read. Polars needs one column to keep a table's height."""
    return pl.Series("", dtype=pl.String).clear(height).to_frame() if height else pl.DataFrame()


def read_binary(kind: str, read: Callable[[], InputTable]) -> InputTable:
    """Calls the reader of a binary format, and turns its failure into an InputError."""
    try:
        parsed = read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"not valid {kind}, or cut short: {cause}") from None
    check_width(parsed.table.width)
    return parsed


def describe_rejected(rejected: dict[str, int]) -> str:
    """Lists the counts and reasons, for use in a sentence."""
    return ", ".join(f"{count:,} {reason}" for reason, count in rejected.items())
