"""Finds the columns that hold times, alone or together, and the format of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY
from daews.config.time_format import DECIMAL_YEAR, EXCEL
from daews.config_inference import column_names, date_parts, tuning
from daews.ingest.columns import JOINER, find_columns
from daews.ingest.input_table import InputTable
from daews.ingest.values.categories import as_text
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamp_formats import parse_spelling
from daews.ingest.values.timestamps import UNREAD, read_times

_RECENT = (7_305 * DAY, 47_482 * DAY)  # A number is taken for an epoch only from 1990 to 2099.
_TIME_OF_DAY = r"^\s*([01]?\d|2[0-4])(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)( ?[AaPp][Mm])?\s*$"
# A reader never infers these formats. They are rare, or a date that was cut short would fit them too.
_FURTHER_FORMATS = (
    *("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%YM%m", "%Y %B", "%Y-%B", "%B %Y", "%B-%Y", "%b-%y"),
    *("%YQ%q", "%Y Q%q", "%Y-Q%q", "Q%q %Y", "Q%q-%Y", "%G-W%V", "%G W%V", "%GW%V", "%Y-%m-%d %H"),
    *("%a %b %e %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S UTC %Y"),
)
_ASSUMPTIONS = {
    "%Y": "was read as years",
    "%Y%m": "was read as a year and a month",
    "%y%m%d": "was read as a year of two digits, a month and a day",
    "%b-%y": "was read as a month and a year",
    DECIMAL_YEAR: "was read as years with a fraction",
    EXCEL: "was read as a spreadsheet's day numbers",
}


@dataclass(frozen=True)
class TimeCandidate:
    """A column of times, or several columns that are joined to one."""

    name: str
    values: pl.Series
    pattern: str | None
    micros: Ints  # Times without an offset are read as UTC. A row without a time has UNREAD.
    assumption: str | None = None  # It says how the values were read, if there is another way.

    @cached_property
    def times(self) -> Ints:
        return np.compress(self.micros != UNREAD, self.micros)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the times mostly rise or mostly fall, from row to row or over the whole table."""
        spread = self.times[:: len(self.times) // tuning.TIME_SAMPLE_ROWS + 1]
        for times in (self.times, spread):
            steps = np.diff(times)
            rises, falls = (steps > 0).sum(), (steps < 0).sum()
            if max(rises, falls) > tuning.MIN_ORDERED_SHARE * (rises + falls):
                return True
        return False


def time_columns(parsed: InputTable) -> list[TimeCandidate]:
    """Returns the single columns that hold dates or timestamps."""
    return [found for column in parsed.table if (found := _as_times(column, parsed, column.name))]


def joined_parts(parsed: InputTable) -> Iterator[TimeCandidate]:
    """Yields the finest date that each group of columns such as `year`, `month` and `day` makes."""
    for prefix, parts in date_parts.group_parts(parsed.table.columns).items():
        # Alone, `birth_year` or `model_year` describes something, and does not date the row.
        ways = [way for way in date_parts.dates_from(parts) if len(way[0]) > 1 or not prefix]
        if found := _first_that_reads(parsed, ways):
            yield found


def with_time_of_day(date: TimeCandidate, parsed: InputTable) -> TimeCandidate:
    """Joins a bare date with a column of times of day, or with the hour and the minute, if there are any."""
    if JOINER in date.name or (date.times % DAY).any():
        return date
    for column in parsed.table:
        if is_time_of_day(column):
            name = f"{date.name}{JOINER}{column.name}"
            joined = read_candidate(name, find_columns(parsed, [name])[name], None, parsed)
            if len(joined.times) >= tuning.MIN_JOINED_SHARE * len(date.times):
                return joined
    hours = date_parts.times_of_day_from(date_parts.group_parts(parsed.table.columns)[""])
    day = date.pattern or "%Y-%m-%d"
    ways = [([date.name, *names], f"{day} {form}") for names, form in hours if "%" in day]
    return _first_that_reads(parsed, ways, date.assumption) or date


def named_candidate(parsed: InputTable, name: str, pattern: str | None) -> TimeCandidate:
    """Reads the timestamp that a flag names. Its name need not suggest a time."""
    column = find_columns(parsed, [name])[name]
    found = None
    if not pattern and JOINER in name:
        in_parts = [*joined_parts(parsed), *(with_time_of_day(each, parsed) for each in time_columns(parsed))]
        found = next((each for each in in_parts if each.name == name), None)
    if not pattern and not found:
        found = _as_times(column.alias(name), parsed, "date")
    return found or read_candidate(name, column, pattern, parsed)


def read_candidate(name: str, column: pl.Series, pattern: str | None, parsed: InputTable) -> TimeCandidate:
    """Reads the column. Of two possible readings, it takes the one that leaves the smaller gaps in time."""
    times = read_times(column, "UTC", pattern, parsed.is_csv)
    if not times.readings:
        return TimeCandidate(name, column, pattern or times.pattern, times.micros)
    readings = {each: read_times(column, "UTC", each, parsed.is_csv).micros for each in times.readings}
    if EXCEL in readings:
        return TimeCandidate(name, column, EXCEL, readings[EXCEL], _ASSUMPTIONS[EXCEL])
    chosen = min(readings, key=lambda each: _unevenness(readings[each]))
    first = "day" if chosen.index("%d") < chosen.index("%m") else "month"
    assumption = f"may have the day or the month first, and was read with the {first} first"
    return TimeCandidate(name, column, chosen, readings[chosen], assumption)


def is_time_of_day(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Time) or column_names.mentions(column.name, column_names.DURATION):
        return False
    sample = _sample(column)
    return as_text(sample).str.contains(_TIME_OF_DAY).sum() > tuning.MIN_TIME_OF_DAY_SHARE * len(sample)


def _unevenness(micros: Ints) -> float:
    gaps = np.diff(np.unique(micros[micros != UNREAD] // DAY))
    return float(gaps.max() / np.median(gaps)) if len(gaps) else 1.0


def _sample(column: pl.Series) -> pl.Series:
    present = column.drop_nulls()
    return present.gather_every(len(present) // tuning.TIME_SAMPLE_ROWS + 1)


def _first_that_reads(
    parsed: InputTable, ways: list[date_parts.Joined], assumption: str | None = None
) -> TimeCandidate | None:
    sample = InputTable(parsed.table.gather_every(parsed.table.height // tuning.TIME_SAMPLE_ROWS + 1))
    for names, pattern in ways:
        name = JOINER.join(names)
        if _fits(find_columns(sample, [name])[name], pattern):
            column = find_columns(parsed, [name])[name]
            return TimeCandidate(name, column, pattern, read_times(column, "UTC", pattern).micros, assumption)
    return None


def _fits(sample: pl.Series, pattern: str) -> bool:
    is_read = read_times(sample, "UTC", pattern).micros != UNREAD
    if "%" in pattern:  # A reader takes ISO 8601 and epochs beside any pattern.
        is_read &= parse_spelling(as_text(sample).str.strip_chars(), pattern).is_not_null().to_numpy()
    return bool(is_read.sum() >= tuning.MIN_JOINED_SHARE * len(sample) > 0)


def _as_times(column: pl.Series, parsed: InputTable, called: str) -> TimeCandidate | None:
    """Reads the column as times, if its values and the name that it is `called` suggest so."""
    if column.dtype in (pl.Datetime, pl.Date):
        found = read_candidate(column.name, column, None, parsed)
        return found if len(found.times) else None
    is_time_name = column_names.mentions(called, column_names.TIME | column_names.PERIOD)
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    if column_names.names_a(called, column_names.RELEASE):
        return None
    if not (is_text or (column.dtype.is_numeric() and is_time_name)):
        return None
    sample = _sample(column)
    if not as_text(sample).str.contains(r"\d").any():
        return None
    numbers = read_numbers(sample, parsed.decimal_mark)
    if 2 * np.isfinite(numbers).sum() > np.isinf(numbers).sum():
        return _numbers_as_times(column, sample, parsed, called) if is_time_name else None
    times = read_times(sample, "UTC")
    if times.readings or (times.micros != UNREAD).mean() > tuning.MIN_TIMESTAMP_SHARE:
        found = read_candidate(column.name, column, None, parsed)
        return found if len(found.times) > tuning.MIN_TIMESTAMP_SHARE * column.count() else None
    has_year = as_text(sample).str.contains(r"(1[789]|2[01])\d\d|^[A-Za-z]{3}-\d\d$").any()
    return _in_first_format(column, sample, _FURTHER_FORMATS if has_year else ())


def _numbers_as_times(
    column: pl.Series, sample: pl.Series, parsed: InputTable, called: str
) -> TimeCandidate | None:
    # `response_time` holds durations, however like years, day numbers or epochs they are.
    is_moment = column_names.names_a_moment(called)
    if is_moment:
        has_six_digits = as_text(sample).str.contains(r"^\d{6}$").all()
        patterns = ("%Y%m", "%y%m%d") if has_six_digits else ("%Y", DECIMAL_YEAR)
        if found := _in_first_format(column, sample, patterns):
            return found
    times = read_times(sample, "UTC", from_csv=parsed.is_csv and is_moment)
    is_recent = (times.micros >= _RECENT[0]) & (times.micros <= _RECENT[1])
    is_compact = as_text(sample).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").to_numpy()
    if not times.readings and (is_recent | is_compact).mean() <= tuning.MIN_TIMESTAMP_SHARE:
        return None
    found = read_candidate(column.name, column, None, parsed)
    return found if is_moment or found.is_ordered else None


def _in_first_format(column: pl.Series, sample: pl.Series, patterns: tuple[str, ...]) -> TimeCandidate | None:
    for pattern in patterns:
        if _fits(sample, pattern):
            micros = read_times(column, "UTC", pattern, from_csv=True).micros
            return TimeCandidate(column.name, column, pattern, micros, _ASSUMPTIONS.get(pattern))
    return None
