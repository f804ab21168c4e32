"""Everything that turns rows into numbers: the bins of each column, and the joint maps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.record import Storable
from daews.config.schema import Derived, Model
from daews.ingest.batch import TIME, value_column
from daews.windows.records import BasisRecord
from daews.windows.summaries import embedding
from daews.windows.summaries.bins import LARGEST, Bins, CategoryBins, NumericBins, category_bins, numeric_bins
from daews.windows.summaries.embedding import EmbeddedRows, EmbeddingSpace
from daews.windows.summaries.joint import JointFeatures, fit_joint
from daews.windows.summaries.row_order import PreviousRows

_MOST_VALUES = 2_000_000  # of the reference that joint maps and resting values are fitted on
_RESTS = 0.4


@dataclass(frozen=True)
class Basis(Storable, record=BasisRecord):
    names: tuple[str, ...]
    bins: tuple[Bins, ...]
    width: int  # histograms are padded to this many bins
    spaces: tuple[
        EmbeddingSpace, ...
    ] = ()  # an embedding counts as a numeric column: its distance from the centroid
    joint: JointFeatures | None = None
    resting: Bools | None = (
        None  # [numeric column, bin]: values usually repeat there, as at a detection limit
    )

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

    def positions(self, names: Iterable[str]) -> Ints:
        return np.array([self.names.index(name) for name in names], np.int64)

    def leaving_one_out(self) -> "Basis":
        """For the reference's own rows: a value that it has only once is unseen by the other rows."""
        bins = tuple(
            replace(each, known=each.known[: each.repeated] or ("",))
            if isinstance(each, CategoryBins) and each.known
            else each
            for each in self.bins
        )
        return replace(self, bins=bins)

    @property
    def terms(self) -> list[int]:
        """How many sums the joint maps keep, and each embedding."""
        return [self.joint.width if self.joint else 0, *[embedding.WIDTH] * len(self.spaces)]

    def split_terms(self, sums: Floats) -> tuple[Floats, list[Floats]]:
        joint, *spaces = np.split(sums, np.cumsum(self.terms)[:-1], axis=-1)
        return joint, spaces

    def embed(self, rows: pl.DataFrame) -> dict[int, EmbeddedRows]:
        return {
            space.column: space.read(rows[value_column(self.names[space.column])]) for space in self.spaces
        }

    def values(self, rows: pl.DataFrame, embedded: dict[int, EmbeddedRows]) -> Floats:
        """The numeric columns as [column, row], with NaN for what is unusable."""
        columns = [
            embedded[column].distances
            if column in embedded
            else rows[value_column(self.names[column])].to_numpy()
            for column in self.numeric
        ]
        values = np.array(columns, np.float64).reshape(len(columns), rows.height)
        return values.clip(-LARGEST, LARGEST, out=values)

    def place(self, rows: pl.DataFrame, values: Floats) -> Ints:
        """Each value's bin as [column, row]; an unusable one gets `width`."""
        placed = np.empty((len(self.names), rows.height), np.uint8)
        numbers = iter(values)
        for out, name, bins in zip(placed, self.names, self.bins, strict=True):
            if isinstance(bins, NumericBins):
                out[:] = bins.place(next(numbers))
            else:
                column = rows[value_column(name)]
                out[:] = np.where(column.is_null(), self.width, bins.place(column))
        placed[self.numeric] = np.where(np.isnan(values), np.uint8(self.width), placed[self.numeric])
        return placed

    def scores(self, placed: Ints) -> Floats:
        """Normal scores of the numeric columns as [column, row], with NaN for what is unusable."""
        scores = [
            table.take(placed[column])
            for table, column in zip(self._normal_scores, self.numeric, strict=True)
        ]
        return np.array(scores, np.float32).reshape(len(scores), placed.shape[1])


def fit_basis(model: Model, rows: pl.DataFrame) -> Basis:
    """`rows` is a reference in time order. With no rows, every column has a single bin."""
    bins: list[Bins] = []
    spaces = []
    for position, (name, feature) in enumerate(model.columns.items()):
        column = rows[value_column(name)]
        if feature.type == "embedding":
            spaces.append(space := embedding.fit_space(position, column, model.bins))
            bins.append(numeric_bins(space.read(column).distances, model.bins))
        elif feature.type == "numeric":
            bins.append(numeric_bins(column.to_numpy(), model.bins))
        else:
            bins.append(category_bins(column, model.bins))
    basis = Basis(tuple(model.columns), tuple(bins), model.bins, tuple(spaces))
    if rows.is_empty() or isinstance(model, Derived):
        return basis
    basis = replace(basis, resting=_resting(model, basis, rows.tail(_MOST_VALUES // len(bins))))
    rows = rows.gather_every(-(-rows.height * len(bins) // _MOST_VALUES))
    scores = basis.scores(basis.place(rows, basis.values(rows, basis.embed(rows))))
    scores[np.isin(basis.numeric, [space.column for space in spaces])] = np.nan  # they have their own layer
    scores[np.isin(basis.numeric, basis.positions(model.per_release))] = np.nan  # a release relates them anew
    return replace(basis, joint=fit_joint(scores, rows[TIME].to_numpy(), model.bins))


def _resting(model: Model, basis: Basis, rows: pl.DataFrame) -> Bools:
    values = basis.values(rows, basis.embed(rows))
    steps = PreviousRows(values[:, :0]).follow(rows, values, model)
    slots = basis.width + 1
    cells = basis.place(rows, values)[basis.numeric] + slots * np.arange(len(values))[:, None]
    flat, taken = (
        np.bincount(cells[marks], minlength=slots * len(values)) for marks in (steps.flat, steps.taken)
    )
    # A coarse column repeats anywhere. It has no place to rest, and its usual share of repeats judges it.
    resting: Bools = (flat > _RESTS * taken + 2).reshape(-1, slots)
    share = (resting * taken.reshape(-1, slots)).sum(axis=1) / np.maximum(steps.taken.sum(axis=1), 1)
    resting[share >= 0.5] = False
    return resting
