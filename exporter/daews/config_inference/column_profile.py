"""Describes the values of one column: their type, their variety and their markers for missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config_inference import column_names, tuning
from daews.ingest.input_table import NESTED, DecimalMark
from daews.ingest.values.categories import as_text, normalise_categories
from daews.ingest.values.durations import read_durations
from daews.ingest.values.embeddings import read_vectors
from daews.ingest.values.numbers import read_numbers

_EXACT_INTEGERS = 2**53  # A float cannot tell larger whole numbers apart.
# Scripts that are written without spaces have about two characters to a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|(^|\s)\p{L}"
_NESTED_AS_TEXT = r"""^(\[\s*[-+]?[0-9.][-+0-9.eE]*[,\s]+[-+0-9.][-+0-9.eE,\s]*(\]$|…)|\[['"]|\{['"])"""


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    name: str
    values: pl.Series  # They are in time order, as floats or else as text. A missing value is null.
    present: int  # The number of values that are not missing.
    distinct: int
    is_nested: bool  # Whether most values are lists or objects.
    text_markers: tuple[str, ...] = ()  # The texts that recur among numbers, such as `?`.
    vectors: Floats | None = None  # [row, element], if the values are equally long lists of numbers.

    @classmethod
    def from_column(cls, column: pl.Series, mark: DecimalMark | None) -> Self:
        numbers = _as_numbers(column, mark)
        if numbers is None:
            numbers = _as_seconds(column)
        if numbers is not None:
            values = pl.Series(np.where(np.isinf(numbers), np.nan, numbers), nan_to_null=True)
            markers = _recurring_texts(column.filter(np.isinf(numbers)))
            return cls(column.name, values, values.count(), values.drop_nulls().n_unique(), False, markers)
        values = normalise_categories(column, mark)
        present = values.drop_nulls()
        sample = present.head(tuning.TYPE_SAMPLE_ROWS)
        is_nested = 2 * sample.str.contains(f"^{NESTED}|{_NESTED_AS_TEXT}").sum() > len(sample)
        vectors = _as_vectors(column) if is_nested else None
        return cls(column.name, values, len(present), present.n_unique(), is_nested, vectors=vectors)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype == pl.Float64

    @cached_property
    def numbers(self) -> Floats:
        return self.values.drop_nulls().to_numpy() if self.is_numeric else np.empty(0)

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and bool((self.numbers == np.rint(self.numbers)).all())

    @property
    def is_probability(self) -> bool:
        return self.is_numeric and not self.is_whole and self.numbers.min() >= 0 and self.numbers.max() <= 1

    @cached_property
    def categories(self) -> pl.Series:
        """The values as text, spelt as daews spells categories."""
        return normalise_categories(self.values)

    @property
    def could_be_names(self) -> bool:
        """Whether the values could name things, which holds for text and whole numbers."""
        is_plain = self.present > 0 and not (self.is_nested or self.is_prose)
        return is_plain and (self.is_whole or not self.is_numeric)

    @cached_property
    def is_prose(self) -> bool:
        """Whether the values are many different phrases, unlike names, codes or categories."""
        if self.is_numeric or self.is_nested or self.distinct <= min(tuning.MANY_VALUES, self.present / 2):
            return False
        sample = self.values.drop_nulls().head(tuning.TEXT_SAMPLE_ROWS)
        words = float(np.median(sample.str.count_matches(_WORD).to_numpy()))
        if column_names.names_a(self.name, column_names.TEXT):
            return words >= tuning.MIN_NAMED_TEXT_WORDS
        is_varied = self.distinct > min(tuning.MAX_CATEGORIES, self.present / 2)
        return words >= (tuning.MIN_VARIED_TEXT_WORDS if is_varied else tuning.MIN_TEXT_WORDS)

    @property
    def type(self) -> str:
        if self.vectors is not None:
            return "embedding"
        if self.is_prose:
            return "text"
        is_flag = self.is_numeric and self.distinct == 2 and bool(np.isin(self.numbers, (0, 1)).all())
        return "numeric" if self.is_numeric and not is_flag else "categorical"

    @cached_property
    def missing_markers(self) -> list[float]:
        """Conventional markers such as -999, if they repeat and lie far from every other value."""
        if not self.is_numeric or self.distinct < tuning.MIN_DISTINCT_FOR_MARKERS:
            return []
        numbers = self.numbers
        markers = []
        for extreme in {numbers.min(), numbers.max()}.intersection(tuning.MISSING_MARKERS):
            others = numbers[numbers != extreme]
            neighbour = others[np.abs(others - extreme).argmin()]
            is_isolated = abs(extreme - neighbour) > abs(extreme) / 2
            repeats = (numbers == extreme).sum() >= tuning.MIN_MARKER_REPEATS
            if is_isolated and repeats:
                markers.append(float(extreme))
        return sorted(markers)


def _as_numbers(column: pl.Series, mark: DecimalMark | None) -> Floats | None:
    """Returns the column as `read_numbers` does, or None if it holds categories."""
    if column_names.names_a(column.name, column_names.RELEASE):
        return None
    is_typed = column.dtype.is_numeric()
    if not is_typed and column.dtype != pl.String:
        return None
    if not is_typed:
        sample = read_numbers(column.drop_nulls().head(tuning.TYPE_SAMPLE_ROWS), mark)
        if np.isinf(sample).sum() > tuning.MAX_SAMPLE_NON_NUMBERS:
            return None
    numbers = read_numbers(column, mark)
    good, bad = np.isfinite(numbers), np.isinf(numbers)
    if not good.any() or (not is_typed and bad.sum() > tuning.MAX_NON_NUMBERS_PER_NUMBER * good.sum()):
        return None
    is_inexact = np.abs(numbers[good]).min() > _EXACT_INTEGERS
    if is_inexact and not column.dtype.is_float() and as_text(column).str.contains(r"^\d+$").any():
        return None  # Whole numbers of 17 digits are ids.
    if not is_typed:
        text = as_text(column)
        # Outside CSV, a few whole numbers kept as strings are codes. So is anything with a leading zero.
        are_few = text.n_unique() <= min(tuning.MAX_CODES, len(text) / 2)
        are_codes = mark is None and not bad.any() and are_few and (numbers[good] % 1 == 0).all()
        if are_codes or text.str.contains(r"^0\d+$").any():
            return None
    return numbers


def _as_seconds(column: pl.Series) -> Floats | None:
    """Returns the column's seconds, or None if it does not hold durations."""
    if column.dtype not in (pl.Duration, pl.String):
        return None
    sample = column.drop_nulls().head(tuning.TYPE_SAMPLE_ROWS)
    if column.dtype == pl.String and not sample.str.contains(r"\d").any():
        return None
    is_duration = np.isfinite(read_durations(sample)).sum() >= tuning.MIN_DURATION_SHARE * len(sample) > 0
    return read_durations(column) if is_duration else None


def _recurring_texts(non_numbers: pl.Series) -> tuple[str, ...]:
    if non_numbers.dtype != pl.String or non_numbers.is_empty():
        return ()
    counts = non_numbers.str.strip_chars().alias("text").value_counts(sort=True)
    is_word = ~pl.col("text").str.contains(f"(?i)^[-+]?inf|[0-9]|{NESTED}")
    recurring = counts.filter(is_word, pl.col("count") >= tuning.MIN_MARKER_REPEATS)["text"].sort()
    return tuple(recurring) if len(recurring) <= tuning.MAX_TEXT_MARKERS else ()


def _as_vectors(column: pl.Series) -> Floats | None:
    """Returns the column's lists, with NaN in the rows that have none, or None unless they are vectors."""
    vectors, _ = read_vectors(column)
    lengths = vectors.list.len()
    length = lengths.drop_nulls().mode().max() if lengths.count() else 0
    fitting = (lengths == length).fill_null(False)
    if not isinstance(length, int) or length < 2 or fitting.sum() < tuning.MIN_AGREEMENT * column.count():
        return None
    rows = np.full((len(column), length), np.nan, np.float32)
    rows[fitting.to_numpy()] = vectors.filter(fitting).list.to_array(length).to_numpy()
    return rows
