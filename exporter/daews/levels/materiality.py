"""How large an effect must be to matter. This only withholds level 2, so the budget holds regardless."""

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.config.schema import Model

_BY_RISK = {"low": 2.0, "normal": 1.0, "high": 0.5}
_SMALL_SHARE = 0.05


def required_effect(model: Model, rows: Floats, near_boundary: Bools) -> Floats:
    """In standard deviations, as [window, cohort]."""
    effect = model.min_effect * _BY_RISK[model.risk] * (1 if model.reversible else 0.5)
    share = ratio(rows, rows[:, :1], 1.0)
    # Where the risk is high, a small subgroup matters as much as a large one.
    small = (
        1 if model.risk == "high" else np.sqrt(_SMALL_SHARE / np.clip(share, _SMALL_SHARE / 4, _SMALL_SHARE))
    )
    return np.where(near_boundary, 0, effect * small)
