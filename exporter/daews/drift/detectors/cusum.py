"""The change-point detector: two-sided CUSUMs of each signal's standardised contrasts."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from daews.arrays import Bools, Floats
from daews.drift.comparison import Comparison
from daews.drift.contrasts import ContrastDesign

# On real data an odd week is as far out as a small change; only lasting longer tells them apart.
# So a window adds at most CLIP, and old evidence leaks away.
CLIP = 1.5
SLACK = 0.3
LEAK = 0.05
_SLACK_SHARE = 0.5
_MEAN_GAIN = 0.1
_FARTHEST = 8.0
CEILING = (CLIP - SLACK) / LEAK


def new_memory(*shape: int) -> Floats:
    """The upward sums, the downward sums and the recent mean of scores of this shape."""
    return np.zeros((3, *shape), np.float32)


def accumulate(scores: Floats, known: Bools, memory: Floats, design: ContrastDesign, cap: float) -> Floats:
    """Adds windows of [window, ..., contrast] to the memory, in place, and gives the higher side after each.

    The slack rises with the recent mean and the sums are capped, so an alert clears soon after its cause.
    """
    sums, mean = memory[:2], memory[2]
    caps = np.float32(cap) * design.sides.reshape(2, *[1] * (scores.ndim - 2), -1)
    heights = np.clip(scores, -_FARTHEST, _FARTHEST)
    steps = np.empty_like(sums)
    for score, weight in zip(heights, known.astype(np.float32), strict=True):
        slack = _SLACK_SHARE * mean
        np.subtract(np.maximum(score, -CLIP), np.maximum(slack, SLACK), out=steps[0])
        np.subtract(np.minimum(slack, -SLACK), np.minimum(score, CLIP), out=steps[1])
        np.minimum(steps, CLIP - SLACK, out=steps)
        steps -= LEAK * sums
        sums += steps * weight
        np.minimum(np.maximum(sums, 0, out=sums), caps, out=sums)
        mean += _MEAN_GAIN * weight * (score - mean)
        np.maximum(sums[0], sums[1], out=score)
    return heights


@dataclass
class Cusum:
    """Unlike a distance it has a memory. It keeps the steps of its last call for attribution."""

    design: ContrastDesign
    weights: Floats
    standardise: Callable[[Floats, Floats], Floats]  # of contrasts, given their rows
    memory: Floats
    cap: float = CEILING
    effects: Floats = field(init=False)
    scores: Floats = field(init=False)
    heights: Floats = field(init=False)

    def __call__(self, comparison: Comparison) -> Floats:
        rows = comparison.rows[..., self.design.signal_of]
        self.effects = self.design.project(comparison.residual, self.weights)
        self.scores = self.standardise(self.effects, rows)
        self.heights = accumulate(self.scores, rows > 0, self.memory, self.design, self.cap)
        return self.design.strongest(self.heights)
