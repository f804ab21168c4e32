"""Converts timestamps of any type and format to microseconds since the epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.config.durations import DAY, HOUR, SECOND
from daews.config.time_format import DECIMAL_YEAR, EPOCH_NANOS, EXCEL
from daews.ingest.values.categories import as_text, within_calendar
from daews.ingest.values.timestamp_formats import AmbiguousTimeError, choose_format, parse_as, parse_spelling

UNREAD = np.iinfo(np.int64).min
_EARLIEST, _LATEST = -98_615 * DAY, 84_006 * DAY  # Times must lie in the years 1700 to 2199.
_UNIT_LIMITS = [1e11, 1e14, 1e17]  # For 1973 to 5138, epochs in s, ms and us lie below these.
_SMALLEST_EPOCH = 1e7  # Beside a pattern, a shorter number is a date that does not fit, and no epoch.
_EXCEL_EPOCH = 25_569  # This is a spreadsheet's day number of 1970-01-01.
_EXCEL_DAYS = (36_526, 54_789)  # These are the day numbers of the years 2000 to 2049.
_MONTH_ROUNDING = 0.007  # A decimal year with three decimals misses its month's start by up to this.
_COMPACT = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-9]{6})?$"
_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_RARE_ISO = ("%Y-%m-%dT%H:%M%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "%Y%m%dT%H%M%S%.f%#z", "%Y%m%dT%H%M%S%.f")


@dataclass(frozen=True)
class Times:
    micros: Ints  # It is UNREAD where the value is absent or unreadable.
    absent: Bools
    pattern: str | None = None  # The format that was inferred, unless it is ISO 8601 or an epoch.
    ambiguity: str | None = None  # A message, if the unread values could be read in two ways.
    readings: tuple[str, ...] = ()  # The two formats that would then read them.


def read_times(column: pl.Series, zone: str, pattern: str | None = None, from_csv: bool = False) -> Times:
    """Reads a column of timestamps. Naive times are in `zone`, and `pattern` is the `timestamp_format`."""
    if column.dtype in (pl.Datetime, pl.Date):
        return Times(_to_micros(within_calendar(column), zone), column.is_null().to_numpy())
    text = as_text(column)
    if column.dtype.is_integer():
        absent = column.is_null().to_numpy()
    else:
        text = text.str.strip_chars()
        absent = text.is_in(["", "NaN", "NaT", "NA"]).fill_null(True).to_numpy()
    micros = np.full(len(text), UNREAD)
    found = None

    def unread_rows() -> Ints:
        return np.flatnonzero((micros == UNREAD) & ~absent)

    def read_numeric(part: pl.Series, zone: str) -> Ints:
        return _read_numeric(part, zone, pattern, from_csv)

    if pattern and "%" in pattern:
        micros = _to_micros(parse_spelling(text, pattern), zone)
    try:
        # Live rows may be in ISO 8601 or epochs though the reference needs a pattern.
        readers: list[Callable[[pl.Series, str], Ints]] = [_read_iso, read_numeric, _read_rare_iso]
        if column.dtype.is_numeric():
            readers = [read_numeric]
        for reader in readers:
            rows = unread_rows()
            if len(rows):
                micros[rows] = reader(text.gather(rows), zone)
        rows = unread_rows()
        if len(rows) and not pattern:
            found = choose_format(text.gather(rows))
        if found:
            micros[rows] = _to_micros(parse_spelling(text.gather(rows), found), zone)
    except AmbiguousTimeError as error:
        return Times(micros, absent, ambiguity=str(error), readings=error.patterns)
    return Times(micros, absent, found)


def _to_micros(moments: pl.Series, zone: str) -> Ints:
    if moments.null_count() == len(moments):
        return np.full(len(moments), UNREAD)
    is_naive = getattr(moments.dtype, "time_zone", None) is None
    moments = moments.cast(pl.Datetime("us", None if is_naive else "UTC"), strict=False)
    micros = _plausible(moments.to_physical().fill_null(UNREAD).to_numpy())
    if not is_naive or zone == "UTC":
        return micros

    instants = _localise(micros, zone, "earliest")
    skipped = np.flatnonzero((instants == UNREAD) & (micros != UNREAD))
    if len(skipped):  # They lie in the hour that summer time skips.
        instants[skipped] = _localise(micros[skipped] + HOUR, zone, "earliest")
    return _with_second_passes(micros, instants, zone)


def _localise(wall_clock: Ints, zone: str, repeated: Literal["earliest", "latest"]) -> Ints:
    local = pl.Series(wall_clock).replace(UNREAD, None).cast(pl.Datetime("us"))
    instants = local.dt.replace_time_zone(zone, ambiguous=repeated, non_existent="null")
    return instants.to_physical().fill_null(UNREAD).to_numpy(writable=True)


def _with_second_passes(wall_clock: Ints, instants: Ints, zone: str) -> Ints:
    """Where the rows show the clock being set back, moves those that follow to the hour's second pass."""
    steps_back = np.flatnonzero(wall_clock[1:] + HOUR // 2 <= wall_clock[:-1]) + 1
    if not len(steps_back):
        return instants
    second_pass = _localise(wall_clock, zone, "latest")
    is_repeated = second_pass > instants
    run = np.cumsum(~is_repeated)  # Consecutive rows in a repeated hour share a number.
    set_back = steps_back[is_repeated[steps_back] & is_repeated[steps_back - 1]]
    first_moved = np.full(run[-1] + 1, len(run))
    np.minimum.at(first_moved, run[set_back], set_back)
    return np.where(np.arange(len(run)) >= first_moved[run], second_pass, instants)


def _plausible(micros: Ints) -> Ints:
    return np.where((micros >= _EARLIEST) & (micros < _LATEST), micros, UNREAD)


def _read_first_fitting(text: pl.Series, patterns: tuple[str, ...], zone: str) -> Ints:
    micros = _to_micros(parse_as(text, patterns[0]), zone)
    for pattern in patterns[1:]:
        if len(rows := np.flatnonzero(micros == UNREAD)):
            micros[rows] = _to_micros(parse_as(text.gather(rows), pattern), zone)
    return micros


def _read_iso(text: pl.Series, zone: str) -> Ints:
    return _read_first_fitting(text.str.replace(" ", "T", literal=True), _ISO, zone)


def _read_rare_iso(text: pl.Series, zone: str) -> Ints:
    tidy = text.str.to_uppercase().str.replace(r" ?(UTC|GMT|\[.*\])$", "Z")
    tidy = tidy.str.replace(r"([-+]\d\d:?\d\d|Z)Z$", "${1}").str.replace(r"(:\d\d),", "${1}.")
    tidy = tidy.str.replace(" ", "T", literal=True)
    return _read_first_fitting(tidy, _ISO + _RARE_ISO, zone)


def _read_numeric(text: pl.Series, zone: str, unit: str | None, from_csv: bool) -> Ints:
    """Reads epochs, whose size shows their unit, dates such as 20260403, and a spreadsheet's day numbers."""
    if from_csv:
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).to_numpy()
    usable = np.abs(values) < 9e18
    if not usable.any():
        return np.full(len(text), UNREAD)
    values = np.where(usable, values, 0)
    if unit == EXCEL:
        seconds = np.round((np.clip(values, 0, 1e6) - _EXCEL_EPOCH) * 86_400).astype(np.int64)
        return np.where(usable, _to_micros(pl.Series(seconds * SECOND).cast(pl.Datetime("us")), zone), UNREAD)
    if unit == DECIMAL_YEAR:
        return np.where(usable, _to_micros(_from_decimal_years(values), zone), UNREAD)
    if unit and "%" in unit:
        usable &= np.abs(values) >= _SMALLEST_EPOCH
    if unit not in EPOCH_NANOS and usable.any():
        if from_csv and _EXCEL_DAYS[0] <= values[usable].min() <= values[usable].max() <= _EXCEL_DAYS[1]:
            raise AmbiguousTimeError(
                "may be a spreadsheet's day number or seconds; set `timestamp_format` to excel or epoch_s",
                (EXCEL, "epoch_s"),
            )
        if 2 * text.str.contains(_COMPACT).sum() > usable.sum():
            return _read_first_fitting(text, ("%Y%m%d%H%M%S", "%Y%m%d"), zone)
    units_by_size = np.searchsorted(_UNIT_LIMITS, np.abs(values), side="right")
    nanos = EPOCH_NANOS.get(unit or "") or np.array(list(EPOCH_NANOS.values()))[units_by_size]
    micros = np.round(np.clip(values * (nanos / 1000), -9e18, 9e18)).astype(np.int64)
    if np.any(nanos == 1):  # A float cannot hold an epoch in nanoseconds exactly.
        whole = text.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        micros = np.where((nanos == 1) & (whole != 0), whole // 1000, micros)
    return np.where(usable, _plausible(micros), UNREAD)


def _from_decimal_years(years: Floats) -> pl.Series:
    """Takes a year for twelve equal months, as R's time series do, so that 1991.5 is the 1st of July."""
    months = (np.clip(years, 0, 9999) - 1970) * 12
    whole = np.floor(months + _MONTH_ROUNDING)
    start, end = (
        (whole + later).astype(int).astype("datetime64[M]").astype("datetime64[us]") for later in (0, 1)
    )
    share = np.where(months - whole < _MONTH_ROUNDING, 0, months - whole)
    return pl.Series(start + (end - start) * share)
