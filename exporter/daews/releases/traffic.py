"""Counts which release served which cohorts, and finds where a release saw no fair sample of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.ingest.batch import value_column
from daews.releases import tuning
from daews.releases.scale import ReleaseBins
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.summaries.bins import LARGEST
from daews.windows.summaries.summarise import BUCKET, BUCKETS, PLACES


@dataclass(frozen=True)
class ReleaseTraffic:
    """The rows of some windows by release.

    Arrays are [window, release, cohort, ...]. Cohort 0 is not `all` here: it holds the rows that are in no
    cohort of the first split.
    """

    answers: pl.DataFrame  # see `ClosedWindows.answers`
    releases: Ints  # each row's release, numbered from 0
    shape: tuple[int, int, int]

    @cached_property
    def _cells(self) -> tuple[Ints, Bools]:
        """Two arrays of [split, row]: the window and cohort as one number, and whether the row counts."""
        places = self.answers[PLACES].to_numpy().T[:-1].astype(np.int64)
        places = places if len(places) else np.zeros((1, self.answers.height), np.int64)
        counted = places > 0
        counted[0] = True
        return self.answers[WINDOW].to_numpy() * self.shape[2] + places, counted

    def _histogram(self, chosen: Bools, bins: Ints, size: int, weights: Floats | None = None) -> Floats:
        """Counts the `chosen` rows as [window, cohort, bin]. `bins` and `weights` cover only those rows."""
        cells, counted = (array[:, chosen] for array in self._cells)
        windows, _, cohorts = self.shape
        weights = None if weights is None else np.broadcast_to(weights, cells.shape)[counted]
        sums = np.bincount((cells * size + bins)[counted], weights, windows * cohorts * size)
        return sums.reshape(windows, cohorts, size).astype(float)

    @cached_property
    def rows(self) -> Floats:
        return self._histogram(np.ones(len(self.releases), bool), self.releases, self.shape[1]).swapaxes(1, 2)

    def histograms(self, name: str, scale: ReleaseBins, release: int) -> tuple[Floats, Floats]:
        """Returns one release's histograms of a column, as [window, cohort, fine bin], and its sums."""
        values = self.answers[value_column(name)]
        chosen = values.is_not_null().to_numpy() & (self.releases == release)
        values = values.filter(chosen)
        numbers = (
            values.to_numpy().clip(-LARGEST, LARGEST) if values.dtype.is_numeric() else np.zeros(len(values))
        )
        totals = self._histogram(chosen, np.zeros(len(values), np.int64), 1, numbers)[..., 0]
        return self._histogram(chosen, scale.place(values), scale.size).astype(np.float32), totals

    @cached_property
    def unevenness(self) -> Floats:
        """The standard error, relative to one row's, that a release has from serving only some devices."""
        errors = np.zeros(self.shape)
        if BUCKET not in self.answers or self.shape[1] < 2:
            return errors
        buckets = self.answers[BUCKET].to_numpy()
        overall_shares = shares(self._histogram(np.ones(len(buckets), bool), buckets, BUCKETS))
        for release in range(self.shape[1]):
            chosen = self.releases == release
            release_shares = shares(self._histogram(chosen, buckets[chosen], BUCKETS))
            errors[:, release] = np.linalg.norm(release_shares - overall_shares, axis=-1)
        return errors * (self.rows > 0)

    def confounded(self, cohort_index: CohortIndex) -> Bools:
        """Marks the cells in which a release has no fair sample, because another split routes rows to it."""
        confounded = np.zeros(self.shape, bool)
        splits = np.maximum(cohort_index.splits, 0)
        for members in cohort_index.groups():
            if cohort_index.releases[members[0]]:
                continue
            rows = self.rows[..., members]
            release_rows = rows.sum(axis=-1, keepdims=True)
            cohort_rows = rows.sum(axis=1, keepdims=True)
            expected = release_rows * ratio(cohort_rows, cohort_rows.sum(axis=-1, keepdims=True))
            chi_square = ratio((rows - expected) ** 2, expected).sum(axis=-1)
            freedom = (cohort_rows > 0).sum(axis=-1)
            excess = chi_square - freedom - tuning.ROUTING_STANDARD_DEVIATIONS * np.sqrt(2 * freedom)
            routed = excess > tuning.ROUTING_CHI_SQUARE_PER_ROW * release_rows[..., 0]
            confounded |= routed[..., None] & (splits != splits[members[0]])
        return confounded


def first_split(cohort_index: CohortIndex) -> Bools:
    """Marks the cohorts of a `ReleaseTraffic` that together hold each row once."""
    return (np.array(cohort_index.splits) <= 0) & ~cohort_index.releases
