"""Gives a category, cohort value or id one spelling, whichever format carried it."""

import re
from hashlib import blake2b

import polars as pl

from daews.ingest.input_table import NESTED, DecimalMark

MAX_LENGTH = 120
_CALENDAR_DAYS = 3_000_000  # These many days reach from 1970 to beyond the year 9999.
_UNITS_PER_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_UNPRINTABLE = r"[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]"
# This matches every value that `_normalise` would change or that is too long.
_IRREGULAR = (
    r"[^ -~]| $|^(?: |$|(?:-?[0-9]+(?:\.0|,[0-9]+)|-0|True|TRUE|False|FALSE|NaN|nan)$"
    f"|[ -~]{{{MAX_LENGTH + 1}}})"
)
_DECIMAL_ZERO = r"^(-?[0-9]+)\.0$"
_SYNONYMS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false", "-0": "0"}
_SYNONYMS_AND_NULLS = _SYNONYMS | dict.fromkeys(["", "NaN", "nan"])


def as_text(column: pl.Series) -> pl.Series:
    """Returns any column as strings, with NESTED for each value that is no scalar."""
    dtype = column.dtype
    if dtype == pl.String:
        return column
    if dtype == pl.Duration:
        return column.dt.to_string()
    if dtype in (pl.Datetime, pl.Date):
        in_calendar = within_calendar(column)
        return in_calendar.cast(pl.String).set(in_calendar.is_null() & column.is_not_null(), "out of range")
    if not dtype.is_nested():
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            pass  # The column holds something like bytes that are not text.
    return column.is_null().replace_strict({False: NESTED, True: None}, return_dtype=pl.String)


def within_calendar(moments: pl.Series) -> pl.Series:
    """Sets to null the times that Polars cannot print, such as nanoseconds stored as milliseconds."""
    per_day = _UNITS_PER_DAY.get(getattr(moments.dtype, "time_unit", ""), 1)  # A date counts days.
    beyond = moments.to_physical().cast(pl.Float64).abs() > _CALENDAR_DAYS * per_day
    return pl.select(pl.when(~beyond).then(moments)).to_series() if beyond.any() else moments


def without_decimal_zero(value: str) -> str:
    return re.sub(_DECIMAL_ZERO, r"\1", value)


def normalise_categories(
    column: pl.Series, mark: DecimalMark | None = None, *, keep_zero: bool = False
) -> pl.Series:
    """Returns text that is fit for a metric's label: null for a missing value, and NESTED for a nested one.

    `1.0` becomes `1` unless `keep_zero` is set, which shows a cohort such as firmware 2.0 as users write it.
    """
    text = as_text(column)
    if column.dtype.is_integer() or _is_already_normal(text):
        return text
    text = _normalise(text, mark, keep_zero)
    overlong = text.filter(text.str.len_chars() > MAX_LENGTH).unique()
    return text.replace({value: _shorten(value) for value in overlong}) if len(overlong) else text


def has_nested(text: pl.Series, column: pl.Series) -> bool:
    """Returns whether `text`, which `normalise_categories` made of `column`, holds NESTED."""
    if text is column or column.dtype.is_integer():  # It needed no change, so nothing is nested.
        return False
    return bool(text.str.contains(NESTED).any())


def _is_already_normal(text: pl.Series) -> bool:
    """Most columns need no change. This is a fast path, which benchmarks/speed/fast_paths.py measures."""
    return not text.str.contains(_IRREGULAR).any()


def _normalise(text: pl.Series, mark: DecimalMark | None, keep_zero: bool) -> pl.Series:
    value = pl.first().str.strip_chars().str.normalize("NFC").str.replace_all(_UNPRINTABLE, "\ufffd")
    value = value.str.replace_all(r"[\u00a0\u202f]", " ")
    if mark == ",":
        value = value.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    if not keep_zero:
        value = value.str.replace(_DECIMAL_ZERO, "${1}")
    value = value.replace(_SYNONYMS_AND_NULLS)
    value = pl.when(pl.first().str.starts_with(NESTED)).then(pl.lit(NESTED)).otherwise(value)
    return text.to_frame().select(value).to_series().rename(text.name)


def _shorten(value: str) -> str:
    """Cuts the value and appends its hash, so that long values that begin alike stay distinct."""
    digest = blake2b(value.encode(), digest_size=8).hexdigest()
    return f"{value[: MAX_LENGTH - len(digest) - 1]}\u2026{digest}"
