"""How well probabilities of harm agree with what came."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from daews.arrays import Floats, Ints, logistic
from daews.encoders.harm.daily_history import DailySequences
from daews.encoders.harm.inputs import INPUTS, MEASURED
from daews.offline.evaluation.tuning import CALIBRATION_BINS
from daews.offline.training.harm.network import HarmNetwork
from daews.offline.training.harm.recording import HarmRecording

_RESAMPLES = 1000
Predict = Callable[[DailySequences, Ints, Ints], Floats]  # as HarmWeights.log_odds


def predictor(network: HarmNetwork) -> Predict:
    def log_odds(sequences: DailySequences, windows: Ints, cohorts: Ints) -> Floats:
        with torch.no_grad():
            return network(torch.from_numpy(sequences.horizons(windows, cohorts))).numpy()

    return log_odds


def probabilities(predict: Predict, recording: HarmRecording, label_delay: int | None = 0) -> Floats:
    """Returns [window, cohort]. With labels, it is NaN wherever the sidecar would give none."""
    sequences = recording.sequences(label_delay)
    given = recording.windows.watched if label_delay is None else sequences.vectors[..., MEASURED] > 0
    found = np.full(given.shape, np.nan)
    if given.any():
        found[given] = logistic(predict(sequences, *np.nonzero(given)))
    return found


@dataclass(frozen=True)
class Reliability:
    """Sums by bin of probability, for one deployment. They are scaled so that each deployment counts once."""

    sums: Floats  # [bin, (weight, probability, harm, squared error)]

    @classmethod
    def of(cls, recording: HarmRecording, probability: Floats, *, before_alert: bool = False) -> Self:
        """`before_alert` leaves out the easy windows, in which daews has already found harm."""
        known = ~np.isnan(probability + recording.harmed)
        weight = 1 / max(known.sum(), 1)
        if before_alert:
            known &= recording.sequences().vectors[..., INPUTS.index("harmed")] == 0
        predicted, actual = probability[known], recording.harmed[known]
        bins = np.minimum(predicted * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        terms = np.ones(len(bins)), predicted, actual, (predicted - actual) ** 2
        return cls(weight * np.array([np.bincount(bins, term, CALIBRATION_BINS) for term in terms]).T)


def _ece(sums: Floats) -> Floats:
    return np.abs(sums[..., 1] - sums[..., 2]).sum(axis=-1) / sums[..., 0].sum(axis=-1)


def summary(deployments: Sequence[Reliability]) -> str:
    """The interval resamples deployments. Those of one stream overlap in time, so it is too narrow."""
    sums = np.array([each.sums for each in deployments])
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.quantile(_ece(sums[drawn].sum(axis=1)), [0.025, 0.975])
    _, predicted, actual, brier = sums.sum(axis=(0, 1)) / sums[..., 0].sum()
    return (
        f"ECE {_ece(sums.sum(axis=0)):.3f} ({low:.3f} to {high:.3f}), Brier {brier:.3f},"
        f" mean probability {predicted:.2f}, harm came {actual:.2f}"
    )
