"""Tests the mean of each numeric column, where the reference is too brief for the detectors to see much."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, ratio, widen
from daews.checkpoint.component import COHORT, SIGNAL, Axes, Component
from daews.drift import tuning
from daews.drift.calibration.budget import score_at_share_of_limit
from daews.drift.comparison import Comparison
from daews.drift.mean_shift_limits import MeanShiftLimits
from daews.drift.records import MeanShiftTestRecord
from daews.drift.signals import Signals
from daews.windows.summaries.summary import Summary, ValueCount


@dataclass
class MeanShiftTest(Component, record=MeanShiftTestRecord):
    """A window's mean must pass its limit. After a jump between two rows, it need only stay on that side.

    Frequent jumps count too. They show a gross rise of noise, which leaves the mean where it was.
    """

    # The sum of the jumps, in standard deviations, since the mean was last near the anchor.
    # The two jumps of a spike cancel in it, as do those at the start and the end of a step.
    jumped: Annotated[Floats, Axes(COHORT, SIGNAL)]

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        return cls(np.zeros((0, len(signals))))

    def clear_evidence(self, cells: Bools) -> None:
        self.jumped = self.jumped * ~cells

    def scores(
        self, fitted: MeanShiftLimits, shifts: Floats, comparison: Comparison, summary: Summary
    ) -> Floats:
        """Returns scores that pass 0.5 at a limit, as [window, cohort, signal].

        `shifts` are the windows' means less the anchor's, in standard deviations.
        """
        signals, rows = comparison.signals, comparison.rows
        sampling_limits = ratio(tuning.SAMPLING_DEVIATIONS, np.sqrt(rows), np.inf)
        jumps = ratio(widen(summary.jumps, len(signals), axis=-1), signals.deviations)
        shares_of_limits = [
            np.abs(shifts) / np.maximum(fitted.limits, sampling_limits),
            self._kept_jumps(fitted, shifts, jumps, sampling_limits),
            widen(_frequency_of_jumps(summary), len(signals), axis=-1),
        ]
        largest_share = np.max(shares_of_limits, axis=0) * (np.isfinite(fitted.limits) & (rows > 0))
        return score_at_share_of_limit(largest_share)

    def _kept_jumps(
        self, fitted: MeanShiftLimits, shifts: Floats, jumps: Floats, sampling_limits: Floats
    ) -> Floats:
        """Returns how far each mean lies on the side to which it jumped, as a share of what that needs."""
        kept = np.empty(shifts.shape)
        for window, sampling_limit in enumerate(sampling_limits):
            jumped = self.jumped + jumps[window]
            is_large = np.abs(jumped) > tuning.MIN_JUMP_DEVIATIONS * fitted.deviations
            limit = np.maximum(tuning.KEPT_SHARE_OF_JUMP * np.abs(jumped), sampling_limit)
            kept[window] = shifts[window] * np.sign(jumped) / limit * is_large
            # The window of a jump may end before its mean has moved.
            can_tell = np.isfinite(sampling_limit) & (jumps[window] == 0)
            self.jumped = np.where(can_tell & (kept[window] < tuning.RETURNED_SHARE_OF_LIMIT), 0, jumped)
        return kept


def _frequency_of_jumps(summary: Summary) -> Floats:
    """Returns each column's jumps as a share of the number that shows a gross rise of its noise."""
    jumps, steps = (summary.value_tallies[..., count] for count in (ValueCount.JUMPS, ValueCount.STEPS))
    share: Floats = jumps / np.maximum(tuning.NOISY_JUMP_SHARE * steps, tuning.MIN_NOISY_JUMPS)
    return share
