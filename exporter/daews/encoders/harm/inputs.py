"""Builds the input of the forecast of harm: one vector for each cohort and window, alike for every model.

No input tells which stream it is, such as the number of its columns. Training has few real streams, and the
network would learn each one's rate of harm.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.config.durations import DAY
from daews.config.schema import Model
from daews.drift.signals import SignalKind, Signals
from daews.drift.step import DriftStep
from daews.encoders.harm import tuning
from daews.notifications.loss import LossReport, newest_report
from daews.windows.cohorts import ALL

# The inputs' names in order, in the groups that an ablation leaves out. The file of weights holds them.
GROUPS = {
    "loss": ("measured", "loss", "beyond tolerance", "harmed", "loss of all", "age of loss"),
    "movement": ("largest effect", "mean effect", "score", "prediction", "prediction size", "reconstruction"),
    "importance": ("explained", "weighted effect", "weighted score", "weighted breaks"),
    "context": ("rows", "known"),
}
INPUTS = tuple(name for group in GROUPS.values() for name in group)
MEASURED = INPUTS.index("measured")


def loss_inputs(
    model: Model, reports: Sequence[LossReport], cohorts: Sequence[str], ends: Ints, label_delay: int
) -> Floats:
    """Returns the group "loss", as [window, cohort, input]. It is zero where no recent loss is known."""
    inputs = np.zeros((len(ends), len(cohorts), len(GROUPS["loss"])), np.float32)
    tolerated = np.log1p(model.loss_tolerance)
    for window, end in enumerate(ends.tolist()):
        report = newest_report(reports, end - label_delay)
        if not report or end - report.end > tuning.OLDEST_LOSS or ALL not in report.cohorts:
            continue
        known = [position for position, name in enumerate(cohorts) if name in report.cohorts]
        recent, reference, harmed = np.array([report.cohorts[cohorts[position]] for position in known]).T
        rise = np.log(np.maximum(ratio(recent, reference), tuning.SMALLEST_LOSS_RATIO))
        rise, beyond = (np.arcsinh(each / tuning.LOSS_SCALE) for each in (rise, rise - tolerated))
        columns = np.broadcast_arrays(1, rise, beyond, harmed, rise[0], (end - report.end) / (2 * DAY))
        inputs[window, known] = np.stack(columns, axis=-1)
    return inputs


def traffic_inputs(
    model: Model,
    signals: Signals,
    importance: Mapping[str, float],
    step: DriftStep,
    rows: Floats,
    broken: Bools,
) -> Floats:
    """Returns the other groups. `rows` is [window, cohort], and `broken` is [window, cohort, column]."""
    columns = [signal.column if signal.sort == SignalKind.COLUMN else None for signal in signals.each]
    features = np.array([column in model.features for column in columns])
    outputs = np.array([column in model.outputs for column in columns])
    weights = np.array([importance.get(column or "", 0.0) for column in columns])

    effect, score = np.arcsinh(2 * step.effect) * step.scored, step.smoothed * step.scored
    size = np.abs(effect)
    # These follow the order of `INPUTS`.
    inputs = np.broadcast_arrays(
        size[..., features].max(axis=-1, initial=0),
        ratio(size[..., features].sum(axis=-1), step.scored[..., features].sum(axis=-1)),
        score.max(axis=-1),
        effect[..., outputs][..., :1].sum(axis=-1),
        size[..., outputs].max(axis=-1, initial=0),
        effect[..., signals.sorts == SignalKind.RECONSTRUCTION].sum(axis=-1),
        weights.sum(),
        size @ weights,
        score @ weights,
        2 * broken @ weights[: broken.shape[-1]],
        np.log(np.clip(rows * DAY / model.window.micros, *tuning.DAILY_ROWS) / 100) / 2,
        1,  # known: tells a real day from the zeros that stand for one without windows
    )
    return np.stack(inputs, axis=-1).astype(np.float32)
