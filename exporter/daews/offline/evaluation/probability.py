"""Metrics of what is said in each window and cohort: calibration, ranking and the class."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.encoders.classes import CLASSES
from daews.offline.evaluation.estimates import Blocks, Estimate, Figures, divided
from daews.offline.evaluation.sample import BlockSample
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.events import DRIFT_KINDS

BINS = 10
_THRESHOLDS = 2000  # with more distinct scores, neighbours in rank are tied
_NONE = "the encoders gave no probability here"


@dataclass(frozen=True)
class Forecasts:
    """What was said and what was true, in each cell that has a score."""

    blocks: Blocks
    at: Ints  # each cell's block
    said: Floats
    true: Bools

    @classmethod
    def of(
        cls,
        sample: BlockSample,
        said: Callable[[Trial], Floats | None] = lambda trial: trial.probability,
        true: Callable[[Trial], Bools] = Trial.truth,
        where: Callable[[Trial], Bools | bool] = lambda _: True,
    ) -> Self:
        parts: list[tuple[Ints, Floats, Bools]] = [(np.empty(0, np.int64), np.empty(0), np.empty(0, bool))]
        for trial, numbers in sample:
            if (values := said(trial)) is not None and (kept := ~np.isnan(values) & where(trial)).any():
                parts.append((numbers[np.nonzero(kept)[0]], values[kept], true(trial)[kept]))
        return cls(sample.blocks, *map(np.concatenate, zip(*parts, strict=True)))

    def brier(self) -> Estimate:
        return self.blocks.mean(self.at, (self.said - self.true) ** 2, _NONE)

    def reliability(self) -> tuple[Floats, Floats, Floats]:
        """Of each bin of equal width, [resample, bin]: its cells, and the sums of the said and the true."""
        bins = np.minimum(self.said * BINS, BINS - 1).astype(np.int64)
        cells, said, true = (self.blocks.binned(self.at, bins, BINS, x) for x in (1.0, self.said, self.true))
        return cells, said, true

    def ece(self) -> Estimate:
        """Noise in each bin adds to the error, in resamples once more; so the interval reaches lower too."""
        cells, said, true = self.reliability()
        draws = divided(np.abs(said - true).sum(axis=1), cells.sum(axis=1))
        found = self.blocks.estimate(draws, self.at, _NONE)
        if found.value is None or found.high is None:
            return found
        return found.widened(max(2 * found.value - found.high, 0), found.high)

    def curve(self) -> tuple[Floats, Floats]:
        """Recall and precision, [resample, threshold], from the highest threshold down."""
        distinct = np.unique(self.said)
        levels = distinct[:: len(distinct) // _THRESHOLDS + 1]
        rank = len(levels) - np.searchsorted(levels, self.said, side="right")
        raised, right = (
            self.blocks.binned(self.at, rank, len(levels), each).cumsum(axis=1) for each in (1.0, self.true)
        )
        return divided(right, right[:, -1:]), divided(right, raised)

    def area(self, otherwise: str = _NONE) -> Estimate:
        """Under the precision-recall curve, as average precision."""
        if not self.true.any():
            return Estimate(reason="no scored window has drift" if len(self.true) else otherwise)
        recall, precision = self.curve()
        draws = (np.diff(recall, prepend=0) * np.nan_to_num(precision)).sum(axis=1)
        return self.blocks.estimate(draws, self.at[self.true], otherwise)


def class_accuracy(sample: BlockSample, *, at_alert: bool = False) -> Estimate:
    """Whether the likeliest class of drift is an event's own: over its length, or when it is detected."""
    first, blocks, right = CLASSES.index(DRIFT_KINDS[0]), [], []
    for at, trial, event in sample.events(lambda each: each.is_drift):
        cells = trial.during(event)
        if at_alert:
            told = next((each.alert.at for each in trial.verdicts if each.event == event), None)
            if told is None:
                continue
            cells = trial.cells(told - 1, told, event.cohorts)
        if trial.classes is not None:
            mass = np.nansum(trial.classes[cells], axis=0)[first:]
            blocks.append(at)
            right.append(mass.any() and DRIFT_KINDS[mass.argmax()] == event.kind)
    return sample.blocks.share(blocks, right, "no drift event has class probabilities")


def _ece_of_class(sample: BlockSample, at: int) -> Estimate:
    forecasts = Forecasts.of(
        sample,
        lambda trial: None if trial.classes is None else trial.classes[..., at],
        lambda trial: trial.true_classes() == at,
    )
    return forecasts.ece()


def _ece_ahead(sample: BlockSample, share: float) -> Estimate:
    return Forecasts.of(sample, true=lambda trial: trial.truth(int(share * trial.horizon))).ece()


def _ece_by_cohort(sample: BlockSample) -> dict[str, Estimate]:
    parts = defaultdict(list)
    for trial, numbers in sample:
        if trial.probability is not None:
            for cohort, said, true in zip(trial.cohorts, trial.probability.T, trial.truth().T, strict=True):
                parts[cohort].append([each[~np.isnan(said)] for each in (numbers, said, true)])
    return {
        cohort: Forecasts(sample.blocks, *map(np.concatenate, zip(*found, strict=True))).ece()
        for cohort, found in sorted(parts.items())
    }


def _ece_when(sample: BlockSample, faulty: bool) -> Estimate:
    return Forecasts.of(sample, where=lambda t: (False if t.faulty is None else t.faulty) == faulty).ece()


def probability_metrics(sample: BlockSample) -> Figures:
    forecasts, scores = Forecasts.of(sample), Forecasts.of(sample, lambda trial: trial.scores)
    known = forecasts if len(forecasts.at) else scores
    return {
        "brier": forecasts.brier(),
        "ece": forecasts.ece(),
        "auprc": forecasts.area(),
        "auprc_of_scores": scores.area("no window was scored"),
        "drift_share": sample.blocks.mean(known.at, known.true, "no window was scored"),
        "class_accuracy": class_accuracy(sample),
        "class_accuracy_at_alert": class_accuracy(sample, at_alert=True),
        "ece_by_type": {name: _ece_of_class(sample, CLASSES.index(name)) for name in CLASSES[1:]},
        "ece_by_horizon": {
            name: _ece_ahead(sample, share) for name, share in (("now", 0), ("half", 0.5), ("whole", 1))
        },
        "ece_by_cohort": _ece_by_cohort(sample) or Estimate(reason=_NONE),
        "ece_by_quality": {"sound": _ece_when(sample, False), "incident": _ece_when(sample, True)},
    }
