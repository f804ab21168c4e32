"""Which release served which cohorts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio
from daews.ingest.batch import value_column
from daews.releases.scale import Scale
from daews.summaries.roster import Roster
from daews.summaries.summarise import PLACES
from daews.summaries.windows import WINDOW

_SKEW = 0.01  # chi-square per row, beyond chance


@dataclass(frozen=True)
class Traffic:
    """Arrays are [window, release, cohort, ...], where cohort 0 has the rows outside the first split."""

    answers: pl.DataFrame  # as `Closed` has them
    releases: Ints  # of each row, from 0
    shape: tuple[int, int, int]

    @cached_property
    def _keys(self) -> tuple[Ints, Bools]:
        """Each row's cell in each split, and whether it counts there."""
        places = self.answers[PLACES].to_numpy().T[:-1].astype(np.int64)
        places = places if len(places) else np.zeros((1, self.answers.height), np.int64)
        counted = places > 0
        counted[0] = True
        return (self.answers[WINDOW].to_numpy() * self.shape[1] + self.releases) * self.shape[
            2
        ] + places, counted

    @cached_property
    def rows(self) -> Floats:
        keys, counted = self._keys
        return (
            np.bincount(keys[counted], minlength=int(np.prod(self.shape))).reshape(self.shape).astype(float)
        )

    def histograms(self, name: str, scale: Scale, release: int) -> tuple[Floats, Floats]:
        """Of one release, as [window, cohort, fine bin]; and the sums of its numbers."""
        values = self.answers[value_column(name)]
        chosen = values.is_not_null().to_numpy() & (self.releases == release)
        (keys, counted), values = (each[:, chosen] for each in self._keys), values.filter(chosen)
        windows, releases, cohorts = self.shape
        cells = keys // (releases * cohorts) * cohorts + keys % cohorts
        slots = (cells * scale.size + scale.place(values))[counted]
        counts = np.bincount(slots, minlength=windows * cohorts * scale.size).astype(np.float32)
        numbers = values.to_numpy() if values.dtype.is_numeric() else np.zeros(len(values))
        totals = np.bincount(
            cells[counted], np.broadcast_to(numbers, cells.shape)[counted], windows * cohorts
        )
        return counts.reshape(windows, cohorts, -1), totals.reshape(windows, cohorts)

    def confounded(self, roster: Roster) -> Bools:
        """Cells in which a release has no fair sample of the rows, as it is routed by another split."""
        found, splits = np.zeros(self.shape, bool), np.maximum(roster.splits, 0)
        for members in roster.groups():
            if roster.releases[members[0]]:
                continue
            rows = self.rows[..., members]
            own, whole = rows.sum(axis=-1, keepdims=True), rows.sum(axis=1, keepdims=True)
            fair = own * ratio(whole, whole.sum(axis=-1, keepdims=True))
            freedom = (whole > 0).sum(axis=-1)
            excess = ratio((rows - fair) ** 2, fair).sum(axis=-1) - freedom - 4 * np.sqrt(2 * freedom)
            found |= (excess > _SKEW * own[..., 0])[..., None] & (splits != splits[members[0]])
        return found


def first_split(roster: Roster) -> Bools:
    """The cells of a `Traffic` that hold each row once."""
    return (np.array(roster.splits) <= 0) & ~roster.releases
