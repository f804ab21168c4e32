"""Says how large a change daews can see with a brief reference: the minimum detectable effect."""

from typing import NamedTuple

import numpy as np

from daews.arrays import Floats, ratio
from daews.config.durations import format_duration
from daews.config.nearest import listing
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.baseline import ANCHOR
from daews.monitor.fitting.baseline import Baseline

_MOST_NAMES = 3


class DetectableShift(NamedTuple):
    """The least shifts of a column's mean that are found nine times in ten, in its standard deviations."""

    sudden: float  # from one row to the next
    gradual: float
    is_undersampled: bool  # the detectors are off, so nothing smaller is found later either


def detectable_shifts(model: Model, baseline: Baseline) -> dict[str, DetectableShift]:
    """Returns the shifts that the test of the mean finds in all rows, within `windows_to_detect` windows.

    It is empty unless the reference is brief. Where there are cohorts, each figure is the largest of theirs.
    """
    drift, basis = baseline.drift, baseline.basis
    if not (drift and drift.mean_shift):
        return {}
    limits, deviations = (
        each[:, basis.numeric] for each in (drift.mean_shift.limits, drift.mean_shift.deviations)
    )
    usual_rows = drift.standardisers[ANCHOR].distances.rows[:, basis.numeric, 0]
    # The size of drawn windows says nothing of live ones.
    rows = np.maximum(usual_rows * (baseline.calibration != "provisional"), model.min_rows)
    sampling_limits = tuning.SAMPLING_DEVIATIONS / np.sqrt(rows)

    margins = tuning.POWER_DEVIATIONS * np.maximum(deviations, tuning.MIN_DEVIATION_OF_LIMIT * limits)
    gradual = np.maximum(limits, sampling_limits) + margins
    staying = np.maximum(margins / (1 - tuning.KEPT_SHARE_OF_JUMP), sampling_limits + margins)
    sudden = np.minimum(gradual, np.maximum(staying, _detectable_jumps(model, baseline)))

    is_tested = np.isfinite(limits) & drift.standardisers[ANCHOR].usable[:, basis.numeric]
    undersampled = drift.mean_shift.undersampled[ANCHOR][:, basis.numeric]
    return {
        basis.names[column]: DetectableShift(
            float(sudden[tested, position].max()),
            float(gradual[tested, position].max()),
            bool(undersampled[tested, position].any()),
        )
        for position, (column, tested) in enumerate(zip(basis.numeric, is_tested.T, strict=True))
        if tested.any()
    }


def _detectable_jumps(model: Model, baseline: Baseline) -> Floats:
    """Returns the least step of each numeric column that is taken for a jump, in standard deviations."""
    basis, limits = baseline.basis, baseline.basis.jump_limits
    # The jumps of several series in one cohort add up, so no mean keeps enough of their sum.
    if not limits or model.device or len(model.cohorts) > 1:
        return np.full(len(basis.numeric), np.inf)
    deviations = np.array([bins.deviation for bins in basis.numeric_bins])
    return ratio(limits.sizes + tuning.POWER_ROW_CHANGES * limits.usual, deviations, np.inf)


def windows_to_detect(model: Model) -> int:
    """A change may begin at the end of a window, and must then persist."""
    return model.persistence.q + 1


def describe_sensitivity(model: Model, baseline: Baseline) -> str | None:
    """Returns sentences on what a brief reference lets daews see, and None for any other reference."""
    if not (baseline.drift and baseline.drift.mean_shift):
        return None
    shifts = detectable_shifts(model, baseline)
    if not shifts:
        return "With this reference, only a large and lasting change can be found."
    windows = windows_to_detect(model)
    duration = f" ({format_duration(windows * model.window.micros)})" if model.window.micros else ""
    sudden = _range({name: shift.sudden for name, shift in shifts.items()})
    text = (
        f"With this reference, daews can see a sudden shift of {sudden}: it finds nine in ten within "
        f"{windows} windows{duration}. Smaller changes may take longer, or go unseen."
    )
    if gradual := {name: shift.gradual for name, shift in shifts.items() if shift.is_undersampled}:
        text += (
            f" The reference shows too little of how {listing(list(gradual), _MOST_NAMES)} can vary, "
            f"so for a gradual shift there the figure is {_range(gradual)}."
        )
    return text


def _range(sizes: dict[str, float]) -> str:
    smallest, largest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    low, high = f"{sizes[smallest]:.1f}", f"{sizes[largest]:.1f}"
    if low == high:
        return f"{high} standard deviations"
    return f"{low} standard deviations (in {smallest}) to {high} (in {largest})"
