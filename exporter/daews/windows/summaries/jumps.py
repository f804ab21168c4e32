"""Finds jumps: changes from one row to the next that are far larger than any in the reference."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats, mean_where
from daews.checkpoint.record import Storable
from daews.windows import tuning
from daews.windows.records import JumpLimitsRecord
from daews.windows.summaries.row_order import ValueSteps


@dataclass(frozen=True)
class JumpLimits(Storable, record=JumpLimitsRecord):
    """A sensor that wanders widely may still move little between two rows, so a jump stands out there."""

    sizes: Floats  # [numeric column]: a larger change is a jump; infinite if the reference has too few
    usual: Floats  # [numeric column]: the root mean square of the reference's changes
    longest_interval: float  # in seconds; after a longer gap between two rows, no change is a jump

    def jumps(self, steps: ValueSteps) -> Floats:
        """Returns the signed size of each jump, and 0 for any other change, as [numeric column, row]."""
        is_jump = steps.taken & (np.abs(steps.changes) > self.sizes[:, None])
        return np.where(is_jump & (steps.seconds <= self.longest_interval), steps.changes, 0)


def fit_jump_limits(steps: ValueSteps) -> JumpLimits | None:
    """Fits the limits to the steps between a reference's rows. Returns None if it has no steps."""
    if not steps.taken.any():
        return None
    changes = np.where(steps.taken, np.abs(steps.changes), 0)
    usual = np.sqrt(mean_where(changes.T**2, steps.taken.T))
    sizes = np.maximum(tuning.JUMP_DEVIATIONS * usual, tuning.JUMP_MARGIN * changes.max(axis=1))
    is_known = steps.taken.sum(axis=1) >= tuning.MIN_STEPS_FOR_JUMPS
    usual_interval = float(np.median(steps.seconds[steps.taken.any(axis=0)]))
    return JumpLimits(np.where(is_known, sizes, np.inf), usual, tuning.MAX_JUMP_INTERVALS * usual_interval)
