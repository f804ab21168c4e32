"""Fine-tunes the shipped encoders on one model's history."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, logistic
from daews.encoders.weights import Weights, shipped
from daews.episodes.episode import Diagnosis, instant
from daews.errors import InputError
from daews.offline.scenarios.events import Event, EventKind, micros
from daews.offline.training import curriculum
from daews.offline.training.exporting import export, restore
from daews.offline.training.fitting import descend, predictor
from daews.offline.training.judging import Predict, ask, fit_chance, is_drift
from daews.offline.training.lessons import LayerExamples, Samples, StreamExamples, lessons_of
from daews.review.records import WarningRecord

_RATE = 0.001
_USUAL_RATE = 1 / 2000  # of false warnings, for each window and cohort
_TAUGHT = 0.7  # of the windows; the later ones judge the result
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
    """The drift that reviewers confirmed or accepted, and the warnings whose truth nobody has told.

    The time of one that was dismissed, or called a data issue, is stable like any other.
    """
    real: list[Event] = []
    unknown: list[Event] = []
    for record in records:
        warning = record.warning
        end = warning.resolved_at or instant(until)
        if warning.kind != "drift" or record.standing in ("dismiss", "data_issue") or end <= warning.since:
            continue
        kind = _KINDS.get(warning.diagnosis)
        event = Event(kind=kind or "mixed", cohorts=tuple(warning.cohorts), onset=warning.since, end=end)
        (real if kind and record.reviews else unknown).append(event)
    return real, unknown


@dataclass(frozen=True)
class Tuned:
    weights: Weights | None  # none if they do no better than the shipped ones
    before: float  # Brier scores, on the later windows
    after: float


def fine_tune(
    name: str, stream: StreamExamples, unknown: Sequence[Event], steps: int, generated: int, seed: int
) -> Tuned:
    """Every other batch is of `generated` streams, so that kinds which the history lacks are not lost."""
    split = _split(stream)

    def known(lesson: LayerExamples, *, later: bool) -> Bools:
        doubtful = [lesson.trial.during(each) for each in unknown]
        return np.asarray(((lesson.trial.ends > split) == later)[:, None] & ~np.any(doubtful, axis=0))

    taught = Samples.of(stream.lessons, lambda each: known(each, later=False))
    kept = Samples.of(stream.lessons, lambda each: known(each, later=True))
    if not (is_drift(taught).any() and is_drift(kept).any()):
        raise InputError(
            f"training needs scored windows of real drift both before and after {instant(split):%F %R} UTC, "
            "to learn from and to check against; confirm more warnings, or name events with --events"
        )
    streams = list(map(StreamExamples.of, curriculum.recordings(curriculum.FAMILIES, range(generated), None)))
    base = shipped()
    network = restore(base)
    descend(network, [taught, *([Samples.of(lessons_of(streams))] if streams else [])], steps, _RATE, seed)
    before, after = _brier(base, kept), _brier(predictor(network), kept)
    if not after < before:
        return Tuned(None, before, after)
    lessons = lessons_of([stream, *streams])
    own = fit_chance(lessons, [ask(predictor(network), each) for each in lessons])
    # Windows that were trained on can show that the threshold must rise, but not that it may fall.
    chance = max(base.card.chance, own or base.card.chance, key=lambda each: each.odds_at(_USUAL_RATE))
    card = base.card.model_copy(
        update={
            "chance": chance,
            "origin": f"fine-tuned for {name} on {len(taught):,} windows and cohorts, with seed {seed}",
            "measured": {"brier_shipped": before, "brier": after},
        }
    )
    return Tuned(export(network, card), before, after)


def _split(stream: StreamExamples) -> int:
    """The time from which windows are kept back. It is never within an event, and one at least follows it."""
    ends = stream.lessons[0].trial.ends
    drifts = [each for each in stream.events if each.is_drift and micros(each.onset) < ends[-1]]
    spans = sorted((micros(each.precursor or each.onset), micros(each.end)) for each in drifts)
    split = min(int(ends[int(_TAUGHT * len(ends))]), spans[-1][0] if spans else ends[-1])
    for start, end in reversed(spans):
        split = start if start < split < end else split
    return int(split)


def _brier(predict: Predict, samples: Samples) -> float:
    odds = np.concatenate([predict(each)[0] for each in samples.batches()])
    return float(np.mean((logistic(odds) - is_drift(samples)) ** 2))
