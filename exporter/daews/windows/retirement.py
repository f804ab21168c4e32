"""Decides when a cohort that sends no rows is retired."""

from dataclasses import dataclass, field
from math import ceil
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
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
class CohortActivity(Component, record=CohortActivityRecord):
    """Per cohort. Only windows in which the model had other rows count, so an outage retires nobody."""

    quiet: Annotated[Ints, Axes(COHORT)] = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # windows in a row without rows
    retired: Annotated[Bools, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, bool))

    def reset(self, cohorts: Bools) -> None:
        """A freed position counts as retired until another cohort takes it and sends rows."""
        self.resize(len(cohorts))
        self.retired = self.retired | cohorts

    def stretch_windows(self, stretch: float | None) -> None:
        """Restates the counts for windows that are `stretch` times as long. With None, they start again."""
        self.quiet = (self.quiet / (stretch or np.inf)).astype(np.int64)

    def windows_left(self, model: Model, cohort_index: CohortIndex, rows: Floats) -> int:
        """Before the next cohort can be due, given the windows to come."""
        self.resize(len(cohort_index))
        left = _patience(model, cohort_index) - self.quiet
        leaving = (rows == 0).any(axis=0) & ~self.away(rows)[-1]
        return max(
            int(np.where(self.retired, _patience(model, cohort_index), left)[leaving].min(initial=len(rows))),
            1,
        )

    def away(self, rows: Floats) -> Bools:
        """[window, cohort]: retired, and not yet back."""
        self.resize(rows.shape[1])
        return self.retired & ~np.logical_or.accumulate(rows > 0)

    def follow(self, model: Model, cohort_index: CohortIndex, rows: Floats, exemptions: Exemptions) -> Bools:
        """Takes in windows, and gives the cohorts that retire after the last."""
        self.resize(rows.shape[1])
        for empty, counts in zip(rows == 0, (rows[:, :1] > 0) & ~exemptions.quality, strict=True):
            self.quiet = (self.quiet + counts) * empty
        due: Bools = (self.quiet >= _patience(model, cohort_index)) & ~exemptions.retired[-1]
        self.retired = exemptions.retired[-1] | due
        return due
