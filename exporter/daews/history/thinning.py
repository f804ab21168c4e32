"""Decides at which resolution the store keeps an entry of each age, so that a history's size is bounded."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Ints
from daews.config.durations import DAY
from daews.config.schema import Model
from daews.history.layout import HistoryLayout
from daews.history.resolution import RESOLUTIONS, buckets, resolution_of_window

MAX_BYTES = 400 << 20  # of one model's or layer's history
_BYTES_PER_BIN, _BYTES_PER_ENTRY = 4, 200  # after compression, with the database's own overhead
_MIN_BUCKETS, _MAX_BUCKETS = 8, 1000
_MAX_AGE = 25 * 365 * DAY  # what is older has a wrong date, such as 1970


@dataclass(frozen=True)
class Thinning:
    """Each resolution keeps its newest `kept` buckets. Older ones merge into the next, but for the last."""

    resolutions: tuple[int, ...]  # the finest first
    kept: int
    zone: str
    entry_bytes: int

    @classmethod
    def of(cls, model: Model, layout: HistoryLayout, cohorts: int) -> Self:
        finest = resolution_of_window(model.window.micros or model.expect_every or 0)
        resolutions = tuple(each for each in RESOLUTIONS if each >= finest)
        entry = len(layout.columns) * layout.width * _BYTES_PER_BIN + _BYTES_PER_ENTRY
        kept = MAX_BYTES // (len(resolutions) * cohorts * entry)
        return cls(resolutions, min(max(kept, _MIN_BUCKETS), _MAX_BUCKETS), model.timezone, entry)

    def buckets(self, ends: Ints, resolution: int) -> Ints:
        return buckets(ends, resolution, self.zone)

    def oldest_buckets(self, newest: int) -> dict[int, int]:
        """Returns the oldest bucket that each resolution keeps, if the history ends at `newest`."""
        oldest = {}
        for resolution, coarser in zip(self.resolutions, [*self.resolutions[1:], None], strict=True):
            since = np.array([newest - (self.kept * resolution if coarser else _MAX_AGE)])
            # Buckets leave together once they fill a coarser one, which is then written only once.
            together = coarser // resolution if coarser else 1
            oldest[resolution] = int(self.buckets(since, resolution)[0]) // together * together
        return oldest

    def place(self, ends: Ints, newest: int) -> tuple[Ints, Ints]:
        """Returns each entry's resolution, which is 0 if the entry is too old to keep, and its bucket."""
        resolutions, numbers = np.zeros((2, len(ends)), np.int64)
        for resolution, oldest in reversed(self.oldest_buckets(newest).items()):
            candidates = self.buckets(ends, resolution)
            kept = candidates >= oldest
            resolutions[kept], numbers[kept] = resolution, candidates[kept]
        return resolutions, numbers
