"""When a change began, and whether it came at once."""

import numpy as np

from daews.arrays import Floats

_SHORTEST_RAMP = 5
_RAMP_MARGIN = 1.0


def onset(scores: Floats) -> tuple[int, bool]:
    """The first window of the step or ramp that best fits the scores, and whether it is a step."""
    since = np.arange(len(scores)) - np.arange(len(scores))[:, None] + 1
    step, ramp = (
        (shape @ scores) ** 2 / (shape**2).sum(axis=1) for shape in (1.0 * (since > 0), since.clip(0))
    )
    ramp[-_SHORTEST_RAMP + 1 :] = 0
    abrupt = bool(ramp.max() <= step.max() + _RAMP_MARGIN)
    return int(np.argmax(step if abrupt else ramp)), abrupt
