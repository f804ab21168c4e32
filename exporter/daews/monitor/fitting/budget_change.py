"""Moves a baseline's thresholds to another false-alert budget, without a new fit."""

from dataclasses import replace

import numpy as np

from daews.config.schema import Model
from daews.drift.calibration.budget import Rarity
from daews.drift.calibration.thresholds import cusum_cap
from daews.monitor.fitting.baseline import Baseline

_REACH = 3.0  # the rate of false alerts was fitted from a third of the budget to three times it


def can_rebudget(baseline: Baseline, model: Model) -> bool:
    """A calibration from live windows has no file to be fitted from again, so it is always moved."""
    if not model.window.micros:  # the length of its windows is known only to the fit
        return False
    return baseline.learned_live or 1 / _REACH <= _stretch(baseline, model) <= _REACH


def rebudgeted(baseline: Baseline, model: Model) -> Baseline:
    stretch, drift = _stretch(baseline, model), baseline.drift
    if drift and baseline.calibration != "provisional":
        rarity = Rarity(float(drift.rarity.once + np.log(stretch) / drift.rarity.slope), drift.rarity.slope)
        drift = replace(drift, rarity=rarity, cap=cusum_cap(rarity, drift.panel, drift.tails[-1]))
    return replace(baseline, drift=drift, budget=baseline.budget * stretch)


def _stretch(baseline: Baseline, model: Model) -> float:
    return model.budget_windows(model.window.micros) / baseline.budget
