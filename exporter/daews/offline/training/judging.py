"""Turns any method's scores into alerts by one rule, so that methods can be compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Floats, logistic
from daews.config.schema import Persistence
from daews.encoders.classes import CLASSES, DRIFTS, across_layers, from_logits
from daews.encoders.weights import FalseWarningCurve
from daews.offline.evaluation.matching import alerts_from
from daews.offline.evaluation.trial import Trial
from daews.offline.training.lessons import LayerExamples, Samples, StreamExamples

Predict = Callable[[Floats], tuple[Floats, Floats]]  # as `Weights` is called
_NEVER = -np.inf
_FEWEST_ALERTS = 8


@dataclass(frozen=True)
class Said:
    """By a network, of one lesson, as [window, cohort, ...]. NaN where unscored."""

    odds: Floats
    classes: Floats


def ask(predict: Predict, lesson: LayerExamples) -> Said:
    scored = lesson.scored
    odds, classes = np.full(scored.shape, np.nan), np.full((*scored.shape, len(CLASSES)), np.nan, np.float32)
    if scored.any():
        answers = zip(*map(predict, Samples.of([lesson]).batches()), strict=True)
        odds[scored], logits = map(np.concatenate, answers)
        classes[scored] = from_logits(logits)
    return Said(odds, classes)


def on_leaders(lesson: LayerExamples, values: Floats) -> Floats:
    """A cohort's value goes to the signals that have moved most, as in the engine."""
    return np.where(lesson.leading, values[..., None], _NEVER)


def persistent(
    lesson: LayerExamples, scores: Floats, material: Bools, policy: Persistence | None = None
) -> Floats:
    """[window, cohort]: the highest threshold that a signal breaches now, and in q of its last k."""
    policy, compared = policy or Persistence(), lesson.compared
    counts = np.cumsum(compared, axis=0, dtype=np.int64)
    packed = np.full((len(scores) + policy.k, *scores.shape[1:]), _NEVER, np.float32)
    packed[counts[compared] + policy.k - 1, *np.nonzero(compared)[1:]] = scores[compared]
    lags = np.lib.stride_tricks.sliding_window_view(packed, policy.k, axis=0)
    lasting = np.take_along_axis(np.sort(lags, axis=-1)[..., -policy.q], counts, axis=0)
    return np.asarray(np.where(compared & material, np.minimum(lasting, scores), _NEVER).max(axis=-1))


def heights_of(lesson: LayerExamples, said: Said, policy: Persistence | None = None) -> Floats:
    return persistent(lesson, on_leaders(lesson, said.odds), lesson.material > 0, policy)


def aligned(stream: StreamExamples, layers: Sequence[Floats], fill: float) -> list[Floats]:
    """Each layer's values on the windows and cohorts of the first."""
    main, arrays = stream.lessons[0].trial, []
    for lesson, values in zip(stream.lessons, layers, strict=True):
        own = lesson.trial
        windows = np.intersect1d(main.ends, own.ends, return_indices=True)[1:]
        cohorts = np.intersect1d(main.cohorts, own.cohorts, return_indices=True)[1:]
        arrays.append(np.full((len(main.ends), len(main.cohorts), *values.shape[2:]), fill, np.float32))
        arrays[-1][np.ix_(windows[0], cohorts[0])] = values[np.ix_(windows[1], cohorts[1])]
    return arrays


@dataclass(frozen=True)
class Case:
    """A method's view of a stream, at every threshold."""

    trial: Trial
    heights: Floats  # [window, cohort]

    @staticmethod
    def of(stream: StreamExamples, heights: Sequence[Floats], said: Sequence[Said] = ()) -> "Case":
        trial = replace(stream.lessons[0].trial, events=stream.events)
        if said:
            odds = np.fmax.reduce(aligned(stream, [each.odds for each in said], np.nan))
            layers = aligned(stream, [each.classes for each in said], np.nan)
            calm = np.eye(len(CLASSES), dtype=np.float32)[0]
            classes = across_layers([np.where(np.isnan(each), calm, each) for each in layers])
            classes[np.isnan(odds)] = np.nan
            trial = replace(trial, probability=logistic(odds), classes=classes)
        return Case(trial, np.max(aligned(stream, heights, _NEVER), axis=0))

    def at(self, threshold: float) -> Trial:
        alerts = alerts_from(self.heights > threshold, self.trial.ends, self.trial.cohorts)
        return replace(self.trial, alerts=alerts)


def false_alerts(cases: Sequence[Case], threshold: float) -> int:
    return sum(verdict.outcome == "false" for each in cases for verdict in each.at(threshold).verdicts)


def threshold_for(cases: Sequence[Case], allowed: float) -> float:
    """The lowest that gives no more false alerts. Sought from above, as a very low one never lets go."""
    heights = np.concatenate([each.heights.max(axis=1) for each in cases])
    grid = np.quantile(heights[np.isfinite(heights)], np.linspace(1, 0, 41)).tolist()
    high = grid[0]
    for low in grid[1:]:
        if false_alerts(cases, low) > allowed:
            break
        high = low
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if false_alerts(cases, middle) > allowed else (low, middle)
    return float(high)


def fit_chance(lessons: Sequence[LayerExamples], said: Sequence[Said]) -> FalseWarningCurve | None:
    """How often a threshold is passed by chance. None if the lessons are too short to tell."""
    cases = [Case(each.trial, heights_of(each, own)) for each, own in zip(lessons, said, strict=True)]
    quiet = sum(int((each.scored & ~each.trial.truth(each.trial.horizon)).sum()) for each in lessons)
    counts = np.geomspace(max(quiet / 8000, _FEWEST_ALERTS), max(quiet / 500, 4 * _FEWEST_ALERTS), 6)
    if quiet < 200 * counts[-1]:
        return None
    slope, intercept = np.polyfit([threshold_for(cases, each) for each in counts], np.log(counts / quiet), 1)
    return FalseWarningCurve(intercept=intercept, slope=slope) if slope < 0 else None


def is_drift(samples: Samples) -> Bools:
    return samples.classes >= DRIFTS.start
