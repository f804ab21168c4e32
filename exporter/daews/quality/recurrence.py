"""Notices gaps that come back at one time of day."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.component import (
    COHORT,
    COLUMN,
    OTHER,
    Axes,
    Component,
)
from daews.config.durations import DAY, HOUR
from daews.quality.records import RecurrenceRecord


@dataclass
class Recurrence(Component, record=RecurrenceRecord):
    """Shaped [hour of day, cohort, column]."""

    last_day: Annotated[Ints, Axes(OTHER, COHORT, COLUMN)]  # with a breach in that hour
    days: Annotated[Ints, Axes(OTHER, COHORT, COLUMN)]  # in a row before that one

    @classmethod
    def empty(cls, columns: int) -> Self:
        return cls(np.zeros((24, 0, columns), np.int32), np.zeros((24, 0, columns), np.int32))

    def follow(self, breached: Bools, clock: Ints) -> Ints:
        """Per window: on how many days just before it the same hour was breached, if most were not."""
        self.resize(breached.shape[1])
        found = np.zeros(breached.shape, np.int32)
        for window in np.flatnonzero(breached.any(axis=(1, 2))):
            day, hour, hit = clock[window] // DAY, clock[window] % DAY // HOUR, breached[window]
            gap = day - self.last_day[hour]
            self.days[hour] = np.where(hit & (gap > 0), (self.days[hour] + 1) * (gap == 1), self.days[hour])
            self.last_day[hour][hit] = day
            found[window] = self.days[hour] * hit * ((self.last_day >= day - 1).sum(axis=0) <= 12)
        return found
