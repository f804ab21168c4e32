"""What the values of a column are like."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config_inference import column_names
from daews.ingest.parsed import NESTED, DecimalMark
from daews.ingest.values.categories import as_text, spell
from daews.ingest.values.numbers import read_numbers

_MARKERS = (-99, -200, -999, -9999, -99999, -32768, -999.9, 999, 9999, 99999, 999.9, 65535)


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    values: pl.Series  # in time order; floats if the column is numeric, else text; null where missing
    present: int
    distinct: int
    is_nested: bool

    @classmethod
    def of(cls, column: pl.Series, mark: DecimalMark | None) -> Self:
        numbers = _as_numbers(column, mark)
        values = spell(column, mark) if numbers is None else pl.Series(numbers, nan_to_null=True)
        present = values.drop_nulls()
        is_nested = numbers is None and 2 * present.str.starts_with(NESTED).sum() > len(present)
        return cls(column.name, values, len(present), present.n_unique(), is_nested)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype == pl.Float64

    @property
    def numbers(self) -> Floats:
        return self.values.drop_nulls().to_numpy() if self.is_numeric else np.empty(0)

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and bool((self.numbers % 1 == 0).all())

    @property
    def is_label(self) -> bool:
        """Whether the values could name things."""
        return self.present > 0 and not self.is_nested and (self.is_whole or not self.is_numeric)

    @property
    def is_prose(self) -> bool:
        if self.is_numeric or self.distinct <= 50:
            return False
        return bool(self.values.drop_nulls().head(1000).str.count_matches(" ").to_numpy().mean() >= 4)

    @property
    def type(self) -> str:
        is_flag = self.is_numeric and self.distinct == 2 and bool(np.isin(self.numbers, (0, 1)).all())
        return "numeric" if self.is_numeric and not is_flag else "categorical"

    def missing_markers(self) -> list[float]:
        """Conventional stand-ins such as -999, where they repeat far from every other value."""
        if not self.is_numeric or self.distinct < 4:
            return []
        numbers, levels = self.numbers, np.unique(self.numbers)
        return [
            float(edge)
            for edge, neighbour in ((levels[0], levels[1]), (levels[-1], levels[-2]))
            if edge in _MARKERS and abs(edge - neighbour) > abs(edge) / 2 and (numbers == edge).sum() >= 3
        ]


def _as_numbers(column: pl.Series, mark: DecimalMark | None) -> Floats | None:
    """The column's numbers, unless it holds categories."""
    if column_names.is_one(column.name, column_names.RELEASE):
        return None
    is_typed = column.dtype.is_numeric()
    if not is_typed and column.dtype != pl.String:
        return None
    if not is_typed and np.isinf(read_numbers(column.drop_nulls().head(200), mark)).sum() > 150:
        return None
    numbers = read_numbers(column, mark)
    good, bad = np.isfinite(numbers), np.isinf(numbers)
    if not good.any() or (not is_typed and bad.sum() > 0.2 * good.sum()):
        return None
    if not is_typed:
        text = as_text(column)
        # Outside CSV, a few whole numbers kept as strings are codes. So is anything with a leading zero.
        are_few = text.n_unique() <= min(100, len(text) / 2)
        are_codes = mark is None and not bad.any() and are_few and (numbers[good] % 1 == 0).all()
        if are_codes or text.str.contains(r"^0\d+$").any():
            return None
    return np.where(good, numbers, np.nan)
