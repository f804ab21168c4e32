"""The change-point detector: two-sided CUSUMs of each signal's standardised contrasts."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from daews.arrays import Bools, Floats
from daews.detectors.contrasts import Design
from daews.detectors.interface import Comparison

# On real data an odd week is as far out as a small change; only lasting longer tells them apart.
# So a window adds at most CLIP, and old evidence leaks away.
CLIP = 1.5
SLACK = 0.35
LEAK = 0.04
CEILING = (CLIP - SLACK) / LEAK


def accumulate(scores: Floats, known: Bools, sums: Floats, design: Design, cap: float) -> Floats:
    """Adds windows of [window, ..., contrast] to `sums`, [up or down, ..., contrast], in place.

    Gives the higher side after each window. The cap lets an alert clear soon after its cause.
    """
    clipped = np.clip(scores, -CLIP, CLIP)
    sides = design.sides.reshape(2, *[1] * (scores.ndim - 2), -1)
    caps = np.float32(cap) * sides
    slack, kept = np.float32(SLACK) * known, 1 - np.float32(LEAK) * known
    clipped *= known
    for step, less, keep in zip(clipped, slack, kept, strict=True):
        sums *= keep
        sums -= less
        sums[0] += step
        sums[1] -= step
        np.minimum(np.maximum(sums, 0, out=sums), caps, out=sums)
        np.maximum(sums[0], sums[1], out=step)
    return clipped


@dataclass
class Cusum:
    """Unlike a distance it has a memory, `sums`. It keeps the steps of its last call for attribution."""

    design: Design
    weights: Floats
    standardise: Callable[[Floats, Floats], Floats]  # of contrasts, given their rows
    sums: Floats
    cap: float = CEILING
    effects: Floats = field(init=False)
    scores: Floats = field(init=False)
    heights: Floats = field(init=False)

    def __call__(self, comparison: Comparison) -> Floats:
        rows = comparison.rows[..., self.design.signal_of]
        self.effects = self.design.project(comparison.residual, self.weights)
        self.scores = self.standardise(self.effects, rows)
        self.heights = accumulate(self.scores, rows > 0, self.sums, self.design, self.cap)
        return self.design.strongest(self.heights)
