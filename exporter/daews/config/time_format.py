"""Checks the values of `timestamp_format`."""

import re
from datetime import UTC, datetime

import polars as pl

EPOCH_NANOS = {"epoch_s": 10**9, "epoch_ms": 10**6, "epoch_us": 10**3, "epoch_ns": 1}
EXCEL = "excel"
DECIMAL_YEAR = "decimal_year"
_NAMED_FORMATS = (*EPOCH_NANOS, EXCEL, DECIMAL_YEAR)
_PROBE = datetime(2026, 4, 25, 12, tzinfo=UTC)


def completed(pattern: str) -> tuple[str, str]:
    """Returns what to append to a pattern such as `%Y-%m`, and to its values, to mean the period's start."""
    codes = set(re.findall(r"%[-_0]?([A-Za-z])", pattern))
    added = {}
    if codes & set("YyG") and codes.isdisjoint("dej"):
        if "V" in codes:
            added = {} if "u" in codes else {"%u": "1"}
        else:
            added = {"%d": "1"} if codes & set("mbBq") else {"%m": "1", "%d": "1"}
    if codes & set("HI") and "M" not in codes:
        added["%M"] = "0"
    return "".join(f"|{code}" for code in added), "".join(f"|{value}" for value in added.values())


def usable_time_format(pattern: str) -> str:
    """A pattern must read back a date that it wrote."""
    if pattern in _NAMED_FORMATS:
        return pattern
    # Python writes fractions as `.%f`, which Polars would read as a count of nanoseconds.
    pattern = pattern.replace(".%f", "%.f")
    whole = (pattern + completed(pattern)[0]).replace("%q", "%m")
    try:
        written = pl.Series([_PROBE]).dt.strftime(whole.replace("%#z", "%z"))
        if written.str.to_datetime(whole).dt.date()[0] == _PROBE.date():
            return pattern
    except pl.exceptions.PolarsError:
        pass
    raise ValueError(
        f'{pattern!r} is not a timestamp format; write a pattern with a year, such as "%d/%m/%Y %H:%M", '
        f"or one of {', '.join(_NAMED_FORMATS)}"
    )
