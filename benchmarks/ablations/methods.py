"""Every method on the same held-out streams, with thresholds that give each as many false alerts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.ablations.networks import DESIGNS
from daews.arrays import Floats
from daews.config.schema import Persistence
from daews.encoders.score_override import SHARE
from daews.encoders.weights import FalseWarningCurve, Weights
from daews.offline.evaluation import detection, probability
from daews.offline.evaluation.estimates import Estimate
from daews.offline.evaluation.sample import BlockSample
from daews.offline.scenarios.events import Event
from daews.offline.training.fitting import predictor
from daews.offline.training.judging import (
    Case,
    Predict,
    Said,
    ask,
    heights_of,
    on_leaders,
    persistent,
    threshold_for,
)
from daews.offline.training.lessons import LayerExamples, StreamExamples
from daews.offline.training.pretraining import TrainingSet

RATE = 5.0  # false alerts in 1,000 windows: the default budget
STATISTICAL, COMPLETE, BESIDE = "statistical detectors only", "complete", "complete, beside the detectors"

Method = Callable[[StreamExamples], Case]
AblationFigures = dict[str, Estimate]


@dataclass(frozen=True)
class AblationRow:
    method: str
    figures: Mapping[str, AblationFigures]  # by set of streams


def compare(
    course: TrainingSet, complete: Weights, suites: Mapping[str, Sequence[StreamExamples]]
) -> Iterator[AblationRow]:
    for name, method in _methods(course, complete):
        yield AblationRow(
            name, {suite: measure(list(map(method, streams))) for suite, streams in suites.items()}
        )


def _methods(course: TrainingSet, complete: Weights) -> Iterator[tuple[str, Method]]:
    yield STATISTICAL, _of_detectors(lambda each: persistent(each, each.rarity, each.material > 1))
    yield "CUSUM alone", _of_detectors(lambda each: persistent(each, each.cusum, each.material > 0))
    yield COMPLETE, _of_network(complete)
    yield BESIDE, _of_network(complete, _beside(complete.card.chance))
    once = Persistence(q=1, k=1)
    yield "without persistence", _of_network(complete, lambda each, said: heights_of(each, said, once))
    yield "without grounding features", _without_grounding(_of_network(complete))
    for name, design in DESIGNS.items():
        yield name, _of_network(predictor(course.train(design)))


def _of_detectors(heights: Callable[[LayerExamples], Floats]) -> Method:
    return lambda stream: Case.of(stream, list(map(heights, stream.lessons)))


def _of_network(predict: Predict, heights: Callable[[LayerExamples, Said], Floats] = heights_of) -> Method:
    def method(stream: StreamExamples) -> Case:
        said = [ask(predict, each) for each in stream.lessons]
        return Case.of(stream, list(map(heights, stream.lessons, said)), said)

    return method


def _beside(chance: FalseWarningCurve) -> Callable[[LayerExamples, Said], Floats]:
    """The scores of `encoders: warn`, without its count of warnings, which would cap the rate."""

    def heights(lesson: LayerExamples, said: Said) -> Floats:
        foreseen = on_leaders(lesson, chance.rarity(said.odds, lesson.scored)) + np.log(SHARE)
        own = lesson.rarity + np.log(1 - SHARE)
        return persistent(lesson, np.maximum(foreseen, own), lesson.material > (foreseen < own))

    return heights


def _without_grounding(method: Method) -> Method:
    return lambda stream: method(
        StreamExamples([each for each in stream.lessons if each.layer != "grounding"], stream.events)
    )


def measure(cases: Sequence[Case]) -> AblationFigures:
    threshold = threshold_for(cases, RATE * sum(len(each.heights) for each in cases) / 1000)
    sample = BlockSample([each.at(threshold) for each in cases])

    def gradual(event: Event) -> bool:
        return event.shape == "gradual"

    forecasts = probability.Forecasts.of(sample)
    return {
        "false_alert_rate": detection.false_alarm_rate(sample),
        "arl0": detection.run_length(sample),
        "alerts": _alerts(sample),
        "recall": detection.recall(sample),
        "delay": detection.delay_with_misses(sample),
        "gradual_delay": detection.delay_with_misses(sample, gradual),
        "early": detection.warned_early(sample, lambda each: each.precursor is not None),
        "early_by_luck": detection.warned_early(sample, lambda each: each.precursor is None),
        "brier": forecasts.brier(),
        "ece": forecasts.ece(),
        "mean_probability": sample.blocks.mean(forecasts.at, forecasts.said, "no probability is given"),
        "drift_share": sample.blocks.mean(forecasts.at, forecasts.true, "no probability is given"),
        "class_accuracy": probability.class_accuracy(sample),
        "class_accuracy_at_alert": probability.class_accuracy(sample, at_alert=True),
    }


def _alerts(sample: BlockSample) -> Estimate:
    """All that a reviewer would get in 1,000 windows."""
    raised = [at for at, *_ in sample.verdicts("detection", "duplicate", "false")]
    return sample.blocks.rate(raised, np.concatenate(sample.numbers), 1e-3, "no windows")
