"""Numeric columns: their values, and the flaw of each value that is unusable."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.schema import Feature
from daews.ingest.batch import Flaw
from daews.ingest.parsed import DecimalMark
from daews.ingest.values.categories import as_text

_CSV_NULLS = [
    "NA",
    "NULL",
    "null",
    "None",
    "\\N",
    "#N/A",
    "<NA>",
]  # as R, databases and spreadsheets write it
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # a fraction or a thousand
_SAMPLE_ROWS = 2000


def _grouped(separator: str, mark: str) -> str:
    """A number with its thousands separated, such as 1,234.5."""
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+([{mark}][0-9]*)?$"


def _proves(cells: pl.Series, mark: str, other: str) -> int:
    """How many cells can be read only with `mark` as the decimal mark."""
    plain = rf"^[-+]?[0-9]+[{mark}][0-9]+([eE][-+]?[0-9]+)?$"
    fits = cells.str.contains(f"{plain}|{_grouped(other, mark)}")
    return int((fits & ~cells.str.contains(_EITHER)).sum())


def decimal_mark(table: pl.DataFrame, separator: str) -> DecimalMark:
    """The mark that a CSV's numbers prove; failing that, the one that goes with its separator."""
    cells = pl.concat(table.gather_every(table.height // _SAMPLE_ROWS + 1).get_columns()).str.strip_chars()
    commas, points = _proves(cells, ",", "."), _proves(cells, ".", ",")
    if commas != points:
        return "," if commas > points else "."
    if separator == ";" and not cells.str.contains(r"^[-+]?[0-9]+\.[0-9]{3}$").any():
        return ","
    return "." if separator == "," else "unknown"


def read_numbers(column: pl.Series, mark: DecimalMark | None = None, markers: Sequence[str] = ()) -> Floats:
    """The column as floats: NaN where a value is missing, and infinity where it is not a number."""
    dtype = column.dtype
    if isinstance(dtype, pl.Float64):
        return column.to_numpy()
    if dtype.is_integer():
        return column.cast(pl.Float64).to_numpy()
    text = as_text(column)  # Float32 too, so that its 0.1 is the 0.1 of a config or a CSV
    numbers = text.cast(pl.Float64, strict=False)
    dots_may_group = mark == "," and text.str.contains(".", literal=True).any()
    if numbers.null_count() == text.null_count() and not dots_may_group:
        return numbers.to_numpy()
    text = text.str.strip_chars()
    numbers = (_plain(text, mark) if mark else text).cast(pl.Float64, strict=False)
    missing = text.is_in(["", *markers, *(_CSV_NULLS if mark else ())]).fill_null(True).to_numpy()
    return np.where(missing, np.nan, numbers.fill_null(np.inf).to_numpy())


def _plain(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Rewrites a spreadsheet's numbers in the form that programs read."""
    # A column may differ from its file, as when one was pasted in.
    commas, points = _proves(text, ",", "."), _proves(text, ".", ",")
    if mark != "." and commas != points:
        mark = "," if commas > points else "."
    elif commas and not points:
        mark = ","
    text = text.str.replace("\u2212", "-", literal=True)
    text = text.str.replace(r"^\(([0-9][^()]*)\)$|^([0-9][^-]*)-$", "-${1}${2}")  # as accountants write it
    if mark == "unknown":
        return text
    separators = " '\u00a0\u202f\u2019" + ("." if mark == "," else ",")
    grouped = text.str.contains(_grouped(separators, mark)).fill_null(False)
    text = text.str.replace_all(f"[{separators}]", "").zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True) if mark == "," else text


def judge_numbers(values: Floats, features: Sequence[Feature]) -> Ints:
    """The flaws of `values`, shaped [feature, row]. All columns at once, which keeps a small batch cheap."""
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
            with suppress(ValueError):  # a marker such as "n/a" was met as text
                flaws[index, values[index] == float(marker)] = Flaw.MISSING
    return flaws
