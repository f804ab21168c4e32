"""Decides when a cohort that sends no rows is retired."""

from dataclasses import dataclass, field
from math import ceil
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.durations import WEEK
from daews.config.schema import Model
from daews.windows import tuning
from daews.windows.cohorts import CohortIndex
from daews.windows.pauses import Exemptions
from daews.windows.records import CohortActivityRecord


def retiring_windows(model: Model) -> int:
    """Returns after how many windows without rows a cohort retires. The default leaves a week for repairs."""
    length = model.window.micros
    if model.retire_after and length:
        return ceil(model.retire_after / length)
    return max(ceil(WEEK / (length or WEEK)), tuning.MIN_RETIRING_WINDOWS)


def _quiet_limits(model: Model, cohort_index: CohortIndex) -> Ints:
    windows = retiring_windows(model)
    return np.where(cohort_index.releases, min(windows, tuning.RELEASE_RETIRING_WINDOWS), windows)


@dataclass
class CohortActivity(Component, record=CohortActivityRecord):
    """Tracks how long each cohort has sent no rows, and which cohorts are retired."""

    # Consecutive windows without rows. Only those in which the model had rows count, so that an outage
    # retires no cohort. Paused windows do not count either.
    quiet: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, np.int64))
    retired: Annotated[Bools, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, bool))

    def reset(self, cohorts: Bools) -> None:
        """A freed position counts as retired until another cohort takes it and sends rows."""
        self.resize(len(cohorts))
        self.retired = self.retired | cohorts

    def stretch_windows(self, stretch: float | None) -> None:
        """Restates the counts for windows that are `stretch` times as long. With None, they start again."""
        self.quiet = (self.quiet / (stretch or np.inf)).astype(np.int64)

    def windows_left(self, model: Model, cohort_index: CohortIndex, rows: Floats) -> int:
        """Returns how many of the coming windows, whose `rows` are given, can close before one may retire."""
        self.resize(len(cohort_index))
        limits = _quiet_limits(model, cohort_index)
        left = np.where(self.retired, limits, limits - self.quiet)
        may_retire = (rows == 0).any(axis=0) & ~self.still_retired(rows)[-1]
        return max(int(left[may_retire].min(initial=len(rows))), 1)

    def still_retired(self, rows: Floats) -> Bools:
        """Marks the cohorts that are retired and have not yet sent rows again, as [window, cohort]."""
        self.resize(rows.shape[1])
        return self.retired & ~np.logical_or.accumulate(rows > 0)

    def add_windows(
        self, model: Model, cohort_index: CohortIndex, rows: Floats, exemptions: Exemptions
    ) -> Bools:
        """Takes in closed windows. Returns the cohorts that retire after the last of them."""
        self.resize(rows.shape[1])
        counted = (rows[:, :1] > 0) & ~exemptions.quality
        for is_empty, is_counted in zip(rows == 0, counted, strict=True):
            self.quiet = (self.quiet + is_counted) * is_empty
        due: Bools = (self.quiet >= _quiet_limits(model, cohort_index)) & ~exemptions.retired[-1]
        self.retired = exemptions.retired[-1] | due
        return due
