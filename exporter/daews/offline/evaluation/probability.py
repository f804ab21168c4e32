"""Measures the probabilities of each window and cohort: their calibration, ranking and class."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.encoders.classes import CLASSES
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import Blocks, Estimate, Figures, divided
from daews.offline.evaluation.trial import Trial
from daews.offline.evaluation.tuning import CALIBRATION_BINS
from daews.offline.scenarios.events import DRIFT_KINDS

_THRESHOLDS = 2000  # with more distinct scores, neighbours in rank are tied
_NONE = "the encoders gave no probability here"


@dataclass(frozen=True)
class Forecasts:
    """The prediction and the truth for each window and cohort that has a score."""

    blocks: Blocks
    block_numbers: Ints  # each cell's block
    predicted: Floats
    actual: Bools

    @classmethod
    def of(
        cls,
        sample: BlockSample,
        predicted: Callable[[Trial], Floats | None] = lambda trial: trial.probability,
        actual: Callable[[Trial], Bools] = Trial.truth,
        where: Callable[[Trial], Bools | bool] = lambda _: True,
    ) -> Self:
        parts: list[tuple[Ints, Floats, Bools]] = [(np.empty(0, np.int64), np.empty(0), np.empty(0, bool))]
        for trial, numbers in sample:
            values = predicted(trial)
            if values is None:
                continue
            kept = ~np.isnan(values) & where(trial)
            if kept.any():
                parts.append((numbers[np.nonzero(kept)[0]], values[kept], actual(trial)[kept]))
        return cls(sample.blocks, *map(np.concatenate, zip(*parts, strict=True)))

    def brier(self) -> Estimate:
        return self.blocks.mean(self.block_numbers, (self.predicted - self.actual) ** 2, _NONE)

    def reliability(self) -> tuple[Floats, Floats, Floats]:
        """Returns each bin's count, sum of predictions and number with drift, as [resample, bin]."""
        bins = np.minimum(self.predicted * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
        cells, predicted, actual = (
            self.blocks.binned(self.block_numbers, bins, CALIBRATION_BINS, x)
            for x in (1.0, self.predicted, self.actual)
        )
        return cells, predicted, actual

    def ece(self) -> Estimate:
        """Estimates the expected calibration error.

        Noise in each bin adds to that error, and does so again in a resample, so the interval is extended
        downwards.
        """
        cells, predicted, actual = self.reliability()
        draws = divided(np.abs(predicted - actual).sum(axis=1), cells.sum(axis=1))
        found = self.blocks.estimate(draws, self.block_numbers, _NONE)
        if found.value is None or found.high is None:
            return found
        return found.widened(max(2 * found.value - found.high, 0), found.high)

    def curve(self) -> tuple[Floats, Floats]:
        """Returns recall and precision as [resample, threshold], from the highest threshold down."""
        distinct = np.unique(self.predicted)
        levels = distinct[:: len(distinct) // _THRESHOLDS + 1]
        rank = len(levels) - np.searchsorted(levels, self.predicted, side="right")
        raised, true_positives = (
            self.blocks.binned(self.block_numbers, rank, len(levels), each).cumsum(axis=1)
            for each in (1.0, self.actual)
        )
        return divided(true_positives, true_positives[:, -1:]), divided(true_positives, raised)

    def area(self, reason_if_absent: str = _NONE) -> Estimate:
        """Estimates the area under the precision-recall curve, as average precision."""
        if not self.actual.any():
            return Estimate(reason="no scored window has drift" if len(self.actual) else reason_if_absent)
        recall, precision = self.curve()
        draws = (np.diff(recall, prepend=0) * np.nan_to_num(precision)).sum(axis=1)
        return self.blocks.estimate(draws, self.block_numbers[self.actual], reason_if_absent)


def class_accuracy(sample: BlockSample, *, at_alert: bool = False) -> Estimate:
    """Estimates how often the likeliest class is the event's own, over its length or at its alert."""
    first_drift = CLASSES.index(DRIFT_KINDS[0])
    blocks, right = [], []
    for block, trial, event in sample.events(lambda matched: matched.is_drift):
        cells = trial.during(event)
        if at_alert:
            alert_time = next((matched.alert.at for matched in trial.matches if matched.event == event), None)
            if alert_time is None:
                continue
            cells = trial.cells(alert_time - 1, alert_time, event.cohorts)
        if trial.classes is not None:
            mass = np.nansum(trial.classes[cells], axis=0)[first_drift:]
            blocks.append(block)
            right.append(mass.any() and DRIFT_KINDS[mass.argmax()] == event.kind)
    return sample.blocks.share(blocks, right, "no drift event has class probabilities")


def _ece_of_class(sample: BlockSample, class_index: int) -> Estimate:
    forecasts = Forecasts.of(
        sample,
        lambda trial: None if trial.classes is None else trial.classes[..., class_index],
        lambda trial: trial.true_classes() == class_index,
    )
    return forecasts.ece()


def _ece_ahead(sample: BlockSample, share: float) -> Estimate:
    return Forecasts.of(sample, actual=lambda trial: trial.truth(int(share * trial.horizon))).ece()


def _ece_by_cohort(sample: BlockSample) -> dict[str, Estimate]:
    parts = defaultdict(list)
    for trial, numbers in sample:
        if trial.probability is not None:
            for cohort, predicted, actual in zip(
                trial.cohorts, trial.probability.T, trial.truth().T, strict=True
            ):
                parts[cohort].append([each[~np.isnan(predicted)] for each in (numbers, predicted, actual)])
    return {
        cohort: Forecasts(sample.blocks, *map(np.concatenate, zip(*found, strict=True))).ece()
        for cohort, found in sorted(parts.items())
    }


def _ece_when(sample: BlockSample, faulty: bool) -> Estimate:
    return Forecasts.of(sample, where=lambda t: (False if t.faulty is None else t.faulty) == faulty).ece()


def probability_metrics(sample: BlockSample) -> Figures:
    forecasts, scores = Forecasts.of(sample), Forecasts.of(sample, lambda trial: trial.scores)
    known = forecasts if len(forecasts.block_numbers) else scores
    return {
        "brier": forecasts.brier(),
        "ece": forecasts.ece(),
        "auprc": forecasts.area(),
        "auprc_of_scores": scores.area("no window was scored"),
        "drift_share": sample.blocks.mean(known.block_numbers, known.actual, "no window was scored"),
        "class_accuracy": class_accuracy(sample),
        "class_accuracy_at_alert": class_accuracy(sample, at_alert=True),
        "ece_by_type": {name: _ece_of_class(sample, CLASSES.index(name)) for name in CLASSES[1:]},
        "ece_by_horizon": {
            name: _ece_ahead(sample, share) for name, share in (("now", 0), ("half", 0.5), ("whole", 1))
        },
        "ece_by_cohort": _ece_by_cohort(sample) or Estimate(reason=_NONE),
        "ece_by_quality": {"sound": _ece_when(sample, False), "incident": _ece_when(sample, True)},
    }
