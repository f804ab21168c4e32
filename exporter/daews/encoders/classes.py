"""What the encoders tell apart."""

import numpy as np

from daews.arrays import Floats, shares

CLASSES = ("stable", "transient", "covariate", "label", "concept", "representation", "grounding", "mixed")
STABLE, TRANSIENT, MIXED = 0, 1, 7
DRIFTS = slice(2, None)


def from_logits(logits: Floats) -> Floats:
    return shares(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def uncertainty(classes: Floats) -> Floats:
    """The entropy along the last axis: 0 if one class is certain, and 1 if all are equally likely."""
    entropy = -(classes * np.log(np.maximum(classes, 1e-30))).sum(axis=-1)
    return np.asarray(np.abs(entropy) / np.log(len(CLASSES)), np.float32)


def across_layers(layers: list[Floats]) -> Floats:
    """A model's classes from those of its layers, taken as independent. Two kinds at once are `mixed`."""
    calm = np.prod([each[..., : TRANSIENT + 1].sum(axis=-1, keepdims=True) for each in layers], axis=0)
    classes = np.prod(
        [each + each[..., : TRANSIENT + 1].sum(axis=-1, keepdims=True) for each in layers], axis=0
    )
    classes -= calm
    classes[..., STABLE] = np.prod([each[..., STABLE] for each in layers], axis=0)
    classes[..., TRANSIENT] = calm[..., 0] - classes[..., STABLE]
    classes[..., MIXED] = 1 - classes[..., :MIXED].sum(axis=-1)
    return np.asarray(classes.clip(0, 1))
