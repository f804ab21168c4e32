"""Checks the values of `timestamp_format`."""

from datetime import UTC, datetime

import polars as pl

EPOCH_NANOS = {"epoch_s": 10**9, "epoch_ms": 10**6, "epoch_us": 10**3, "epoch_ns": 1}
EXCEL = "excel"
_PROBE = datetime(2026, 4, 25, 12, tzinfo=UTC)


def usable_time_format(pattern: str) -> str:
    """A pattern must read back a date that it wrote."""
    if pattern in (*EPOCH_NANOS, EXCEL):
        return pattern
    # Python writes fractions as `.%f`, which Polars would read as a count of nanoseconds.
    pattern = pattern.replace(".%f", "%.f")
    try:
        written = pl.Series([_PROBE]).dt.strftime(pattern.replace("%#z", "%z"))
        if written.str.to_datetime(pattern).dt.date()[0] == _PROBE.date():
            return pattern
    except pl.exceptions.PolarsError:
        pass
    raise ValueError(
        f'{pattern!r} is not a timestamp format; write a pattern with a full date, such as "%d/%m/%Y %H:%M", '
        f"or one of {', '.join(EPOCH_NANOS)}, {EXCEL}"
    )
