"""Timestamps of any type and spelling become microseconds since the epoch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.durations import DAY, HOUR, SECOND
from daews.config.time_format import EPOCH_NANOS, EXCEL
from daews.ingest.values.categories import as_text, within_calendar
from daews.ingest.values.timestamp_formats import AmbiguousTimeError, choose_format, parse_as, parse_spelling

UNREAD = np.iinfo(np.int64).min
_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # the years 1900 to 2199
_UNIT_LIMITS = [1e11, 1e14, 1e17]  # each unit's values for 1973 to 5138 lie below its limit
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS = (36_526, 54_789)  # 2000 to 2049
_COMPACT = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-9]{6})?$"
_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_RARE_ISO = ("%Y-%m-%dT%H:%M%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "%Y%m%dT%H%M%S%.f%#z", "%Y%m%dT%H%M%S%.f")


@dataclass(frozen=True)
class Times:
    micros: Ints  # UNREAD where the value is absent or unreadable
    absent: Bools
    pattern: str | None = None  # the spelling that was found, unless it is ISO 8601 or an epoch
    ambiguity: str | None = None  # why the unreadable values were not read, if they have two readings


def read_times(column: pl.Series, zone: str, pattern: str | None = None, from_csv: bool = False) -> Times:
    """Naive times are in `zone`. `pattern` is the model's `timestamp_format`."""
    if column.dtype in (pl.Datetime, pl.Date):
        return Times(_micros(within_calendar(column), zone), column.is_null().to_numpy())
    if not pattern and (common := _common_case(column)) is not None:
        return Times(common, np.zeros(len(column), bool))
    text = as_text(column).str.strip_chars()
    absent = text.is_in(["", "NaN"]).fill_null(True).to_numpy()
    micros = np.full(len(text), UNREAD)
    found = ambiguity = None

    def unread() -> Ints:
        return np.flatnonzero((micros == UNREAD) & ~absent)

    def rest(rows: Ints) -> pl.Series:
        return text if len(rows) == len(text) else text.gather(rows)

    if pattern and "%" in pattern:
        micros = _micros(parse_spelling(text, pattern), zone)
    try:
        # Live rows may be in ISO 8601 or epochs though the reference needs a pattern.
        readers = [_iso, lambda part, zone: _numeric(part, zone, pattern, from_csv), _rare_iso]
        if column.dtype.is_numeric():
            readers = readers[1:2]
        for reader in readers:
            if len(rows := unread()):
                micros[rows] = reader(rest(rows), zone)
        if not pattern and len(rows := unread()) and (found := choose_format(rest(rows))):
            micros[rows] = _micros(parse_spelling(rest(rows), found), zone)
    except AmbiguousTimeError as error:
        ambiguity = str(error)
    return Times(micros, absent, found, ambiguity)


def _common_case(column: pl.Series) -> Ints | None:
    """A shortcut for what programs send: all RFC 3339, or all recent epochs. It keeps one row cheap."""
    if column.is_empty() or column.has_nulls():
        return None
    if column.dtype == pl.String:
        moments = column.str.to_datetime("%+", time_unit="us", strict=False, cache=False)
        micros = None if moments.has_nulls() else moments.to_physical().to_numpy()
    elif column.dtype in (pl.Int64, pl.Float64):
        values = column.to_numpy()
        scale = next((each for each in (10**6, 10**3, 1) if 1e15 <= float(values[0]) * each < _LATEST), None)
        is_one_unit = scale and values.min() >= 1e15 / scale and values.max() < _LATEST / scale
        micros = np.round(values * scale).astype(np.int64) if scale and is_one_unit else None
    else:
        return None
    return micros if micros is not None and micros.min() >= _EARLIEST and micros.max() < _LATEST else None


def _micros(moments: pl.Series, zone: str) -> Ints:
    if moments.null_count() == len(moments):
        return np.full(len(moments), UNREAD)
    is_naive = getattr(moments.dtype, "time_zone", None) is None
    moments = moments.cast(pl.Datetime("us", None if is_naive else "UTC"), strict=False)
    micros = _plausible(moments.to_physical().fill_null(UNREAD).to_numpy())
    if not is_naive or zone == "UTC":
        return micros

    def localise(clock: pl.Series) -> pl.Series:
        local = clock.cast(pl.Datetime("us"))
        return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").to_physical()

    clock = pl.Series(micros).replace(UNREAD, None)
    instants = localise(clock)
    if instants.null_count() > clock.null_count():  # the hour that summer time skips
        instants = instants.fill_null(localise(clock + HOUR))
    return instants.fill_null(UNREAD).to_numpy(writable=True)


def _plausible(micros: Ints) -> Ints:
    return np.where((micros >= _EARLIEST) & (micros < _LATEST), micros, UNREAD)


def _first_fit(text: pl.Series, patterns: tuple[str, ...], zone: str) -> Ints:
    micros = _micros(parse_as(text, patterns[0]), zone)
    for pattern in patterns[1:]:
        if len(rows := np.flatnonzero(micros == UNREAD)):
            micros[rows] = _micros(parse_as(text.gather(rows), pattern), zone)
    return micros


def _iso(text: pl.Series, zone: str) -> Ints:
    return _first_fit(text.str.replace(" ", "T", literal=True), _ISO, zone)


def _rare_iso(text: pl.Series, zone: str) -> Ints:
    tidy = text.str.to_uppercase().str.replace(r" ?(UTC|GMT|\[.*\])$", "Z")
    tidy = tidy.str.replace(r"([-+]\d\d:?\d\d|Z)Z$", "${1}").str.replace(r"(:\d\d),", "${1}.")
    tidy = tidy.str.replace(" ", "T", literal=True)
    return _first_fit(tidy, _ISO + _RARE_ISO, zone)


def _numeric(text: pl.Series, zone: str, unit: str | None, from_csv: bool) -> Ints:
    """Epochs, whose size gives their unit; dates such as 20260403; and a spreadsheet's day numbers."""
    if from_csv:
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).to_numpy()
    usable = np.abs(values) < 9e18
    if not usable.any():
        return np.full(len(text), UNREAD)
    values = np.where(usable, values, 0)
    if unit == EXCEL:
        seconds = np.round((np.clip(values, 0, 1e6) - _EXCEL_EPOCH) * 86_400).astype(np.int64)
        return np.where(usable, _micros(pl.Series(seconds * SECOND).cast(pl.Datetime("us")), zone), UNREAD)
    if unit not in EPOCH_NANOS:
        if from_csv and _EXCEL_DAYS[0] <= values[usable].min() <= values[usable].max() <= _EXCEL_DAYS[1]:
            raise AmbiguousTimeError(
                "may be a spreadsheet's day number or seconds; set `timestamp_format` to excel or epoch_s"
            )
        if 2 * text.str.contains(_COMPACT).sum() > usable.sum():
            return _first_fit(text, ("%Y%m%d%H%M%S", "%Y%m%d"), zone)
    sizes = np.array(list(EPOCH_NANOS.values()))
    nanos = EPOCH_NANOS.get(unit or "") or sizes[np.searchsorted(_UNIT_LIMITS, np.abs(values), side="right")]
    micros = np.round(np.clip(values * (nanos / 1000), -9e18, 9e18)).astype(np.int64)
    if np.any(nanos == 1):  # a float cannot hold nanoseconds
        whole = text.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        micros = np.where((nanos == 1) & (whole != 0), whole // 1000, micros)
    return np.where(usable, _plausible(micros), UNREAD)
