"""Converts numeric columns to floats, and finds the flaw of each unusable value."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.schema import Feature
from daews.ingest.batch import Flaw
from daews.ingest.input_table import DecimalMark
from daews.ingest.tuning import DECIMAL_MARK_SAMPLE_ROWS
from daews.ingest.values.categories import as_text
from daews.ingest.values.durations import read_durations

# R, databases and spreadsheets write a missing value in these ways.
_CSV_NULLS = ["NA", "NULL", "null", "None", "\\N", "#N/A", "<NA>"]
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 may be a fraction or above a thousand.


def _grouped_pattern(separator: str, mark: str) -> str:
    """Returns the pattern of a number whose thousands are separated, such as 1,234.5."""
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+([{mark}][0-9]*)?$"


def _count_unambiguous(cells: pl.Series, mark: str, other: str) -> int:
    """Counts the cells that can be read only with `mark` as the decimal mark."""
    plain = rf"^[-+]?[0-9]+[{mark}][0-9]+([eE][-+]?[0-9]+)?$"
    fits = cells.str.contains(f"{plain}|{_grouped_pattern(other, mark)}")
    return int((fits & ~cells.str.contains(_AMBIGUOUS)).sum())


def decimal_mark(table: pl.DataFrame, separator: str) -> DecimalMark:
    """Returns the decimal mark that a CSV's numbers show, or else the one that goes with its separator."""
    sample = table.gather_every(table.height // DECIMAL_MARK_SAMPLE_ROWS + 1)
    cells = pl.concat(sample.get_columns()).str.strip_chars()
    commas, points = _count_unambiguous(cells, ",", "."), _count_unambiguous(cells, ".", ",")
    if commas != points:
        return "," if commas > points else "."
    if separator == ";" and not cells.str.contains(r"^[-+]?[0-9]+\.[0-9]{3}$").any():
        return ","
    return "." if separator == "," else "unknown"


def read_numbers(column: pl.Series, mark: DecimalMark | None = None, markers: Sequence[str] = ()) -> Floats:
    """Returns the column as floats, with NaN for a missing value and infinity for one that is no number."""
    dtype = column.dtype
    if isinstance(dtype, pl.Float64):
        return column.to_numpy()
    if dtype.is_integer():
        return column.cast(pl.Float64).to_numpy()
    if dtype == pl.Duration:
        return read_durations(column)
    text = as_text(column)  # Float32 goes through text too, so that its 0.1 equals a config's 0.1.
    plain = _read_plain_numbers(text, mark)
    if plain is not None:
        return plain
    text = text.str.strip_chars()
    numbers = (_without_locale(text, mark) if mark else text).cast(pl.Float64, strict=False)
    missing = text.is_in(["", "NaT", *markers, *(_CSV_NULLS if mark else ())]).fill_null(True).to_numpy()
    values = np.where(missing, np.nan, numbers.fill_null(np.inf).to_numpy())
    if (unread := np.isinf(values)).any():
        values[unread] = np.nan_to_num(read_durations(text.filter(unread)), nan=np.inf)
    return values


def _read_plain_numbers(text: pl.Series, mark: DecimalMark | None) -> Floats | None:
    """Reads text that needs no cleaning. benchmarks/speed/fast_paths.py measures this fast path."""
    numbers = text.cast(pl.Float64, strict=False)
    dots_may_group = mark == "," and text.str.contains(".", literal=True).any()
    if numbers.null_count() > text.null_count() or dots_may_group:
        return None
    return numbers.to_numpy()


def _without_locale(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Rewrites a spreadsheet's numbers in the form that programs read."""
    # A column may differ from its file, as when one was pasted in.
    commas, points = _count_unambiguous(text, ",", "."), _count_unambiguous(text, ".", ",")
    if mark != "." and commas != points:
        mark = "," if commas > points else "."
    elif commas and not points:
        mark = ","
    text = text.str.replace("\u2212", "-", literal=True)
    # Accountants write -5 as (5) or as 5-.
    text = text.str.replace(r"^\(([0-9][^()]*)\)$|^([0-9][^-]*)-$", "-${1}${2}")
    if mark == "unknown":
        return text
    separators = " '\u00a0\u202f\u2019" + ("." if mark == "," else ",")
    grouped = text.str.contains(_grouped_pattern(separators, mark)).fill_null(False)
    text = text.str.replace_all(f"[{separators}]", "").zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True) if mark == "," else text


def find_flaws(values: Floats, features: Sequence[Feature]) -> Ints:
    """Returns the flaw of each value. `values` and the result have the shape [feature, row]."""
    flaws = np.zeros(values.shape, np.uint8)
    for index, feature in enumerate(features):
        if feature.min is not None:
            flaws[index, values[index] < feature.min] = Flaw.RANGE
        if feature.max is not None:
            flaws[index, values[index] > feature.max] = Flaw.RANGE
    if not np.isfinite(values).all():
        flaws[np.isinf(values)] = Flaw.TYPE
        flaws[np.isnan(values)] = Flaw.MISSING
    for index, feature in enumerate(features):
        for marker in feature.missing:
            with suppress(ValueError):  # `read_numbers` has dealt with markers such as "n/a".
                flaws[index, values[index] == float(marker)] = Flaw.MISSING
    return flaws
