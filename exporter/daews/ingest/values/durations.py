"""Reads durations as seconds: native ones, ISO 8601, and the text that pandas and Python write."""

import numpy as np
import polars as pl

from daews.arrays import Floats

_AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"
# Years and months have no fixed length, so a duration that has them is not read.
_ISO = (
    rf"^(?P<sign>[-+])?P(?:(?P<weeks>-?{_AMOUNT})W)?(?:(?P<days>-?{_AMOUNT})D)?"
    rf"(?:T(?:(?P<hours>-?{_AMOUNT})H)?(?:(?P<minutes>-?{_AMOUNT})M)?(?:(?P<seconds>-?{_AMOUNT})S)?)?$"
)
# In "-1 days +23:59:00", only the days are negative.
_CLOCK = (
    r"^(?:(?P<days>-?[0-9]+) days?,? ?)?"
    rf"(?:(?P<sign_of_clock>[-+])?(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9]):(?P<seconds>{_AMOUNT}))?$"
)
_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def read_durations(column: pl.Series) -> Floats:
    """Returns the seconds, with NaN for a value that is no duration."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True).to_numpy()
    if column.dtype != pl.String:
        return np.full(len(column), np.nan)
    text = column.str.strip_chars()
    iso, clock = (text.str.extract_groups(pattern).struct.unnest() for pattern in (_ISO, _CLOCK))
    of_iso = iso.select(_total(*_SECONDS) * _sign("sign")).to_series()
    of_clock = _total("hours", "minutes", "seconds") * _sign("sign_of_clock")
    return of_iso.fill_null(clock.select(_sum(_total("days"), of_clock)).to_series()).to_numpy()


def _total(*units: str) -> pl.Expr:
    amounts = (pl.col(unit).str.replace(",", ".").cast(pl.Float64) * _SECONDS[unit] for unit in units)
    return _sum(*amounts)


def _sum(*parts: pl.Expr) -> pl.Expr:
    """It is null only if every part is."""
    return pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))


def _sign(name: str) -> pl.Expr:
    return pl.when(pl.col(name) == "-").then(-1).otherwise(1)
