"""The basis turns rows into numbers. It holds each column's bins, the joint features and the embeddings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, shares
from daews.checkpoint.record import Storable
from daews.config.schema import Derived, Model
from daews.ingest.batch import TIME, value_column
from daews.ingest.values.texts import SCRIPTS
from daews.windows import tuning
from daews.windows.records import BasisRecord
from daews.windows.summaries import embedding
from daews.windows.summaries.bins import LARGEST, Bins, CategoryBins, NumericBins, category_bins, numeric_bins
from daews.windows.summaries.embedding import EmbeddedRows, EmbeddingSpace
from daews.windows.summaries.joint import JointFeatures, fit_joint
from daews.windows.summaries.jumps import JumpLimits, fit_jump_limits
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.vocabulary import Vocabulary, fit_vocabulary

_MAX_FITTED_VALUES = 2_000_000  # joint features and resting bins are fitted on so many of the reference
_MAX_FITTED_TEXTS = 20_000  # likewise a text column's space and bins


@dataclass(frozen=True)
class Basis(Storable, record=BasisRecord):
    """What a reference fixes about summarising, so that all windows are comparable."""

    names: tuple[str, ...]  # of the columns
    bins: tuple[Bins, ...]
    width: int  # histograms are padded to this many bins
    # One for each embedding. An embedding also counts as a numeric column: its distance from the centroid.
    spaces: tuple[EmbeddingSpace, ...] = ()
    joint: JointFeatures | None = None
    # [numeric column, bin]: values usually repeat in this bin, as at a detection limit.
    resting: Bools | None = None
    # One for each text, which has a space too. Its numeric column is its share of new words.
    vocabularies: tuple[Vocabulary, ...] = ()
    jump_limits: JumpLimits | None = None  # only with a brief reference

    @cached_property
    def numeric(self) -> Ints:
        """The positions of the numeric columns."""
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
        """Returns the basis for the reference's own rows, in which a value that occurs once is unseen."""
        bins = list(self.bins)
        for position, column_bins in enumerate(bins):
            if isinstance(column_bins, CategoryBins) and column_bins.known:
                # With no known value at all, the check for unseen values would be off.
                known = column_bins.known[: column_bins.repeated] or ("",)
                bins[position] = replace(column_bins, known=known)
        return replace(self, bins=tuple(bins))

    @property
    def terms(self) -> list[int]:
        """How many sums a summary keeps for the joint features, and then for each embedding."""
        return [self.joint.width if self.joint else 0, *[embedding.WIDTH] * len(self.spaces)]

    def split_terms(self, sums: Floats) -> tuple[Floats, list[Floats]]:
        """Splits `Summary.waves` into the joint features' part and each embedding's."""
        joint, *spaces = np.split(sums, np.cumsum(self.terms)[:-1], axis=-1)
        return joint, spaces

    def embed(self, rows: pl.DataFrame) -> dict[int, EmbeddedRows]:
        """Projects the rows' embeddings and texts, and returns them by the position of their column."""
        vocabularies = {vocabulary.column: vocabulary for vocabulary in self.vocabularies}
        embedded = {}
        for space in self.spaces:
            column = rows[value_column(self.names[space.column])]
            if vocabulary := vocabularies.get(space.column):
                embedded[space.column] = vocabulary.embed(space, column, rows[TIME].to_numpy())
            else:
                embedded[space.column] = space.read(column)
        return embedded

    def values(self, rows: pl.DataFrame, embedded: dict[int, EmbeddedRows]) -> Floats:
        """Returns the numeric columns as [column, row], with NaN for an unusable value."""
        values = np.empty((len(self.numeric), rows.height))
        for out, column in zip(values, self.numeric.tolist(), strict=True):
            if column in embedded:
                numbers = embedded[column].distances
            else:
                numbers = rows.get_column(value_column(self.names[column])).to_numpy()
            numbers.clip(-LARGEST, LARGEST, out=out)
        return values

    def place(self, rows: pl.DataFrame, values: Floats) -> Ints:
        """Returns each value's bin as [column, row]. An unusable value gets the bin `width`."""
        placed = np.empty((len(self.names), rows.height), np.uint8)
        numbers = iter(values)
        for out, name, bins in zip(placed, self.names, self.bins, strict=True):
            if isinstance(bins, NumericBins):
                column_values = next(numbers)
                out[:] = bins.place(column_values)
                np.copyto(out, self.width, where=np.isnan(column_values))
            else:
                column = rows[value_column(name)]
                out[:] = np.where(column.is_null(), self.width, bins.place(column))
        return placed

    def scores(self, placed: Ints) -> Floats:
        """Returns the numeric columns' normal scores as [column, row], with NaN for an unusable value."""
        scores = np.empty((len(self.numeric), placed.shape[1]), np.float32)
        for out, table, column in zip(scores, self._normal_scores, self.numeric, strict=True):
            table.take(placed[column], out=out, mode="wrap")  # the default mode would copy `out`
        return scores


def fit_basis(model: Model, rows: pl.DataFrame) -> Basis:
    """Fits a basis to a reference's rows, in time order. With no rows, every column has a single bin."""
    bins: list[Bins] = []
    spaces, vocabularies = [], []
    for position, (name, feature) in enumerate(model.columns.items()):
        column = rows[value_column(name)]
        if feature.type == "embedding":
            space = embedding.fit_space(position, column, model.bins)
            spaces.append(space)
            bins.append(numeric_bins(space.read(column).distances, model.bins))
        elif feature.type == "text":
            times, step = rows[TIME].to_numpy(), rows.height // _MAX_FITTED_TEXTS + 1
            vocabularies.append(fit_vocabulary(position, column, times))
            vectors, new_words = vocabularies[-1].read(column.gather_every(step), times[::step])
            spaces.append(embedding.fit_space(position, vectors, model.bins, region="topic"))
            bins.append(numeric_bins(new_words, model.bins))
        elif feature.type == "numeric":
            bins.append(numeric_bins(column.to_numpy(), model.bins))
        elif name in model.descriptors:
            bins.append(_script_bins(column, model.bins))
        else:
            bins.append(category_bins(column, model.bins))
    basis = Basis(
        tuple(model.columns), tuple(bins), model.bins, tuple(spaces), vocabularies=tuple(vocabularies)
    )
    if rows.is_empty() or isinstance(model, Derived):
        return basis
    basis = replace(basis, resting=_resting_bins(model, basis, rows.tail(_MAX_FITTED_VALUES // len(bins))))
    rows = rows.gather_every(-(-rows.height * len(bins) // _MAX_FITTED_VALUES))
    scores = basis.scores(basis.place(rows, basis.values(rows, basis.embed(rows))))
    # Embeddings have their own layer, and each release relates its predictions to the features differently.
    scores[np.isin(basis.numeric, [space.column for space in spaces])] = np.nan
    scores[np.isin(basis.numeric, basis.positions(model.per_release))] = np.nan
    return replace(basis, joint=fit_joint(scores, rows[TIME].to_numpy(), model.bins))


def with_jump_limits(model: Model, basis: Basis, rows: pl.DataFrame) -> Basis:
    """Returns the basis with which summaries also hold the jumps between rows. `rows` are in time order."""
    rows = rows.tail(_MAX_FITTED_VALUES // len(basis.bins))
    values = basis.values(rows, basis.embed(rows))
    steps = PreviousRows(values[:, :0]).add_rows(rows, values, model)
    return replace(basis, jump_limits=fit_jump_limits(steps))


def _script_bins(scripts: pl.Series, count: int) -> CategoryBins:
    """Every script has a bin, and none is unseen: a new language is drift, and no fault of the schema."""
    seen = category_bins(scripts, count)
    names = tuple(dict.fromkeys([*seen.names, *SCRIPTS]))[: count - 1]
    sizes = np.bincount(replace(seen, names=names).place(scripts.drop_nulls()), minlength=len(names) + 1)
    return CategoryBins(names, shares(sizes.astype(float)), rows=seen.rows)


def _resting_bins(model: Model, basis: Basis, rows: pl.DataFrame) -> Bools:
    """Finds the bins in which the reference's values usually repeat, as [numeric column, bin]."""
    values = basis.values(rows, basis.embed(rows))
    steps = PreviousRows(values[:, :0]).add_rows(rows, values, model)
    slots = basis.width + 1
    cells = basis.place(rows, values)[basis.numeric] + slots * np.arange(len(values))[:, None]
    repeats = np.bincount(cells[steps.flat], minlength=slots * len(values)).reshape(-1, slots)
    taken = np.bincount(cells[steps.taken], minlength=slots * len(values)).reshape(-1, slots)
    resting: Bools = repeats > tuning.RESTING_REPEAT_SHARE * taken + tuning.RESTING_EXTRA_REPEATS
    # A coarse column repeats in every bin. It is judged by its usual share of repeats instead.
    share = (resting * taken).sum(axis=1) / np.maximum(steps.taken.sum(axis=1), 1)
    resting[share >= tuning.COARSE_COLUMN_SHARE] = False
    # Different texts may have the same length or share of new words, so those repeats are no flat line.
    resting[np.isin(basis.numeric, basis.positions([*model.descriptors, *model.texts]))] = True
    return resting
