"""The classes that the encoders tell apart, and arithmetic on their probabilities."""

import numpy as np

from daews.arrays import Floats, shares

CLASSES = ("stable", "transient", "covariate", "label", "concept", "representation", "grounding", "mixed")
STABLE, TRANSIENT, MIXED = 0, 1, 7
DRIFTS = slice(2, None)  # every class but `stable` and `transient`


def from_logits(logits: Floats) -> Floats:
    """Returns the softmax along the last axis."""
    return shares(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def uncertainty(classes: Floats) -> Floats:
    """Returns the scaled entropy of the last axis: 0 if one class is certain, 1 if all are equally likely."""
    entropy = -(classes * np.log(np.maximum(classes, 1e-30))).sum(axis=-1)
    return np.asarray(np.abs(entropy) / np.log(len(CLASSES)), np.float32)


def across_layers(layers: list[Floats]) -> Floats:
    """Combines the class probabilities of a model's layers, which are taken to be independent.

    The model has a kind of drift if some layer has it and no layer has another. Two kinds are `mixed`.
    """
    no_drift_by_layer = [layer[..., : TRANSIENT + 1].sum(axis=-1, keepdims=True) for layer in layers]
    no_drift = np.prod(no_drift_by_layer, axis=0)
    this_kind_or_none = [layer + none for layer, none in zip(layers, no_drift_by_layer, strict=True)]
    classes = np.prod(this_kind_or_none, axis=0)
    classes -= no_drift
    classes[..., STABLE] = np.prod([layer[..., STABLE] for layer in layers], axis=0)
    classes[..., TRANSIENT] = no_drift[..., 0] - classes[..., STABLE]
    classes[..., MIXED] = 1 - classes[..., :MIXED].sum(axis=-1)
    return np.asarray(classes.clip(0, 1))
