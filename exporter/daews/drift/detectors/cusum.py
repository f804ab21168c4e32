"""The change-point detectors: two-sided, clipped and leaky CUSUMs of each standardised contrast."""

import numpy as np

from daews.arrays import Bools, Floats, smooth
from daews.config.schema import DetectorName
from daews.drift.calibration.pace import ONE_STEP_PER_WINDOW, Pace
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.interface import SequentialDetector, TailShape

# These constants were set by hand on the streams that drift/tuning.py names. On real data an odd week is as
# far out as a small change, and only duration tells them apart. Hence the clip and the leak.
CLIP = 1.5  # the largest z-score that one window counts for
SLACK = 0.3  # the least allowance, usually called k, that is subtracted from each score
LEAK = 0.05  # the share of each sum that is forgotten in each window
_SLACK_SHARE = 0.5  # the allowance rises to this share of the recent mean score
_MEAN_GAIN = 0.1  # the newest score's weight in that mean
_MAX_SCORE = 8.0  # scores are clipped to this before they enter that mean
_MAX_WINDOW_SCORE = 3.0  # one window counts for no more within a step, so that spikes do not add up
_QUICK_MEAN_GAIN = 0.3  # a change has ended when the mean with this gain is under half of the recent mean,
_CLEAR_SCORE = 1.0  # and that is above this
_STEEPEST_TAIL = 1.2  # see TailShape
_MAX_STABLE_SUM = 13.0  # a sum above this within the reference means that the contrast's scale is too narrow


class Cusum(SequentialDetector):
    """The allowance adapts to the recent mean, so that the sums fall soon after a change has ended."""

    name: DetectorName = "cusum"
    memory_size = 3  # the upward sum, the downward sum and the recent mean of the scores
    ceiling = (CLIP - SLACK) / LEAK
    tail = TailShape(power=1, steepest=_STEEPEST_TAIL, gross=ceiling)

    def update(
        self, scores: Floats, known: Bools, memory: Floats, design: ContrastDesign, pace: Pace, cap: float
    ) -> Floats:
        return _accumulate(scores, known.astype(np.float32), memory, design, cap)


class PacedCusum(Cusum):
    """Takes its steps by the budget period and not by windows, so it finds the same under any window."""

    name = "paced_cusum"
    memory_size = 6  # those of a Cusum, and the mean score of the last step, few windows and ten windows

    def update(
        self, scores: Floats, known: Bools, memory: Floats, design: ContrastDesign, pace: Pace, cap: float
    ) -> Floats:
        clipped = np.clip(scores, -_MAX_WINDOW_SCORE, _MAX_WINDOW_SCORE)
        gains: tuple[Floats | float, ...] = np.minimum(pace.steps, 1), _QUICK_MEAN_GAIN, _MEAN_GAIN
        of_step, quick, recent = (
            smooth(clipped, known, start, 1 - gain) for start, gain in zip(memory[3:], gains, strict=True)
        )
        memory[3:] = of_step[-1], quick[-1], recent[-1]
        # Single windows show the end of a clear change, which long steps would take long to forget.
        has_ended = (np.abs(recent) > _CLEAR_SCORE) & (quick * recent < recent**2 / 2)
        return _accumulate(of_step * pace.gains, known * pace.steps, memory[:3], design, cap, has_ended)


def _accumulate(
    scores: Floats,
    steps: Floats,
    memory: Floats,
    design: ContrastDesign,
    cap: float,
    restarts: Bools | None = None,
) -> Floats:
    """Returns the higher of the two sums. It works in place, since calibration spends its time here."""
    sums, mean = memory[:2], memory[2]
    # A side that does not count has a cap of 0.
    caps = np.float32(cap) * design.sides.reshape(2, *[1] * (scores.ndim - 2), -1)
    statistics = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
    increments = np.empty_like(sums)
    # NumPy takes the maximum with an array several times as fast as that with a number.
    bounds = CLIP, -CLIP, SLACK, -SLACK, CLIP - SLACK, 0
    high, low, slack, less_slack, largest, zero = (np.full_like(mean, bound) for bound in bounds)
    for window, (score, step) in enumerate(zip(statistics, steps, strict=True)):
        if restarts is not None and restarts[window].any():
            memory[:, restarts[window]] = 0
        allowance = _SLACK_SHARE * mean
        np.subtract(np.maximum(score, low), np.maximum(allowance, slack), out=increments[0])
        np.subtract(np.minimum(allowance, less_slack), np.minimum(score, high), out=increments[1])
        np.minimum(increments, largest, out=increments)
        increments -= LEAK * sums
        sums += increments * step
        np.minimum(np.maximum(sums, zero, out=sums), caps, out=sums)
        mean += _MEAN_GAIN * step * (score - mean)
        np.maximum(sums[0], sums[1], out=score)  # the window's statistic takes the place of its score
    return statistics


def drifting_contrasts(scores: Floats, known: Bools, design: ContrastDesign) -> Bools:
    """Returns the contrasts, [cohort, contrast], whose sums rise too high for windows that are stable."""
    highest_sums: Floats = Cusum().run(scores, known, design, ONE_STEP_PER_WINDOW).max(axis=0)
    return highest_sums > _MAX_STABLE_SUM


DETECTORS = (Cusum(), PacedCusum())
