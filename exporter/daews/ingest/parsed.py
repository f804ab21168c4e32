"""A table as it came in, before any model has a say, and the reasons for refusing a row."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Literal

import polars as pl

from daews.errors import InputError
from daews.ingest.limits import check_width

MAX_EXAMPLES = 5
NESTED = "\x00nested"  # stands for a list or an object in a column of text; a list's numbers follow it

MAX_SKIPPED = 100

DecimalMark = Literal[".", ",", "unknown"]
WantedColumns = Set[str] | None  # the names of the columns to read, or None for all


class RejectionReason(StrEnum):
    """Why a row was refused. These become label values."""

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
class Parsed:
    table: pl.DataFrame
    rejected: dict[str, int] = field(default_factory=dict)  # lines or elements that are not rows
    examples: tuple[str, ...] = ()
    row_numbers: pl.Series | None = None  # where each row stood in the input, if any were left out
    decimal_mark: DecimalMark | None = None  # CSV only, where every cell is text
    veiled: pl.DataFrame | None = None  # sensitive columns that were read earlier, in the batch's form
    skipped: tuple[str, ...] = ()  # the first names of columns that were not wanted, for suggestions

    @property
    def is_csv(self) -> bool:
        return self.decimal_mark is not None

    def row_number(self, index: int) -> int:
        return index + 1 if self.row_numbers is None else int(self.row_numbers[index])


def select_names(names: Iterable[str], wanted: WantedColumns) -> tuple[list[str], tuple[str, ...]]:
    """The names to read, and the first of the others."""
    names = list(names)
    if wanted is None:
        return names, ()
    skipped = islice((str(name) for name in names if name not in wanted), MAX_SKIPPED)
    return [name for name in names if name in wanted], tuple(skipped)


def without_columns(height: int) -> pl.DataFrame:
    """Rows that have no column to read. A table needs one to have a height."""
    return pl.Series("", dtype=pl.String).clear(height).to_frame() if height else pl.DataFrame()


def read_binary(kind: str, read: Callable[[], Parsed]) -> Parsed:
    try:
        parsed = read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"not valid {kind}, or cut short: {cause}") from None
    check_width(parsed.table.width)
    return parsed


def describe_rejected(rejected: dict[str, int]) -> str:
    """Counts and reasons, for a sentence."""
    return ", ".join(f"{count:,} {reason}" for reason, count in rejected.items())
