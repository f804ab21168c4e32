"""Decides when a cohort that sends no rows is retired."""

from dataclasses import dataclass, field
from math import ceil

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen
from daews.checkpoint.record import Storable
from daews.config.durations import WEEK
from daews.config.schema import Model
from daews.windows.cohorts import CohortIndex
from daews.windows.pauses import Exemptions
from daews.windows.records import CohortActivityRecord

_FEWEST_QUIET_WINDOWS = 21
_QUIET_RELEASE = 6  # windows; nobody waits for a release to come back


def retiring_windows(model: Model) -> int:
    """The default leaves a week, and at least 21 windows, to mend a source that fell silent."""
    length = model.window.micros
    if model.retire_after and length:
        return ceil(model.retire_after / length)
    return max(ceil(WEEK / (length or WEEK)), _FEWEST_QUIET_WINDOWS)


def _patience(model: Model, cohort_index: CohortIndex) -> Ints:
    windows = retiring_windows(model)
    return np.where(cohort_index.releases, min(windows, _QUIET_RELEASE), windows)


@dataclass
class CohortActivity(Storable, record=CohortActivityRecord):
    """Per cohort. Only windows in which the model had other rows count, so an outage retires nobody."""

    quiet: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # windows in a row without rows
    retired: Bools = field(default_factory=lambda: np.zeros(0, bool))

    def windows_left(self, model: Model, cohort_index: CohortIndex, rows: Floats) -> int:
        """Before the next cohort can be due, given the windows to come."""
        left = _patience(model, cohort_index) - widen(self.quiet, len(cohort_index))
        leaving = (rows == 0).any(axis=0) & ~self.away(rows)[-1]
        returning = widen(self.retired, len(cohort_index))
        return max(
            int(np.where(returning, _patience(model, cohort_index), left)[leaving].min(initial=len(rows))), 1
        )

    def away(self, rows: Floats) -> Bools:
        """[window, cohort]: retired, and not yet back."""
        return widen(self.retired, rows.shape[1]) & ~np.logical_or.accumulate(rows > 0)

    def follow(self, model: Model, cohort_index: CohortIndex, rows: Floats, exemptions: Exemptions) -> Bools:
        """Takes in windows, and gives the cohorts that retire after the last."""
        self.quiet = widen(self.quiet, rows.shape[1])
        for empty, counts in zip(rows == 0, (rows[:, :1] > 0) & ~exemptions.quality, strict=True):
            self.quiet = (self.quiet + counts) * empty
        due: Bools = (self.quiet >= _patience(model, cohort_index)) & ~exemptions.retired[-1]
        self.retired = exemptions.retired[-1] | due
        return due
