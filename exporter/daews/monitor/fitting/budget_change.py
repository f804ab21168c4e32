"""Moves a baseline's thresholds to another false-alert budget, without a new fit."""

from dataclasses import replace

import numpy as np

from daews.config.schema import Model
from daews.drift.calibration.budget import FalseAlertCurve
from daews.drift.calibration.thresholds import statistic_caps
from daews.monitor import tuning
from daews.monitor.fitting.baseline import Baseline


def can_rebudget(baseline: Baseline, model: Model) -> bool:
    """Says whether the model's budget is near enough to the baseline's to do without a new fit.

    A calibration from live windows has no file to be fitted from again, so it is always moved.
    """
    if not model.window.micros:  # the length of its windows is known only to the fit
        return False
    limit = tuning.MAX_BUDGET_CHANGE
    return baseline.learned_live or 1 / limit <= _budget_ratio(baseline, model) <= limit


def rebudgeted(baseline: Baseline, model: Model) -> Baseline:
    """Returns the baseline with the thresholds for the model's budget."""
    budget_ratio = _budget_ratio(baseline, model)
    drift = baseline.drift
    if drift and baseline.calibration != "provisional":
        old_curve = drift.false_alert_curve
        curve = FalseAlertCurve(
            float(old_curve.once + np.log(budget_ratio) / old_curve.slope), old_curve.slope
        )
        caps = statistic_caps(drift.detectors, curve, drift.fusion_weights, drift.tails)
        drift = replace(drift, false_alert_curve=curve, caps=caps)
    return replace(baseline, drift=drift, budget=baseline.budget * budget_ratio)


def _budget_ratio(baseline: Baseline, model: Model) -> float:
    """Returns how many times as long the model's budget period is as the baseline's."""
    return model.budget_windows(model.window.micros) / baseline.budget
