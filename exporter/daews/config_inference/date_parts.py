"""Finds the columns that hold a year, a month, a day and so on, and that make a timestamp together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from daews.config_inference import column_names

_SPELLINGS = {
    "year": "year yr yyyy iyear",
    "quarter": "quarter qtr",
    "month": "month mon mo mnth mm imonth",
    "week": "week wk weekofyear",
    "day": "day dy dd iday dom dayofmonth",
    "day of year": "doy yday dayofyear",
    "hour": "hour hr hh hourofday",
    "minute": "minute min mm",
    "second": "second sec ss",
}
_CODES = {
    "year": ["%Y"],
    "quarter": ["%q", "Q%q"],
    "month": ["%m", "%B"],
    "week": ["%V"],
    "day": ["%d"],
    "day of year": ["%j"],
    "hour": ["%H"],
    "minute": ["%M"],
    "second": ["%S"],
}
# The ways to build a date, finest first. Each may stop after any part.
_SEQUENCES = (
    ("year", "month", "day", "hour", "minute", "second"),
    ("year", "day of year", "hour", "minute", "second"),
    ("year", "week"),
    ("year", "quarter"),
)

Parts = dict[str, str]  # It maps a part, such as "month", to its column.
Joined = tuple[list[str], str]  # Columns, and the format of their values joined by spaces.


def group_parts(names: Iterable[str]) -> dict[str, Parts]:
    """Groups the parts by the words before them, so that `start_year` goes with `start_month` only."""
    groups: dict[str, Parts] = defaultdict(dict)
    for name in names:
        words = [word for word in column_names.words(name) if word not in ("number", "num", "no")]
        for start in range(len(words)):
            ending, prefix = "".join(words[start:]), " ".join(words[:start])
            parts = [part for part, spellings in _SPELLINGS.items() if ending in spellings.split()]
            if part := next((part for part in parts if part not in groups[prefix]), None):
                groups[prefix][part] = name
            if parts:
                break
    return groups


def dates_from(parts: Parts) -> list[Joined]:
    """Returns each way in which the parts might make a date, finest first."""
    ways = [way for sequence in _SEQUENCES for way in _ways(parts, sequence)]
    by_fineness = sorted(ways, key=lambda way: ("%d" in way[1] or "%j" in way[1], len(way[0])), reverse=True)
    return [(names, form.replace("%Y", "%G") if "%V" in form else form) for names, form in by_fineness]


def times_of_day_from(parts: Parts) -> list[Joined]:
    """Returns each way in which the parts might make a time of day, finest first."""
    return list(_ways(parts, ("hour", "minute", "second")))[::-1]


def _ways(parts: Parts, sequence: tuple[str, ...]) -> Iterator[Joined]:
    for length, part in enumerate(sequence, 1):
        if part not in parts:
            return
        used = sequence[:length]
        for codes in product(*(_CODES[each] for each in used)):
            yield [parts[each] for each in used], " ".join(codes)
