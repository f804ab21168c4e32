"""Tells rows that moved to another cohort, as in a rollout or a failover, from rows that were lost."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
from daews.quality.records import ReroutingRecord

_UNMATCHED = 0.3  # the share of a move that may be missing from the total


@dataclass
class Rerouting(Component, record=ReroutingRecord):
    """Per cohort."""

    streak: Annotated[Ints, Axes(COHORT)]
    waning: Annotated[
        Bools, Axes(COHORT)
    ]  # has lost rows to others; the rest of a rollout is too small to see in the total

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, bool))

    def follow(self, gaps: Floats, odd: Bools, noise: float, groups: list[Ints]) -> tuple[Bools, Bools]:
        """From one window's rows less those expected: whose volume is no fault, and whose to learn anew.

        `noise` is the standard deviation of the total, which is cohort 0.
        """
        moved = np.zeros(len(gaps), bool)
        for members in groups:
            own = gaps[members] * odd[members]
            size = max(-own[own < 0].sum(), own[own > 0].sum())
            moved[members] = odd[members] & (size > 3 * noise) & (abs(gaps[0]) < _UNMATCHED * size)
        self.resize(len(gaps))
        moved |= self.waning & odd & ~odd[0]
        # One window could be chance, and a level that is forgotten hides a silence.
        self.streak = (self.streak + 1) * moved
        settled = self.streak >= 2
        self.waning = np.where(settled, gaps < 0, self.waning)
        return moved | (self.waning & ~odd[0]), settled
