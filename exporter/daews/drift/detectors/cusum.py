"""The change-point detector: two-sided CUSUMs of each signal's standardised contrasts."""

import numpy as np

from daews.arrays import Bools, Floats
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.interface import SequentialDetector, TailShape

# On real data an odd week is as far out as a small change; only lasting longer tells them apart.
# So a window adds at most CLIP, and old evidence leaks away.
CLIP = 1.5
SLACK = 0.3
LEAK = 0.05
_SLACK_SHARE = 0.5
_MEAN_GAIN = 0.1
_FARTHEST = 8.0


class Cusum(SequentialDetector):
    name = "cusum"
    memory_size = 3  # the upward sum, the downward sum and the recent mean of the scores
    ceiling = (CLIP - SLACK) / LEAK
    tail = TailShape(power=1, steepest=1.2, gross=ceiling)

    def update(
        self, scores: Floats, known: Bools, memory: Floats, design: ContrastDesign, cap: float
    ) -> Floats:
        """Gives the higher side. The slack rises with the recent mean, so the sums fall after a change."""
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


CUSUM = Cusum()
DETECTORS = (CUSUM,)
