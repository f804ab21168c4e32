"""Combines the detectors' evidence within a signal, and measures how far the detectors agree."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.checkpoint.record import Storable
from daews.config.schema import DetectorSettings, Model
from daews.drift import tuning
from daews.drift.detectors.registry import DetectorSet
from daews.drift.records import FusionWeightsRecord

_MAX_EVIDENCE = 60.0  # so that its exponential fits single precision


@dataclass(frozen=True)
class FusionWeights(Storable, record=FusionWeightsRecord):
    """Each array has one value for each detector, in the order of their DetectorSet, and sums to 1."""

    weights: Floats  # of its p-value
    voices: Floats  # of its vote, which counts for less if the detector is correlated with others

    def fuse(self, evidence: Floats) -> Floats:
        """Returns the evidence of the weighted harmonic mean p-value, which one small p-value can decide."""
        return np.log(inverse_p_values(evidence) @ self.weights)

    def agreement(self, mean_scores: Floats) -> tuple[Floats, Bools]:
        """Returns the weighted share of the detectors that vote for drift, and whether enough of them do."""
        votes = (mean_scores > tuning.VOTE_SCORE) & (self.weights > 0)
        required = min(tuning.MIN_VOTES, np.count_nonzero(self.weights))
        return votes @ self.voices, votes.sum(axis=-1) >= required


def inverse_p_values(evidence: Floats) -> Floats:
    return np.exp(np.minimum(evidence, _MAX_EVIDENCE))


def anchor_shares(model: Model, detectors: DetectorSet) -> Floats:
    """Returns each detector's `eta`: the anchor's share in its blend with the local reference."""
    return np.array([settings.eta for settings in _settings(model, detectors)], np.float32)


def _settings(model: Model, detectors: DetectorSet) -> list[DetectorSettings]:
    return [model.detector_settings(name) for name in detectors.names]


def fit_fusion_weights(model: Model, detectors: DetectorSet, evidence: Iterable[Floats]) -> FusionWeights:
    """Estimates the weights that the config does not set, from blocks of [stable cell, detector]."""
    redundancy = _squared_correlations(evidence)

    # The distances share their part of the weight by how little each repeats the other detectors.
    novelty = (1 / redundancy.sum(axis=1))[: len(detectors.distances)]
    equal_share = tuning.DISTANCES_WEIGHT / len(novelty)
    of_distances = np.clip(
        tuning.DISTANCES_WEIGHT * novelty / novelty.sum(),
        equal_share / tuning.MAX_WEIGHT_RATIO,
        equal_share * tuning.MAX_WEIGHT_RATIO,
    )
    of_sequential = [(1 - tuning.DISTANCES_WEIGHT) / len(detectors.sequential) for _ in detectors.sequential]
    weights = np.array([*of_distances, *of_sequential])
    for position, settings in enumerate(_settings(model, detectors)):
        if settings.weight is not None:
            weights[position] = settings.weight

    in_use = weights > 0
    vote_weights = in_use / redundancy[:, in_use].sum(axis=1).clip(1)
    return FusionWeights(
        weights=(weights / weights.sum()).astype(np.float32),
        voices=(vote_weights / vote_weights.sum()).astype(np.float32),
    )


def _squared_correlations(evidence: Iterable[Floats]) -> Floats:
    cells, sums, products = 0, np.zeros(1), np.zeros(1)
    for block in evidence:
        precise = block.astype(np.float64)
        cells, sums, products = cells + len(block), sums + precise.sum(axis=0), products + precise.T @ precise
    cross_products = products - np.outer(sums, sums) / max(cells, 1)
    norms = np.sqrt(np.diag(cross_products).clip(0))
    squared = ratio(cross_products, np.outer(norms, norms)) ** 2
    np.fill_diagonal(squared, 1)
    return squared


def confidence(score: Floats, agreement: Floats, uncertainty: Floats, usable: Floats) -> Floats:
    """Returns an index from 0 to 1, which is not a probability.

    Disagreement and uncertainty can each halve the score, and unusable values reduce it in proportion.
    """
    return score * (1 + agreement) / 2 * (1 - uncertainty / 2) * usable
