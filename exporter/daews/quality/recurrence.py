"""Notices missing values that come back at one time of day."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.component import COHORT, COLUMN, OTHER, Axes, Component
from daews.config.durations import DAY, HOUR
from daews.quality import tuning
from daews.quality.records import RecurrenceRecord


@dataclass
class Recurrence(Component, record=RecurrenceRecord):
    """When each column last had missing values. The first axis is the hour of the day."""

    last_day: Annotated[Ints, Axes(OTHER, COHORT, COLUMN)]  # with a breach in that hour
    days: Annotated[Ints, Axes(OTHER, COHORT, COLUMN)]  # with one, in a row before that day

    @classmethod
    def empty(cls, columns: int) -> Self:
        return cls(np.zeros((24, 0, columns), np.int32), np.zeros((24, 0, columns), np.int32))

    def advance(self, breached: Bools, clock: Ints) -> Ints:
        """Returns on how many days in a row before each breach the same hour had one.

        The result is [window, cohort, column]. It is 0 where most hours have breaches.
        """
        self.resize(breached.shape[1])
        recurring_days = np.zeros(breached.shape, np.int32)
        for window in np.flatnonzero(breached.any(axis=(1, 2))):
            day = clock[window] // DAY
            hour = clock[window] % DAY // HOUR
            cells = breached[window]
            days_since = day - self.last_day[hour]
            streak = np.where(days_since == 1, self.days[hour] + 1, 0)
            self.days[hour] = np.where(cells & (days_since > 0), streak, self.days[hour])
            self.last_day[hour][cells] = day
            breached_hours = (self.last_day >= day - 1).sum(axis=0)
            recurring_days[window] = self.days[hour] * cells * (breached_hours <= tuning.MAX_RECURRING_HOURS)
        return recurring_days
