"""Spellings of dates other than ISO 8601, and the choice of one for a whole column."""

import re

import polars as pl

_DATES = {
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y"],  # but 1.2.10 is a version
    r"\d\d? [A-Za-z]+ \d{4}": ["%d %B %Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d?/[A-Za-z]{3}/\d{4}": ["%d/%b/%Y"],
    r"[A-Za-z]+ \d\d?, \d{4}": ["%B %d, %Y"],
    r"[A-Za-z]+ \d\d? \d{4}": ["%B %d %Y"],
    r"[A-Za-z]{3}, \d\d? [A-Za-z]{3} \d{4}": ["%a, %d %b %Y"],
}
_CLOCK = re.compile(
    r"(?:(?P<gap>,? +|[T:])\d\d?(?P<mark>[:.])\d\d(?P<seconds>[:.]\d\d(?P<fraction>\.\d+)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?[-+]\d\d(?::?\d\d)?| GMT| UTC|Z)?)?"
)
_SAMPLED = 50


class AmbiguousTimeError(Exception):
    """The column can be read in two ways. The message names both."""


def parse_as(text: pl.Series, pattern: str) -> pl.Series:
    """Datetimes, null where the text does not fit; in UTC if the pattern has a zone, else naive."""
    parsed = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=len(text) > 100)
    return parsed.dt.replace_time_zone("UTC") if pattern.endswith(("GMT", "UTC", "Z")) else parsed


def parse_spelling(text: pl.Series, pattern: str) -> pl.Series:
    """As `parse_as`; but spreadsheets leave out the time at midnight, so the date alone fits too."""
    parsed, date = parse_as(text, pattern), re.fullmatch(r"(.+?)(?:,? +|[T:])%[HI][^dmbBYy]*", pattern)
    if not date or not parsed.has_nulls() or getattr(parsed.dtype, "time_zone", None):
        return parsed
    return parsed.fill_null(parse_as(text, date[1]))


def choose_format(text: pl.Series) -> str | None:
    """The pattern that reads most of the column, if any does."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    sample = distinct.gather_every(len(distinct) // _SAMPLED + 1)
    readings = {
        pattern: parse_spelling(distinct, pattern)
        for pattern in dict.fromkeys(pattern for value in sample for pattern in _patterns(value))
    }
    ranked = sorted(readings, key=lambda pattern: readings[pattern].null_count())
    if not ranked or readings[ranked[0]].null_count() == len(distinct):
        return None
    best, rival = ranked[0], _swap_day_and_month(ranked[0])
    tied = rival in readings and readings[rival].null_count() == readings[best].null_count()
    if tied and not readings[best].equals(readings[rival]):
        raise AmbiguousTimeError(
            f'may have the day or the month first; set `timestamp_format` to "{best}" or "{rival}"'
        )
    return best


def _swap_day_and_month(pattern: str) -> str:
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)


def _patterns(value: str) -> list[str]:
    for shape, dates in _DATES.items():
        date = re.match(shape, value)
        if date and (clock := _CLOCK.fullmatch(value, date.end())):
            return [pattern + _clock_pattern(clock) for pattern in dates]
    return []


def _clock_pattern(clock: re.Match[str]) -> str:
    if not clock["gap"]:
        return ""
    fields = ["%I" if clock["half"] else "%H", "%M", *(["%S"] if clock["seconds"] else [])]
    half = re.sub("[A-Za-z]+", "%p", clock["half"] or "")
    zone = re.sub(r"[-+].*", "%#z", clock["zone"] or "")
    return clock["gap"] + clock["mark"].join(fields) + ("%.f" if clock["fraction"] else "") + half + zone
