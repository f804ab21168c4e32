"""Tells categories that are new from those that have replaced known ones, as after a renaming."""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, concatenated, ratio, shares
from daews.checkpoint.component import COHORT, COLUMN, OTHER, Axes, Component
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.quality import tuning
from daews.quality.records import CategoryTurnoverRecord, ReferenceCategoriesRecord
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import CategoryBins
from daews.windows.summaries.blocks import column_blocks
from daews.windows.summaries.summary import Summary, ValueCount


def categorical_columns(basis: Basis) -> Ints:
    """Returns the positions of the columns of which the reference has categories."""
    return np.flatnonzero([isinstance(bins, CategoryBins) and bool(bins.known) for bins in basis.bins])


def allow_new_values(model: Model, names: tuple[str, ...]) -> Bools:
    """Marks the columns in which the config says that new values are normal."""
    return np.array([name in model.features and model.features[name].allow_new_values for name in names])


def other_bins(basis: Basis, columns: Ints) -> Ints:
    """Returns the bin that holds the rare and the unseen values of each of these categorical columns."""
    return np.array([len(basis.bins[column].shares) - 1 for column in columns], np.int64)


def _absent_after(absent: Floats, counts: Floats, usual: Floats) -> Floats:
    """Adds one window to the number of values in a row among which each category has been absent."""
    values = counts.sum(axis=-1, keepdims=True)
    still_absent: Floats = (absent + values) * (counts <= tuning.ABSENT_CATEGORY_SHARE * usual * values)
    return still_absent


@dataclass(frozen=True)
class ReferenceCategories(Storable, record=ReferenceCategoriesRecord):
    """Arrays are [cohort, categorical column, bin]."""

    shares: Floats  # 0 in the bin of the rare values, which cannot be seen to vanish
    gone_after: Floats  # a category has vanished once so many values in a row lack it

    @classmethod
    def fit(cls, basis: Basis, histograms: Floats) -> Self:
        """Fits to a reference's histograms, [window, cohort, column, bin]."""
        columns, parts = categorical_columns(basis), []
        for block in column_blocks(len(basis.names), histograms.shape):
            inside = columns[(block.start <= columns) & (columns < block.stop)]
            counts = histograms[:, :, block if len(inside) else slice(0)][:, :, inside - block.start]
            parts.append(cls._fit_block(basis, counts, inside))
        return concatenated(parts, axis=1)

    @classmethod
    def _fit_block(cls, basis: Basis, counts: Floats, columns: Ints) -> Self:
        named = shares(counts.sum(axis=0))
        named[:, np.arange(len(columns)), other_bins(basis, columns)] = 0
        absent = longest = np.zeros(named.shape, np.float32)
        for window in counts if len(columns) else ():
            absent = _absent_after(absent, window, named)
            longest = np.maximum(longest, absent)
        by_chance = ratio(tuning.VANISHED_CATEGORY_VALUES, named)
        return cls(named, np.maximum(tuning.LONGEST_ABSENCE_FACTOR * longest, by_chance))


class UnseenCategories(NamedTuple):
    """The categories that the reference lacks. Arrays are [window, cohort, column]."""

    present: Bools  # they were found to be new, and have not stopped coming
    # These three hold only where they are beyond the limit of the check `unseen`.
    replacing: Bools  # known categories vanished when they came
    new: Bools  # the known categories are still there
    undecided: Bools  # it is too early to say
    since: Ints  # the start of the window from which they have come

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Self:
        present, replacing, new, undecided = np.zeros((4, *shape), bool)
        return cls(present, replacing, new, undecided, np.zeros(shape, np.int64))


@dataclass
class CategoryTurnover(Component, record=CategoryTurnoverRecord):
    """For how many values each known category has been absent, and unseen ones have been present."""

    values: Annotated[Floats, Axes(COHORT, COLUMN)]  # since unseen categories began to come
    unseen: Annotated[Floats, Axes(COHORT, COLUMN)]  # of those values, beyond the usual share
    since: Annotated[Ints, Axes(COHORT, COLUMN)]
    are_new: Annotated[Bools, Axes(COHORT, COLUMN)]  # as was found in some window since then
    # The other axes are those of ReferenceCategories, so another reference starts it anew.
    absent: Annotated[Floats, Axes(COHORT, OTHER, OTHER)] = field(default_factory=lambda: np.zeros((0, 0, 0)))

    @classmethod
    def empty(cls, columns: int) -> Self:
        return cls(
            np.zeros((0, columns)),
            np.zeros((0, columns)),
            np.zeros((0, columns), np.int64),
            np.zeros((0, columns), bool),
        )

    def forget_absences(self) -> None:
        self.absent = np.zeros((0, 0, 0))

    def advance(
        self,
        reference: ReferenceCategories,
        sources: Ints,
        columns: Ints,
        starts: Ints,
        histograms: Floats,
        excess: Floats,
        breached: Bools,
    ) -> UnseenCategories:
        """`excess` is the share of unseen values beyond the usual one. It has the axes of the result."""
        found = UnseenCategories.none(breached.shape)
        usual, gone_after = reference.shares[sources], reference.gone_after[sources]
        if self.absent.shape != usual.shape:
            self.absent = np.zeros(usual.shape, np.float32)
        for window, start in enumerate(starts.tolist()):
            counts = histograms[window][:, columns]
            self.absent = _absent_after(self.absent, counts, usual)
            self._count_unseen(histograms[window, :, : excess.shape[-1]].sum(axis=-1), excess[window], start)
            found.present[window], found.since[window] = self.are_new, self.since
            if not breached[window].any():
                continue
            values = self.values[:, columns, None]
            # A category that had left before the unseen ones came, as with the season, was not replaced.
            left_together = self.absent - values <= gone_after
            vanished = left_together & (np.minimum(self.absent, values) >= gone_after)
            vanishing = vanished | (left_together & (self.absent >= tuning.VANISHING_SHARE * values))
            unseen_share = np.minimum(ratio(self.unseen, self.values)[:, columns], usual.sum(axis=-1))
            needed = tuning.REPLACED_SHARE * unseen_share
            cells = breached[window][:, columns]
            # Categories that have come beside all the known ones stay new, whichever of those leaves later.
            unsettled = cells & ~self.are_new[:, columns]
            found.replacing[window][:, columns] = unsettled & ((usual * vanished).sum(axis=-1) > needed)
            # The window in which a renaming began still has the old name, so it decides nothing.
            cells = cells & (self.since[:, columns] < start)
            found.new[window][:, columns] = cells & ((usual * vanishing).sum(axis=-1) <= needed)
            self.are_new = found.present[window] = self.are_new | found.new[window]
        found.undecided[:] = breached & ~(found.replacing | found.present)
        return found

    def _count_unseen(self, values: Floats, excess: Floats, start: int) -> None:
        self.since = np.where(self.values > 0, self.since, start)
        self.values = self.values + values
        self.unseen = self.unseen + excess * values
        # They have stopped coming once a window lacks them in which several were to be expected.
        expected = values * ratio(self.unseen, self.values)
        stopped = (excess <= 0) & (expected >= tuning.UNSEEN_VALUES_EXPECTED)
        stopped |= self.unseen < tuning.MIN_UNSEEN_SHARE * self.values
        self.values, self.unseen = self.values * ~stopped, self.unseen * ~stopped
        self.are_new = self.are_new & ~stopped


def without_new_values(summary: Summary, basis: Basis, usual: Floats, columns: Bools) -> Summary:
    """Returns the summary with only the usual share of unseen values in these columns, [window, column].

    `usual` is that share in `all`. The detectors then see only the known categories.
    """
    chosen = np.flatnonzero(columns.any(axis=0))
    if not len(chosen):
        return summary
    unseen = summary.value_tallies[..., chosen, ValueCount.UNSEEN]
    # Every cohort keeps the same share of them, so that `all` stays the sum of the others.
    known = summary.counts[:, 0, chosen].sum(axis=-1) - unseen[:, 0]
    kept = ratio(known * usual[:, chosen], (1 - usual[:, chosen]) * unseen[:, 0], otherwise=1)
    dropped = np.maximum(1 - kept, 0) * columns[:, chosen]
    counts = summary.counts.copy()
    counts[:, :, chosen, other_bins(basis, chosen)] -= unseen * dropped[:, None]
    return replace(summary, counts=np.maximum(counts, 0))
