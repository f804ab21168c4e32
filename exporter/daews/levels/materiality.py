"""Decides how large an effect must be to matter. That only withholds level 2, so the budget still holds."""

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.config.schema import Model
from daews.levels import tuning


def required_effect(model: Model, rows: Floats, near_boundary: Bools) -> Floats:
    """Returns the effect in standard deviations, as [window, cohort]. Near a boundary, any effect matters."""
    effect = model.min_effect * tuning.EFFECT_FACTOR_BY_RISK[model.risk]
    if not model.reversible:
        effect *= tuning.IRREVERSIBLE_EFFECT_FACTOR
    if model.risk == "high":  # a small cohort then matters as much as a large one
        return np.where(near_boundary, 0, effect)
    share = np.clip(ratio(rows, rows[:, :1], 1.0), tuning.TINY_COHORT_SHARE, tuning.SMALL_COHORT_SHARE)
    return np.where(near_boundary, 0, effect * np.sqrt(tuning.SMALL_COHORT_SHARE / share))
