"""Joins the detectors' evidence within a signal, and says how far they agree."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.checkpoint.record import Storable
from daews.config.schema import DetectorSettings, Model
from daews.drift.detectors.registry import DetectorSet
from daews.drift.records import FusionWeightsRecord

_DISTANCES_SHARE = 0.1  # of the weight; they are for large changes, which need little
_MOST_EVIDENCE = 60.0
_VOTE = 0.55  # a detector votes while its calibrated score has lately averaged more; 0.5 is chance


@dataclass(frozen=True)
class FusionWeights(Storable, record=FusionWeightsRecord):
    """One value per detector, in the order of their DetectorSet."""

    weights: Floats
    voices: Floats  # a detector that repeats the others has less of a voice

    def fuse(self, evidence: Floats) -> Floats:
        """The weighted harmonic mean of the p-values, in which a quiet detector cannot hide a loud one."""
        return np.log(np.exp(np.minimum(evidence, _MOST_EVIDENCE)) @ self.weights)

    def agreement(self, mean_scores: Floats) -> tuple[Floats, Bools]:
        """From the detectors' recent mean scores: the share of voices that agree, and whether two do."""
        votes = (mean_scores > _VOTE) & (self.weights > 0)
        return votes @ self.voices, votes.sum(axis=-1) >= min(2, np.count_nonzero(self.weights))


def etas(model: Model, detectors: DetectorSet) -> Floats:
    return np.array(
        [model.detectors.get(name, DetectorSettings()).eta for name in detectors.names], np.float32
    )


def fit_fusion_weights(model: Model, detectors: DetectorSet, evidence: Floats) -> FusionWeights:
    """`evidence` is [stable cell, detector]. Weights not set in the config are estimated within bounds."""
    centred = evidence - evidence.mean(axis=0) if len(evidence) else evidence
    products = centred.T @ centred
    spread = np.sqrt(np.diag(products))
    overlap = ratio(products, np.outer(spread, spread)) ** 2
    np.fill_diagonal(overlap, 1)
    novelty = 1 / overlap.sum(axis=1)
    novelty = novelty[: len(detectors.distances)]
    even = _DISTANCES_SHARE / len(novelty)
    estimated = [
        *np.clip(_DISTANCES_SHARE * novelty / novelty.sum(), even / 2, even * 2),
        *((1 - _DISTANCES_SHARE) / len(detectors.sequential) for _ in detectors.sequential),
    ]
    fixed = [model.detectors.get(name, DetectorSettings()).weight for name in detectors.names]
    weights = np.array(
        [guess if given is None else given for guess, given in zip(estimated, fixed, strict=True)]
    )
    voices = (weights > 0) / overlap[:, weights > 0].sum(axis=1).clip(1)
    return FusionWeights(
        (weights / weights.sum()).astype(np.float32), (voices / voices.sum()).astype(np.float32)
    )


def confidence(score: Floats, agreement: Floats, uncertainty: Floats, usable: Floats) -> Floats:
    """An index from 0 to 1, not a probability: the score, discounted for doubts."""
    return score * (1 + agreement) / 2 * (1 - uncertainty / 2) * usable
