"""Keeps the period that each boundary's value is of. A thin cohort's takes several windows."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.schema import Model
from daews.episodes.measurement import Period, period_of
from daews.episodes.records import BoundaryPeriodsRecord


@dataclass
class BoundaryPeriods(Component, record=BoundaryPeriodsRecord):
    """Arrays are [cohort, boundary]."""

    starts: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    windows: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    # The newest window gave a value, so the next begins a period.
    ended: Annotated[Bools, Axes(COHORT, empty=True)] = field(default_factory=lambda: np.zeros((0, 0), bool))

    def add(self, start: int, known: Bools) -> None:
        """Takes in one window, in which the `known` cells have a value."""
        if self.ended.shape[1] != known.shape[1]:  # the config has other boundaries
            self.starts, self.windows = np.zeros((2, *known.shape), np.int64)
            self.ended = np.ones(known.shape, bool)
        self.resize(len(known))
        self.starts = np.where(self.ended, start, self.starts)
        self.windows = np.where(self.ended, 0, self.windows) + 1
        self.ended = known.copy()

    def period(self, model: Model, cohort: int, boundary: int, end: int) -> Period:
        return period_of(model, int(self.starts[cohort, boundary]), end, int(self.windows[cohort, boundary]))
