"""When a change began, and whether it came at once."""

import numpy as np

from daews.arrays import Floats
from daews.episodes.episode import Onset

_SHORTEST_RAMP = 5
_CLEARLY = 4.0  # in squared scores: about a likelihood ratio of 7


def onset(scores: Floats) -> tuple[int, Onset | None]:
    """The first window of the step or ramp that best fits the scores, and which it is, if that is clear."""
    since = np.arange(len(scores)) - np.arange(len(scores))[:, None] + 1
    step, ramp = (
        (shape @ scores) ** 2 / (shape**2).sum(axis=1) for shape in (1.0 * (since > 0), since.clip(0))
    )
    ramp[-_SHORTEST_RAMP + 1 :] = 0
    lead = step.max() - ramp.max()
    kind: Onset | None = "abrupt" if lead > _CLEARLY else "gradual" if lead < -_CLEARLY else None
    return int(np.argmax(ramp if kind == "gradual" else step)), kind
