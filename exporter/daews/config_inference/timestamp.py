"""Finds the timestamp."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY
from daews.config_inference import column_names
from daews.config_inference.overrides import Overrides, wished_column
from daews.config_inference.time_zone import zone_by_hour
from daews.errors import InputError
from daews.ingest.columns import JOINER, find_columns
from daews.ingest.parsed import Parsed
from daews.ingest.values.categories import as_text
from daews.ingest.values.timestamps import UNREAD, read_times

_SAMPLE = 300
_RECENT = (7_305 * DAY, 47_482 * DAY)  # 1990 to 2099: a number outside is a quantity, not an epoch
_TIME_OF_DAY = r"^\s*\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)( ?[AaPp][Mm])?\s*$"


@dataclass(frozen=True)
class TimestampColumn:
    column: str
    pattern: str | None
    zone: str
    micros: Ints  # of each row of the table; UNREAD where it has none
    zone_witness: str | None = None  # the column from which the zone was inferred


def time_columns(parsed: Parsed) -> list[str]:
    """The columns that hold dates or moments."""
    return [column.name for column in parsed.table.get_columns() if _holds_times(column, parsed.is_csv)]


def is_time_of_day(column: pl.Series) -> bool:
    sample = _sample(column)
    return len(sample) > 0 and as_text(sample).str.contains(_TIME_OF_DAY).sum() > 0.9 * len(sample)


def find_clock(parsed: Parsed, overrides: Overrides) -> TimestampColumn | None:
    name = (
        wished_column("--timestamp", overrides.timestamp, parsed)
        if overrides.timestamp
        else _best(parsed, overrides)
    )
    if name is None:
        return None
    column = find_columns(parsed, [name])[name]
    zone = overrides.timezone or getattr(column.dtype, "time_zone", None) or "UTC"
    times = read_times(column, zone, overrides.timestamp_format, parsed.is_csv)
    unread = np.flatnonzero((times.micros == UNREAD) & ~times.absent)
    if 2 * len(unread) > (~times.absent).sum() or times.absent.all():
        value = as_text(column)[int(unread[0])][:40] if len(unread) else ""
        cause = (
            times.ambiguity
            or "is not a time; name another column with --timestamp, or set `timestamp_format`"
        )
        raise InputError(f"{value!r} in {name!r} {cause.replace('`timestamp_format`', '--timestamp-format')}")
    clock = TimestampColumn(name, overrides.timestamp_format or times.pattern, zone, times.micros)
    local = zone_by_hour(parsed, times.micros) if zone == "UTC" and not overrides.timezone else None
    # In naive timestamps a zone would also move the moments, and so undo its own evidence.
    if local and local[0] != zone:
        reread = read_times(column, local[0], overrides.timestamp_format, parsed.is_csv)
        if np.array_equal(reread.micros, times.micros):
            return replace(clock, zone=local[0], zone_witness=local[1])
    return clock


def _sample(column: pl.Series) -> pl.Series:
    present = column.drop_nulls()
    return present.gather_every(len(present) // _SAMPLE + 1)


def _holds_times(column: pl.Series, from_csv: bool) -> bool:
    if column.dtype in (pl.Datetime, pl.Date):
        return column.null_count() < len(column)
    sample = _sample(column)
    is_number = as_text(sample).str.contains(r"^[-+\d\s]*[.,]?\d*$").all() and not (
        as_text(sample).str.contains(r"\d-\d").any()
    )
    if sample.is_empty() or (is_number and not column_names.mentions(column.name, column_names.TIME)):
        return False
    if column_names.is_one(column.name, column_names.RELEASE):
        return False
    # `response_time` holds durations, however like a spreadsheet's day numbers they are.
    is_moment = set(column_names.words(column.name)) <= column_names.TIME or column_names.mentions(
        column.name, column_names.MOMENT
    )
    times = read_times(sample, "UTC", from_csv=from_csv and is_moment)
    recent = (times.micros >= _RECENT[0]) & (times.micros <= _RECENT[1])
    is_dated = (times.micros != UNREAD) & ~as_text(sample).str.contains(r"^\s*[-+]?[\d.,eE+]*$").to_numpy()
    return bool(times.ambiguity) or bool((recent | is_dated).mean() > 0.8)


def _best(parsed: Parsed, overrides: Overrides) -> str | None:
    table = parsed.table
    candidates = [name for name in time_columns(parsed) if name not in overrides.exclude]
    candidates = [name for name in candidates if not column_names.mentions(name, frozenset({"birth", "dob"}))]
    if not candidates:
        return None
    name = max(
        candidates,
        key=lambda each: (
            2 * table[each].null_count() < table.height,
            "timestamp" in column_names.words(each),
            column_names.mentions(each, column_names.TIME),
            table[each].n_unique(),
        ),
    )
    is_bare_date = not as_text(_sample(table[name])).str.contains(r"\d:\d|\d{9}| \d\d?\.\d").any()
    hours = (column.name for column in table.get_columns() if column.name != name and is_time_of_day(column))
    hour = next(hours, None) if is_bare_date else None
    return f"{name}{JOINER}{hour}" if hour else name
