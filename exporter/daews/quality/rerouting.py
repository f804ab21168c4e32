"""Tells rows that moved to another cohort, as in a rollout or a failover, from rows that were lost."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import COHORT, Axes, Component
from daews.quality import tuning
from daews.quality.records import ReroutingRecord


@dataclass
class Rerouting(Component, record=ReroutingRecord):
    """Which cohorts are losing rows to their peers, or gaining rows from them."""

    streak: Annotated[Ints, Axes(COHORT)]  # windows in a row in which rows moved
    # The cohort has lost rows to others. The rest of such a rollout is too small to see in the total.
    waning: Annotated[Bools, Axes(COHORT)]

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, bool))

    def advance(
        self, surplus: Floats, outlier: Bools, noise: float, splits: list[Ints]
    ) -> tuple[Bools, Bools]:
        """Takes in one window. Returns the cohorts whose volume is no fault, and those to learn again.

        `surplus` is the rows less those expected. `noise` is the standard deviation of the total, which is
        cohort 0.
        """
        self.resize(len(surplus))
        moved = np.zeros(len(surplus), bool)
        for members in splits:
            changes = surplus[members] * outlier[members]
            moved_rows = max(-changes[changes < 0].sum(), changes[changes > 0].sum())
            beyond_noise = moved_rows > tuning.REROUTING_DEVIATIONS * noise
            total_holds = abs(surplus[0]) < tuning.REROUTING_UNMATCHED_SHARE * moved_rows
            moved[members] = outlier[members] & beyond_noise & total_holds
        moved |= self.waning & outlier & ~outlier[0]
        # One window could be chance, and a cohort whose rate is forgotten cannot be found silent.
        self.streak = (self.streak + 1) * moved
        moved_for_good = self.streak >= tuning.REROUTING_WINDOWS
        self.waning = np.where(moved_for_good, surplus < 0, self.waning)
        return moved | (self.waning & ~outlier[0]), moved_for_good
