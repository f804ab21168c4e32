"""Infers one format for a whole column of dates that are not in ISO 8601."""

import re

import polars as pl

from daews.config.time_format import completed
from daews.ingest.tuning import DATE_FORMAT_SAMPLE_VALUES

# Each shape of a date maps to the strftime patterns that it may have.
_DATE_PATTERNS = {
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y"],  # Two digits are required, because 1.2.10 is a version.
    r"\d\d? [A-Za-z]+ \d{4}": ["%d %B %Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d?[A-Za-z]{3}\d{4}": ["%d%b%Y"],
    r"\d\d?/[A-Za-z]{3}/\d{4}": ["%d/%b/%Y"],
    r"[A-Za-z]+ \d\d?, \d{4}": ["%B %d, %Y"],
    r"[A-Za-z]+ \d\d? \d{4}": ["%B %d %Y"],
    r"[A-Za-z]{3}, \d\d? [A-Za-z]{3} \d{4}": ["%a, %d %b %Y"],
}
_TIME_OF_DAY = re.compile(
    r"(?:(?P<gap>,? +|[T:])\d\d?(?P<mark>[:.])\d\d(?P<seconds>[:.]\d\d(?P<fraction>\.\d+)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?[-+]\d\d(?::?\d\d)?| GMT| UTC|Z)?)?"
)


class AmbiguousTimeError(Exception):
    """The column can be read in two ways. The message names both."""

    def __init__(self, message: str, patterns: tuple[str, str]) -> None:
        super().__init__(message)
        self.patterns = patterns


def parse_as(text: pl.Series, pattern: str) -> pl.Series:
    """Returns datetimes, which are naive unless the pattern has a zone. Text that does not fit is null."""
    parsed = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=len(text) > 100)
    return parsed.dt.replace_time_zone("UTC") if pattern.endswith(("GMT", "UTC", "Z")) else parsed


def parse_spelling(text: pl.Series, pattern: str) -> pl.Series:
    """Parses as `parse_as` does, and also reads periods such as `2026-04`, and two spellings of midnight."""
    parsed = _parse_start(text, pattern)
    date = re.fullmatch(r"(.+?)(?:,? +|[T:])%[HI][^dmbBYy]*", pattern)
    if not date or not parsed.has_nulls() or getattr(parsed.dtype, "time_zone", None):
        return parsed
    # Spreadsheets leave out midnight's time, and loggers write it as hour 24 of the day before.
    day_before = text.str.extract(r"^(.+?)(?:,? +|[T:])24(?:[ :.]0+)*$")
    return parsed.fill_null(parse_as(text, date[1])).fill_null(
        parse_as(day_before, date[1]).dt.offset_by("1d")
    )


def _parse_start(text: pl.Series, pattern: str) -> pl.Series:
    """Returns the start of each year, quarter, month, week or hour, if the pattern names nothing finer."""
    more_fields, more_values = completed(pattern)
    if not more_fields:
        return parse_as(text, pattern)
    starts = parse_as(text + more_values, pattern.replace("%q", "%m") + more_fields)
    if "%q" not in pattern:
        return starts
    quarter = pl.lit(starts).dt.month()  # Polars reads no quarters, so this one was read as a month.
    first_month = pl.when(quarter <= 4).then(3 * quarter - 2)
    return pl.select(pl.datetime(pl.lit(starts).dt.year(), first_month, 1)).to_series()


def choose_format(text: pl.Series) -> str | None:
    """Returns the pattern that reads most of the column, or None if no pattern reads any of it."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    sample = distinct.gather_every(len(distinct) // DATE_FORMAT_SAMPLE_VALUES + 1)
    candidates = dict.fromkeys(pattern for value in sample for pattern in _candidate_patterns(value))
    readings = {pattern: parse_spelling(distinct, pattern) for pattern in candidates}
    ranked = sorted(readings, key=lambda pattern: readings[pattern].null_count())
    if not ranked or readings[ranked[0]].null_count() == len(distinct):
        return None
    best = ranked[0]
    swapped = _swap_day_and_month(best)
    tied = swapped in readings and readings[swapped].null_count() == readings[best].null_count()
    if tied and not readings[best].equals(readings[swapped]):
        raise AmbiguousTimeError(
            f'may have the day or the month first; set `timestamp_format` to "{best}" or "{swapped}"',
            (best, swapped),
        )
    return best


def _swap_day_and_month(pattern: str) -> str:
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)


def _candidate_patterns(value: str) -> list[str]:
    for shape, dates in _DATE_PATTERNS.items():
        date = re.match(shape, value)
        if date and (time_of_day := _TIME_OF_DAY.fullmatch(value, date.end())):
            return [pattern + _time_of_day_pattern(time_of_day) for pattern in dates]
    return []


def _time_of_day_pattern(match: re.Match[str]) -> str:
    if not match["gap"]:
        return ""
    fields = ["%I" if match["half"] else "%H", "%M"]
    if match["seconds"]:
        fields.append("%S")
    fraction = "%.f" if match["fraction"] else ""
    half_of_day = re.sub("[A-Za-z]+", "%p", match["half"] or "")
    zone = re.sub(r"[-+].*", "%#z", match["zone"] or "")
    return match["gap"] + match["mark"].join(fields) + fraction + half_of_day + zone
