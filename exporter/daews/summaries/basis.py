"""Everything that turns rows into numbers: the bins of each column, and the joint maps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.schema import Derived, Model
from daews.ingest.batch import TIME, value_column
from daews.summaries.bins import LARGEST, Bins, CategoryBins, NumericBins, category_bins, numeric_bins
from daews.summaries.joint import Joint, fit_joint

_MOST_JOINT_VALUES = 2_000_000


@dataclass(frozen=True)
class Basis:
    names: tuple[str, ...]
    bins: tuple[Bins, ...]
    width: int  # histograms are padded to this many bins
    joint: Joint | None = None

    @cached_property
    def numeric(self) -> Ints:
        return np.flatnonzero([isinstance(bins, NumericBins) for bins in self.bins])

    @cached_property
    def numeric_bins(self) -> list[NumericBins]:
        return [bins for bins in self.bins if isinstance(bins, NumericBins)]

    @cached_property
    def _normal_scores(self) -> Floats:
        table = np.full((len(self.numeric), self.width + 1), np.nan, np.float32)
        for row, bins in zip(table, self.numeric_bins, strict=True):
            row[: len(bins.shares)] = bins.normal_scores()
        return table

    def leaving_one_out(self) -> "Basis":
        """For the reference's own rows: a value that it has only once is unseen by the other rows."""
        bins = tuple(
            replace(each, known=each.known[: each.repeated] or ("",))
            if isinstance(each, CategoryBins) and each.known
            else each
            for each in self.bins
        )
        return replace(self, bins=bins)

    def values(self, rows: pl.DataFrame) -> Floats:
        """The numeric columns as [column, row], with NaN for what is unusable."""
        columns = [rows[value_column(self.names[column])].to_numpy() for column in self.numeric]
        return np.array(columns, np.float64).reshape(len(columns), rows.height).clip(-LARGEST, LARGEST)

    def place(self, rows: pl.DataFrame, values: Floats) -> Ints:
        """Each value's bin as [column, row]; an unusable one gets `width`."""
        placed = np.empty((len(self.names), rows.height), np.uint8)
        numbers = iter(values)
        for out, name, bins in zip(placed, self.names, self.bins, strict=True):
            column = rows[value_column(name)]
            out[:] = bins.place(next(numbers)) if isinstance(bins, NumericBins) else bins.place(column)
            if column.has_nulls():
                out[column.is_null().to_numpy()] = self.width
        return placed

    def scores(self, placed: Ints) -> Floats:
        """Normal scores of the numeric columns as [column, row], with NaN for what is unusable."""
        return np.take_along_axis(self._normal_scores, placed[self.numeric], axis=1)


def fit_basis(model: Model, rows: pl.DataFrame) -> Basis:
    """`rows` is a reference in time order. With no rows, every column has a single bin."""
    bins = tuple(
        numeric_bins(rows[value_column(name)].to_numpy(), model.bins)
        if feature.type == "numeric"
        else category_bins(rows[value_column(name)], model.bins)
        for name, feature in model.columns.items()
    )
    basis = Basis(tuple(model.columns), bins, model.bins)
    if rows.is_empty() or isinstance(model, Derived):
        return basis
    rows = rows.gather_every(-(-rows.height * len(bins) // _MOST_JOINT_VALUES))
    scores = basis.scores(basis.place(rows, basis.values(rows)))
    return replace(basis, joint=fit_joint(scores, rows[TIME].to_numpy(), model.bins))
