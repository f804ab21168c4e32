"""Estimates when a change began, and whether it was a step or a ramp."""

from typing import cast

import numpy as np

from daews.arrays import Floats
from daews.episodes import tuning
from daews.episodes.episode import Onset


def estimate_onset(scores: Floats) -> tuple[int, Onset | None]:
    """Returns where the latest change in the scores began, and the kind of onset if that is clear."""
    first, kind = _least_squares_onset(scores)
    while split := _clear_split(scores[first:]):
        earlier, later = scores[first : first + split], scores[first + split :]
        if abs(np.median(later)) > tuning.RETURNED_SHARE * abs(earlier.mean()):
            break
        onset, kind = _least_squares_onset(later)
        first += split + onset
    return first, kind


def _least_squares_onset(scores: Floats) -> tuple[int, Onset | None]:
    windows = np.arange(len(scores))
    age = windows - windows[:, None] + 1  # [change point, window]; 1 in the first window of the change
    step_fit = _explained_squares((age > 0).astype(float), scores)
    ramp_fit = _explained_squares(age.clip(0).astype(float), scores)
    ramp_fit[-tuning.MIN_RAMP_WINDOWS + 1 :] = 0
    step_advantage = step_fit.max() - ramp_fit.max()
    if step_advantage < -tuning.ONSET_MARGIN:
        return int(np.argmax(ramp_fit)), "gradual"
    return int(np.argmax(step_fit)), "abrupt" if step_advantage > tuning.ONSET_MARGIN else None


def latest_level(scores: Floats) -> int:
    """Returns the position from which the scores have held their present level, by binary segmentation."""
    first = 0
    while split := _clear_split(scores[first:]):
        first += split
    return first


def _clear_split(scores: Floats) -> int:
    """Returns the position at which the mean changes beyond doubt, or 0 if there is none."""
    if len(scores) < 2:
        return 0
    earlier = np.arange(1, len(scores))
    later = len(scores) - earlier
    sums = np.cumsum(scores)[:-1]
    statistics = np.abs(sums / earlier - (scores.sum() - sums) / later) / np.sqrt(1 / earlier + 1 / later)
    # Scores are standardised, but a changed column may vary more than the reference did.
    steps = np.sort(np.abs(np.diff(scores)))
    noise = max(float(np.median(steps[:-1])), 1) if len(steps) > 1 else 1
    return int(statistics.argmax()) + 1 if statistics.max() > tuning.LEVEL_CHANGE_ERRORS * noise else 0


def _explained_squares(regressors: Floats, scores: Floats) -> Floats:
    """Returns the sum of squares that each row explains in a regression through the origin."""
    return cast(Floats, (regressors @ scores) ** 2 / (regressors**2).sum(axis=1))
