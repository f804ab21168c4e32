"""Which release served which cohorts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.ingest.batch import value_column
from daews.releases.scale import ReleaseBins
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.summaries.bins import LARGEST
from daews.windows.summaries.summarise import BUCKET, BUCKETS, PLACES

_SKEW = 0.01  # chi-square per row, beyond chance


@dataclass(frozen=True)
class ReleaseTraffic:
    """Arrays are [window, release, cohort, ...], where cohort 0 has the rows outside the first split."""

    answers: pl.DataFrame  # as `Closed` has them
    releases: Ints  # of each row, from 0
    shape: tuple[int, int, int]

    @cached_property
    def _cells(self) -> tuple[Ints, Bools]:
        """[split, row]: the window and cohort as one number, and whether the row counts there."""
        places = self.answers[PLACES].to_numpy().T[:-1].astype(np.int64)
        places = places if len(places) else np.zeros((1, self.answers.height), np.int64)
        counted = places > 0
        counted[0] = True
        return self.answers[WINDOW].to_numpy() * self.shape[2] + places, counted

    def _tally(self, chosen: Bools, bins: Ints, size: int, weights: Floats | None = None) -> Floats:
        """[window, cohort, bin] of the chosen rows, which the other arguments are of."""
        (cells, counted), (windows, _, cohorts) = (each[:, chosen] for each in self._cells), self.shape
        weights = None if weights is None else np.broadcast_to(weights, cells.shape)[counted]
        sums = np.bincount((cells * size + bins)[counted], weights, windows * cohorts * size)
        return sums.reshape(windows, cohorts, size).astype(float)

    @cached_property
    def rows(self) -> Floats:
        return self._tally(np.ones(len(self.releases), bool), self.releases, self.shape[1]).swapaxes(1, 2)

    def histograms(self, name: str, scale: ReleaseBins, release: int) -> tuple[Floats, Floats]:
        """Of one release, as [window, cohort, fine bin]; and the sums of its numbers."""
        values = self.answers[value_column(name)]
        chosen = values.is_not_null().to_numpy() & (self.releases == release)
        values = values.filter(chosen)
        numbers = (
            values.to_numpy().clip(-LARGEST, LARGEST) if values.dtype.is_numeric() else np.zeros(len(values))
        )
        totals = self._tally(chosen, np.zeros(len(values), np.int64), 1, numbers)[..., 0]
        return self._tally(chosen, scale.place(values), scale.size).astype(np.float32), totals

    @cached_property
    def unevenness(self) -> Floats:
        """The standard error, relative to one row's, that comes of having only some of the devices."""
        found = np.zeros(self.shape)
        if BUCKET not in self.answers or self.shape[1] < 2:
            return found
        buckets = self.answers[BUCKET].to_numpy()
        whole = shares(self._tally(np.ones(len(buckets), bool), buckets, BUCKETS))
        for release in range(self.shape[1]):
            own = shares(self._tally(chosen := self.releases == release, buckets[chosen], BUCKETS))
            found[:, release] = np.linalg.norm(own - whole, axis=-1)
        return found * (self.rows > 0)

    def confounded(self, cohort_index: CohortIndex) -> Bools:
        """Cells in which a release has no fair sample of the rows, as it is routed by another split."""
        found, splits = np.zeros(self.shape, bool), np.maximum(cohort_index.splits, 0)
        for members in cohort_index.groups():
            if cohort_index.releases[members[0]]:
                continue
            rows = self.rows[..., members]
            own, whole = rows.sum(axis=-1, keepdims=True), rows.sum(axis=1, keepdims=True)
            fair = own * ratio(whole, whole.sum(axis=-1, keepdims=True))
            freedom = (whole > 0).sum(axis=-1)
            excess = ratio((rows - fair) ** 2, fair).sum(axis=-1) - freedom - 4 * np.sqrt(2 * freedom)
            found |= (excess > _SKEW * own[..., 0])[..., None] & (splits != splits[members[0]])
        return found


def first_split(cohort_index: CohortIndex) -> Bools:
    """The cells of a `Traffic` that hold each row once."""
    return (np.array(cohort_index.splits) <= 0) & ~cohort_index.releases
