"""Runs every method on the same held-out streams, with thresholds that give each as many false alerts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.ablations.networks import DESIGNS
from daews.arrays import Floats
from daews.config.schema import Persistence
from daews.encoders.tuning import SHARE
from daews.encoders.weights import FalseWarningCurve, Weights
from daews.offline.evaluation import detection, probability
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import Estimate
from daews.offline.scenarios.events import Event
from daews.offline.training.examples import LayerExamples, StreamExamples
from daews.offline.training.fitting import predictor
from daews.offline.training.pretraining import TrainingSet
from daews.offline.training.thresholds import (
    NetworkOutput,
    Predict,
    ScoredTrial,
    network_scores,
    persistent_scores,
    run_network,
    spread_to_leading_signals,
    threshold_for,
)

RATE = 5.0  # false alerts in 1,000 windows: the default budget
STATISTICAL, COMPLETE, BESIDE = "statistical detectors only", "complete", "complete, beside the detectors"

Method = Callable[[StreamExamples], ScoredTrial]
AblationFigures = dict[str, Estimate]


@dataclass(frozen=True)
class AblationRow:
    method: str
    figures: Mapping[str, AblationFigures]  # by set of streams


def compare(
    training_set: TrainingSet, complete: Weights, suites: Mapping[str, Sequence[StreamExamples]]
) -> Iterator[AblationRow]:
    for name, method in _methods(training_set, complete):
        yield AblationRow(
            name, {suite: measure(list(map(method, streams))) for suite, streams in suites.items()}
        )


def _methods(training_set: TrainingSet, complete: Weights) -> Iterator[tuple[str, Method]]:
    yield STATISTICAL, _of_detectors(lambda each: persistent_scores(each, each.rarity, each.material > 1))
    yield "CUSUM alone", _of_detectors(lambda each: persistent_scores(each, each.cusum, each.material > 0))
    yield COMPLETE, _of_network(complete)
    yield BESIDE, _of_network(complete, _beside(complete.card.chance))
    once = Persistence(q=1, k=1)
    yield (
        "without persistence",
        _of_network(complete, lambda each, outputs: network_scores(each, outputs, once)),
    )
    yield "without grounding features", _without_grounding(_of_network(complete))
    for name, design in DESIGNS.items():
        yield name, _of_network(predictor(training_set.train(design)))


def _of_detectors(peak_scores: Callable[[LayerExamples], Floats]) -> Method:
    return lambda stream: ScoredTrial.of(stream, list(map(peak_scores, stream.layers)))


def _of_network(
    predict: Predict, peak_scores: Callable[[LayerExamples, NetworkOutput], Floats] = network_scores
) -> Method:
    def method(stream: StreamExamples) -> ScoredTrial:
        outputs = [run_network(predict, each) for each in stream.layers]
        return ScoredTrial.of(stream, list(map(peak_scores, stream.layers, outputs)), outputs)

    return method


def _beside(chance: FalseWarningCurve) -> Callable[[LayerExamples, NetworkOutput], Floats]:
    """Scores as `encoders: warn` does, but without its limit on warnings, which would cap the rate."""

    def peak_scores(layer: LayerExamples, outputs: NetworkOutput) -> Floats:
        of_encoders = spread_to_leading_signals(layer, chance.rarity(outputs.odds, layer.scored)) + np.log(
            SHARE
        )
        of_detectors = layer.rarity + np.log(1 - SHARE)
        return persistent_scores(
            layer, np.maximum(of_encoders, of_detectors), layer.material > (of_encoders < of_detectors)
        )

    return peak_scores


def _without_grounding(method: Method) -> Method:
    return lambda stream: method(
        StreamExamples([each for each in stream.layers if each.layer != "grounding"], stream.events)
    )


def measure(cases: Sequence[ScoredTrial]) -> AblationFigures:
    threshold = threshold_for(cases, RATE * sum(len(each.peak_scores) for each in cases) / 1000)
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
        "mean_probability": sample.blocks.mean(
            forecasts.block_numbers, forecasts.predicted, "no probability is given"
        ),
        "drift_share": sample.blocks.mean(
            forecasts.block_numbers, forecasts.actual, "no probability is given"
        ),
        "class_accuracy": probability.class_accuracy(sample),
        "class_accuracy_at_alert": probability.class_accuracy(sample, at_alert=True),
    }


def _alerts(sample: BlockSample) -> Estimate:
    """Estimates all the alerts that a reviewer would get in 1,000 windows."""
    raised = [at for at, *_ in sample.matches("detection", "duplicate", "false")]
    return sample.blocks.rate(raised, np.concatenate(sample.numbers), 1e-3, "no windows")
