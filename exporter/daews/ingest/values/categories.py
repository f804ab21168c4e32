"""One spelling for a category, cohort value or id, whichever format carried it."""

import re
from hashlib import blake2b

import polars as pl

from daews.ingest.parsed import NESTED, DecimalMark

MAX_LENGTH = 120
_CALENDAR_DAYS = 3_000_000  # from 1970 to beyond the year 9999
_FEW_ROWS = 64  # up to here, the fixed cost of a Polars query exceeds that of Python
_UNPRINTABLE = r"[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]"
# Most columns need no work, and one search proves it.
_IRREGULAR = (
    r"[^ -~]| $|^(?: |$|(?:-?[0-9]+(?:\.0|,[0-9]+)|-0|True|TRUE|False|FALSE|NaN|nan)$"
    f"|[ -~]{{{MAX_LENGTH + 1}}})"
)
_DECIMAL_ZERO = r"^(-?[0-9]+)\.0$"
_SYNONYMS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false", "-0": "0"}
_SYNONYMS_AND_NULLS = _SYNONYMS | dict.fromkeys(["", "NaN", "nan"])


def as_text(column: pl.Series) -> pl.Series:
    """Any column as strings, with NESTED for a value that is no scalar."""
    dtype = column.dtype
    if dtype == pl.String:
        return column
    if dtype == pl.Duration:
        return column.dt.to_string()
    if dtype in (pl.Datetime, pl.Date):
        dated = within_calendar(column)
        return dated.cast(pl.String).set(dated.is_null() & column.is_not_null(), "out of range")
    if not dtype.is_nested():
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            pass  # such as bytes that are not text
    return column.is_null().replace_strict({False: NESTED, True: None}, return_dtype=pl.String)


def within_calendar(moments: pl.Series) -> pl.Series:
    """Nulls for what Polars could not print or convert, such as nanoseconds stored as milliseconds."""
    per_day = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}.get(getattr(moments.dtype, "time_unit", ""), 1)
    beyond = moments.to_physical().cast(pl.Float64).abs() > _CALENDAR_DAYS * per_day
    return pl.select(pl.when(~beyond).then(moments)).to_series() if beyond.any() else moments


def without_decimal_zero(value: str) -> str:
    return re.sub(_DECIMAL_ZERO, r"\1", value)


def spell(column: pl.Series, mark: DecimalMark | None = None, *, keep_zero: bool = False) -> pl.Series:
    """Text that is fit for a label; null where the value is missing, and NESTED where it is no scalar.

    `1.0` becomes `1`, unless `keep_zero`: a cohort such as firmware 2.0 is shown as users write it.
    """
    text = as_text(column)
    if column.dtype.is_integer() or not _any_match(text, _IRREGULAR):
        return text
    text = _regular(text, mark, keep_zero)
    overlong = text.filter(text.str.len_chars() > MAX_LENGTH).unique()
    return text.replace({value: _shorten(value) for value in overlong}) if len(overlong) else text


def has_nested(text: pl.Series, column: pl.Series) -> bool:
    """For the text that `spell` made of the column. If that needed no work, it has been searched already."""
    return text is not column and not column.dtype.is_integer() and _any_match(text, NESTED)


def _any_match(text: pl.Series, pattern: str) -> bool:
    if len(text) > _FEW_ROWS:
        return bool(text.str.contains(pattern).any())
    return any(map(re.compile(pattern).search, set(text.to_list()) - {None}))


def _regular(text: pl.Series, mark: DecimalMark | None, keep_zero: bool) -> pl.Series:
    value = pl.first().str.strip_chars().str.normalize("NFC").str.replace_all(_UNPRINTABLE, "\ufffd")
    value = value.str.replace_all(r"[\u00a0\u202f]", " ")
    if mark == ",":
        value = value.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    value = (value if keep_zero else value.str.replace(_DECIMAL_ZERO, "${1}")).replace(_SYNONYMS_AND_NULLS)
    return (
        text.to_frame()
        .select(pl.when(pl.first().str.starts_with(NESTED)).then(pl.lit(NESTED)).otherwise(value))
        .to_series()
        .rename(text.name)
    )


def _shorten(value: str) -> str:
    """Ends in a hash, so that long values that begin alike stay distinct."""
    digest = blake2b(value.encode(), digest_size=8).hexdigest()
    return f"{value[: MAX_LENGTH - len(digest) - 1]}\u2026{digest}"
