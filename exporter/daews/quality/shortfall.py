"""Adds up the rows that fail to arrive, since one window of a small stream cannot show their loss."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.checkpoint.component import COHORT, Axes, Component
from daews.quality import tuning
from daews.quality.checks import ROW_CHECKS, VOLUME
from daews.quality.limits import CheckResults
from daews.quality.records import ShortfallCusumRecord

_FEWEST_ROWS = ROW_CHECKS[VOLUME].fewest


class Shortfall(NamedTuple):
    """The loss of rows in a window, together with the thin windows that were merged into it."""

    share: Floats
    limit: Floats  # the share from which the loss so far is beyond chance; NaN while windows are merged

    def apply_to(self, results: CheckResults) -> None:
        """Adds the breaches that no window shows alone, and the passes of thin windows, to the results."""
        thin = ~results.judged[..., VOLUME] & (self.share <= tuning.SHORTFALL_ALLOWANCE) & (self.limit > 0)
        replaced = thin | (self.share > self.limit)
        alone = results.judged[..., VOLUME] & (results.share[..., VOLUME] > results.limit[..., VOLUME])
        replaced &= ~alone
        results.share[..., VOLUME][replaced] = self.share[replaced]
        results.limit[..., VOLUME][replaced] = self.limit[replaced]
        results.judged[..., VOLUME] |= replaced


def _no_cohorts() -> Floats:
    return np.zeros(0)


@dataclass
class ShortfallCusum(Component, record=ShortfallCusumRecord):
    """A CUSUM of each cohort's lost rows. Windows are merged until a few rows are due and one has come."""

    sums: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # The rows that were due, and those that arrived, in the windows that wait to be merged.
    due: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    arrived: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)

    def advance(self, arrived: Floats, due: Floats, dispersion: Floats) -> tuple[Shortfall, Bools]:
        """Takes in one window, in which no rows are `due` if the volume is unknown.

        Returns its shortfall, and the cohorts that have been losing rows, whose volume must not be learned.
        """
        allowance = tuning.SHORTFALL_ALLOWANCE
        threshold = tuning.SHORTFALL_EVIDENCE * dispersion / (2 * allowance) + _FEWEST_ROWS * (1 - allowance)
        is_complete = (arrived > 0) & (due > 0) & (self.due + due >= _FEWEST_ROWS)
        arrived, due = self.arrived + arrived * (due > 0), self.due + due
        limit = allowance + ratio(np.maximum(threshold - self.sums, 0), due)
        increment = ((1 - allowance) * due - arrived) * is_complete
        self.sums = np.clip(self.sums + increment, 0, threshold)

        # A long gap is for the check of freshness to judge.
        waiting = ~is_complete & (due <= tuning.MAX_MERGED_ROWS * np.maximum(dispersion, 1))
        self.due, self.arrived = due * waiting, arrived * waiting
        shortfall = Shortfall(ratio(np.maximum(due - arrived, 0), due), np.where(is_complete, limit, np.nan))
        return shortfall, self.sums > tuning.SUSPECT_SHORTFALL * threshold
