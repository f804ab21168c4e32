"""Turns any method's scores into alerts by one rule, and finds the threshold for a number of false alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Floats, logistic
from daews.config.schema import Persistence
from daews.encoders.classes import CLASSES, DRIFTS, across_layers, from_logits
from daews.encoders.weights import FalseWarningCurve
from daews.offline.evaluation.matching import alerts_from
from daews.offline.evaluation.trial import Trial
from daews.offline.training import tuning
from daews.offline.training.examples import LayerExamples, Samples, StreamExamples

Predict = Callable[[Floats], tuple[Floats, Floats]]  # as `Weights` is called
_NEVER = -np.inf


@dataclass(frozen=True)
class NetworkOutput:
    """A network's log odds and class probabilities for one layer, as [window, cohort, ...], or NaN."""

    odds: Floats
    classes: Floats


def run_network(predict: Predict, layer: LayerExamples) -> NetworkOutput:
    scored = layer.scored
    odds, classes = np.full(scored.shape, np.nan), np.full((*scored.shape, len(CLASSES)), np.nan, np.float32)
    if scored.any():
        answers = zip(*map(predict, Samples.of([layer]).batches()), strict=True)
        odds[scored], logits = map(np.concatenate, answers)
        classes[scored] = from_logits(logits)
    return NetworkOutput(odds, classes)


def spread_to_leading_signals(layer: LayerExamples, values: Floats) -> Floats:
    """Gives each cohort's value to the signals that have moved most, as the monitor does."""
    return np.where(layer.leading, values[..., None], _NEVER)


def persistent_scores(
    layer: LayerExamples, scores: Floats, material: Bools, policy: Persistence | None = None
) -> Floats:
    """Applies persistence to scores.

    For each window and cohort, it returns the highest threshold that some signal exceeds both now and in q of
    its last k windows.
    """
    policy, compared = policy or Persistence(), layer.compared
    counts = np.cumsum(compared, axis=0, dtype=np.int64)
    # Each cell's compared windows are packed together, because a window without a score does not count.
    packed = np.full((len(scores) + policy.k, *scores.shape[1:]), _NEVER, np.float32)
    packed[counts[compared] + policy.k - 1, *np.nonzero(compared)[1:]] = scores[compared]
    last_k = np.lib.stride_tricks.sliding_window_view(packed, policy.k, axis=0)
    qth_highest = np.take_along_axis(np.sort(last_k, axis=-1)[..., -policy.q], counts, axis=0)
    return np.asarray(np.where(compared & material, np.minimum(qth_highest, scores), _NEVER).max(axis=-1))


def network_scores(layer: LayerExamples, outputs: NetworkOutput, policy: Persistence | None = None) -> Floats:
    return persistent_scores(
        layer, spread_to_leading_signals(layer, outputs.odds), layer.material > 0, policy
    )


def aligned(stream: StreamExamples, layer_values: Sequence[Floats], fill: float) -> list[Floats]:
    """Returns each layer's values on the windows and cohorts of the first layer."""
    main, arrays = stream.layers[0].trial, []
    for layer, values in zip(stream.layers, layer_values, strict=True):
        trial = layer.trial
        windows = np.intersect1d(main.ends, trial.ends, return_indices=True)[1:]
        cohorts = np.intersect1d(main.cohorts, trial.cohorts, return_indices=True)[1:]
        arrays.append(np.full((len(main.ends), len(main.cohorts), *values.shape[2:]), fill, np.float32))
        arrays[-1][np.ix_(windows[0], cohorts[0])] = values[np.ix_(windows[1], cohorts[1])]
    return arrays


@dataclass(frozen=True)
class ScoredTrial:
    """A trial with one method's persistent scores, from which the alerts at any threshold follow."""

    trial: Trial
    peak_scores: Floats  # [window, cohort]

    @staticmethod
    def of(
        stream: StreamExamples, peak_scores: Sequence[Floats], outputs: Sequence[NetworkOutput] = ()
    ) -> "ScoredTrial":
        trial = replace(stream.layers[0].trial, events=stream.events)
        if outputs:
            odds = np.fmax.reduce(aligned(stream, [each.odds for each in outputs], np.nan))
            layer_classes = aligned(stream, [each.classes for each in outputs], np.nan)
            stable = np.eye(len(CLASSES), dtype=np.float32)[0]
            classes = across_layers([np.where(np.isnan(each), stable, each) for each in layer_classes])
            classes[np.isnan(odds)] = np.nan
            trial = replace(trial, probability=logistic(odds), classes=classes)
        return ScoredTrial(trial, np.max(aligned(stream, peak_scores, _NEVER), axis=0))

    def at(self, threshold: float) -> Trial:
        alerts = alerts_from(self.peak_scores > threshold, self.trial.ends, self.trial.cohorts)
        return replace(self.trial, alerts=alerts)


def false_alerts(cases: Sequence[ScoredTrial], threshold: float) -> int:
    return sum(matched.outcome == "false" for case in cases for matched in case.at(threshold).matches)


def threshold_for(cases: Sequence[ScoredTrial], allowed: float) -> float:
    """Returns the lowest threshold that gives at most the allowed false alerts.

    The search starts from above, because a very low threshold gives one endless alert, and so few false ones.
    """
    peak_scores = np.concatenate([each.peak_scores.max(axis=1) for each in cases])
    grid = np.quantile(peak_scores[np.isfinite(peak_scores)], np.linspace(1, 0, 41)).tolist()
    high = grid[0]
    for low in grid[1:]:
        if false_alerts(cases, low) > allowed:
            break
        high = low
    for _ in range(10):  # bisection
        middle = (low + high) / 2
        if false_alerts(cases, middle) > allowed:
            low = middle
        else:
            high = middle
    return float(high)


def fit_false_warning_curve(
    layers: Sequence[LayerExamples], outputs: Sequence[NetworkOutput]
) -> FalseWarningCurve | None:
    """Fits how often a threshold is exceeded by chance. Returns None if there are too few stable windows."""
    cases = [
        ScoredTrial(item.trial, network_scores(item, output))
        for item, output in zip(layers, outputs, strict=True)
    ]
    stable_cells = sum(int((item.scored & ~item.trial.truth(item.trial.horizon)).sum()) for item in layers)
    fewest = max(stable_cells / tuning.RAREST_ALERT_EVERY, tuning.FEWEST_ALERTS)
    most = max(stable_cells / tuning.COMMONEST_ALERT_EVERY, 4 * tuning.FEWEST_ALERTS)
    counts = np.geomspace(fewest, most, tuning.CURVE_POINTS)
    if stable_cells < tuning.FEWEST_WINDOWS_PER_ALERT * counts[-1]:
        return None
    slope, intercept = np.polyfit(
        [threshold_for(cases, item) for item in counts], np.log(counts / stable_cells), 1
    )
    return FalseWarningCurve(intercept=intercept, slope=slope) if slope < 0 else None


def is_drift(samples: Samples) -> Bools:
    return samples.classes >= DRIFTS.start
