"""Fine-tunes the shipped encoders on one model's history."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, logistic
from daews.encoders.weights import Weights, shipped
from daews.episodes.episode import Diagnosis, instant
from daews.errors import InputError
from daews.offline.scenarios.events import Event, EventKind, micros
from daews.offline.training import curriculum, tuning
from daews.offline.training.examples import LayerExamples, Samples, StreamExamples, layers_of_streams
from daews.offline.training.fitting import predictor, train_network
from daews.offline.training.onnx_file import export, restore
from daews.offline.training.thresholds import Predict, fit_false_warning_curve, is_drift, run_network
from daews.review.documents import WarningRecord

_KINDS: dict[Diagnosis, EventKind] = {
    "covariate": "covariate",
    "prediction": "covariate",
    "cohort_mix": "covariate",
    "representation": "representation",
    "grounding": "grounding",
    "label": "label",
    "concept": "concept",
}


def events_from_reviews(records: Iterable[WarningRecord], until: int) -> tuple[list[Event], list[Event]]:
    """Returns the drift that reviewers confirmed or accepted, and the warnings that nobody reviewed.

    The time of a warning that was dismissed, or called a data issue, counts as stable.
    """
    confirmed: list[Event] = []
    unreviewed: list[Event] = []
    for record in records:
        warning = record.warning
        end = warning.resolved_at or instant(until)
        if warning.kind != "drift" or record.standing in ("dismiss", "data_issue") or end <= warning.since:
            continue
        kind = _KINDS.get(warning.diagnosis)
        event = Event(kind=kind or "mixed", cohorts=tuple(warning.cohorts), onset=warning.since, end=end)
        if kind and record.reviews:
            confirmed.append(event)
        else:
            unreviewed.append(event)
    return confirmed, unreviewed


@dataclass(frozen=True)
class FineTuningResult:
    weights: Weights | None  # none if they do no better than the shipped ones
    before: float  # Brier scores, on the later windows
    after: float


def fine_tune(
    name: str, stream: StreamExamples, unreviewed: Sequence[Event], steps: int, generated: int, seed: int
) -> FineTuningResult:
    """Trains on the earlier windows, and tests the result on the later ones.

    Every other batch comes from generated streams, so that the network does not forget the kinds of drift
    that this history lacks.
    """
    split = _split_time(stream)

    def known(layer: LayerExamples, *, later: bool) -> Bools:
        unreviewed_cells = [layer.trial.during(each) for each in unreviewed]
        return np.asarray(((layer.trial.ends > split) == later)[:, None] & ~np.any(unreviewed_cells, axis=0))

    training = Samples.of(stream.layers, lambda each: known(each, later=False))
    validation = Samples.of(stream.layers, lambda each: known(each, later=True))
    if not (is_drift(training).any() and is_drift(validation).any()):
        raise InputError(
            f"training needs scored windows of real drift both before and after {instant(split):%F %R} UTC, "
            "to learn from and to check against; confirm more warnings, or name events with --events"
        )
    streams = list(map(StreamExamples.of, curriculum.recordings(curriculum.FAMILIES, range(generated), None)))
    base = shipped()
    network = restore(base)
    sources = [training]
    if streams:
        sources.append(Samples.of(layers_of_streams(streams)))
    train_network(network, sources, steps, tuning.FINE_TUNING_RATE, seed)
    before, after = _brier(base, validation), _brier(predictor(network), validation)
    if not after < before:
        return FineTuningResult(None, before, after)
    layers = layers_of_streams([stream, *streams])
    fitted = fit_false_warning_curve(layers, [run_network(predictor(network), each) for each in layers])
    # Windows that were trained on can show that the threshold must rise, but not that it may fall.
    chance = max(
        base.card.chance, fitted or base.card.chance, key=lambda each: each.odds_at(tuning.TYPICAL_FALSE_RATE)
    )
    card = base.card.model_copy(
        update={
            "chance": chance,
            "origin": f"fine-tuned for {name} on {len(training):,} windows and cohorts, with seed {seed}",
            "measured": {"brier_shipped": before, "brier": after},
        }
    )
    return FineTuningResult(export(network, card), before, after)


def _split_time(stream: StreamExamples) -> int:
    """Returns the time from which windows are held out.

    It is never within an event, and at least one event follows it.
    """
    ends = stream.layers[0].trial.ends
    drifts = [each for each in stream.events if each.is_drift and micros(each.onset) < ends[-1]]
    spans = sorted((micros(each.precursor or each.onset), micros(each.end)) for each in drifts)
    split = min(int(ends[int(tuning.TRAINING_SHARE * len(ends))]), spans[-1][0] if spans else ends[-1])
    for start, end in reversed(spans):
        split = start if start < split < end else split
    return int(split)


def _brier(predict: Predict, samples: Samples) -> float:
    odds = np.concatenate([predict(each)[0] for each in samples.batches()])
    return float(np.mean((logistic(odds) - is_drift(samples)) ** 2))
