"""Moves a baseline's thresholds to another false-alert budget, without a new fit."""

from dataclasses import replace

import numpy as np

from daews.config.schema import Model
from daews.drift.calibration.budget import FalseAlertCurve
from daews.drift.calibration.thresholds import statistic_caps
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
        false_alert_curve = FalseAlertCurve(
            float(drift.false_alert_curve.once + np.log(stretch) / drift.false_alert_curve.slope),
            drift.false_alert_curve.slope,
        )
        drift = replace(
            drift,
            false_alert_curve=false_alert_curve,
            caps=statistic_caps(drift.detectors, false_alert_curve, drift.fusion_weights, drift.tails),
        )
    return replace(baseline, drift=drift, budget=baseline.budget * stretch)


def _stretch(baseline: Baseline, model: Model) -> float:
    return model.budget_windows(model.window.micros) / baseline.budget
