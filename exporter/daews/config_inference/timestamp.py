"""Finds the timestamp column, its format and its time zone."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY, HOUR
from daews.config_inference import column_names, tuning
from daews.config_inference.overrides import Overrides, flag_column
from daews.errors import InputError
from daews.ingest.columns import JOINER, find_columns
from daews.ingest.input_table import InputTable
from daews.ingest.values.categories import as_text
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.windows.time_zones import wall_clock

# Each common set of rules is represented by one populous zone. The first zone that fits is chosen.
_ZONES = (
    "UTC",
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens", "Moscow")),
    *(f"Asia/{city}" for city in ("Dubai", "Kolkata", "Jakarta", "Shanghai", "Tokyo")),
    "Australia/Sydney",
    "Pacific/Auckland",
)
_RECENT = (7_305 * DAY, 47_482 * DAY)  # A number is taken for an epoch only from 1990 to 2099.
_TIME_OF_DAY = r"^\s*\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)( ?[AaPp][Mm])?\s*$"


@dataclass(frozen=True)
class TimestampColumn:
    column: str
    pattern: str | None
    zone: str
    micros: Ints  # The time of each row of the table, or UNREAD if it has none.
    zone_source: str | None = None  # The column from which the zone was inferred.


def time_columns(parsed: InputTable) -> list[str]:
    """Returns the names of the columns that hold dates or timestamps."""
    return [column.name for column in parsed.table.get_columns() if _holds_times(column, parsed.is_csv)]


def is_time_of_day(column: pl.Series) -> bool:
    sample = _sample(column)
    matches = as_text(sample).str.contains(_TIME_OF_DAY).sum()
    return matches > tuning.MIN_TIME_OF_DAY_SHARE * len(sample)


def find_timestamp(parsed: InputTable, overrides: Overrides) -> TimestampColumn | None:
    if overrides.timestamp:
        name = flag_column("--timestamp", overrides.timestamp, parsed)
    else:
        name = _guess_timestamp(parsed, overrides)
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
    timestamp = TimestampColumn(name, overrides.timestamp_format or times.pattern, zone, times.micros)
    inferred = _infer_zone(parsed, times.micros) if zone == "UTC" and not overrides.timezone else None
    if inferred is None:
        return timestamp
    local_zone, source = inferred
    if local_zone == zone:
        return timestamp
    # A zone would move naive timestamps, after which it would no longer fit the local hour.
    reread = read_times(column, local_zone, overrides.timestamp_format, parsed.is_csv)
    if not np.array_equal(reread.micros, times.micros):
        return timestamp
    return replace(timestamp, zone=local_zone, zone_source=source)


def _infer_zone(parsed: InputTable, micros: Ints) -> tuple[str, str] | None:
    """Returns the zone in which the times agree with a column of local hours, and that column's name."""
    rows = np.flatnonzero(micros != UNREAD)
    rows = rows[:: len(rows) // tuning.ZONE_SAMPLE_ROWS + 1]
    for name in parsed.table.columns:
        if set(column_names.words(name)) - {"local", "of", "day"} not in ({"hour"}, {"hr"}):
            continue
        hours = read_numbers(parsed.table[name].gather(rows), parsed.decimal_mark)
        for zone in _ZONES:
            local_hours = wall_clock(micros[rows], zone) // HOUR % 24
            if (local_hours == hours).mean() > tuning.MIN_ZONE_AGREEMENT:
                return zone, name
    return None


def _sample(column: pl.Series) -> pl.Series:
    present = column.drop_nulls()
    return present.gather_every(len(present) // tuning.TIME_SAMPLE_ROWS + 1)


def _holds_times(column: pl.Series, from_csv: bool) -> bool:
    if column.dtype in (pl.Datetime, pl.Date):
        return column.null_count() < len(column)
    if column.dtype.is_numeric() and not column_names.mentions(column.name, column_names.TIME):
        return False
    sample = _sample(column)
    text = as_text(sample)
    is_number = text.str.contains(r"^[-+\d\s]*[.,]?\d*$").all() and not text.str.contains(r"\d-\d").any()
    if not text.str.contains(r"\d").any() or (
        is_number and not column_names.mentions(column.name, column_names.TIME)
    ):
        return False
    if column_names.names_a(column.name, column_names.RELEASE):
        return False
    # `response_time` holds durations, however like a spreadsheet's day numbers they are.
    words = set(column_names.words(column.name))
    is_moment = words <= column_names.TIME or not words.isdisjoint(column_names.MOMENT)
    times = read_times(sample, "UTC", from_csv=from_csv and is_moment)
    recent = (times.micros >= _RECENT[0]) & (times.micros <= _RECENT[1])
    is_dated = (times.micros != UNREAD) & ~text.str.contains(r"^\s*[-+]?[\d.,eE+]*$").to_numpy()
    return bool(times.ambiguity) or bool((recent | is_dated).mean() > tuning.MIN_TIMESTAMP_SHARE)


def _guess_timestamp(parsed: InputTable, overrides: Overrides) -> str | None:
    """Returns the likeliest timestamp column. A bare date is joined with a column of times of day."""
    table = parsed.table
    candidates = [name for name in time_columns(parsed) if name not in overrides.exclude]
    candidates = [name for name in candidates if not column_names.mentions(name, frozenset({"birth", "dob"}))]
    if not candidates:
        return None

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        is_mostly_filled = 2 * table[name].null_count() < table.height
        is_named_timestamp = "timestamp" in column_names.words(name)
        has_time_word = column_names.mentions(name, column_names.TIME)
        return is_mostly_filled, is_named_timestamp, has_time_word, table[name].n_unique()

    name = max(candidates, key=rank)
    is_bare_date = not as_text(_sample(table[name])).str.contains(r"\d:\d|\d{9}| \d\d?\.\d").any()
    hours = (column.name for column in table.get_columns() if column.name != name and is_time_of_day(column))
    hour = next(hours, None) if is_bare_date else None
    return f"{name}{JOINER}{hour}" if hour else name
