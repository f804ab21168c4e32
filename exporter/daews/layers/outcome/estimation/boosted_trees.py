"""Small boosted trees, which learn what a model's prediction leaves out about its label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.layers.outcome.tuning import (
    EARLY_STOPPING_TREES,
    HUBER_LIMIT,
    LARGEST_SCALE_GRADIENT,
    LEAF_PRIOR_WEIGHT,
    LEARNING_RATE,
    MOST_SPLIT_COLUMNS,
    MOST_TREES,
    TREE_BINS,
    TREE_DEPTH,
)

# From scores and targets, both [output, row], to the mean loss, its negative gradient and its curvature.
TreeLoss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


def probabilities(scores: Floats) -> Floats:
    exponentials: Floats = np.exp(scores - scores.max(axis=0))
    exponentials /= exponentials.sum(axis=0)
    return exponentials


def cross_entropy(scores: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    shares = probabilities(scores)
    loss = -np.log((shares * targets).sum(axis=0) + 1e-12).mean()
    return float(loss), targets - shares, 2 * shares * (1 - shares)


def huber(scores: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    gaps = targets - scores
    gradient = np.clip(gaps, -HUBER_LIMIT, HUBER_LIMIT)
    return float((gradient * (gaps - gradient / 2)).mean()), gradient, np.ones_like(gaps)


def log_scale(scores: Floats, sizes: Floats) -> tuple[float, Floats, Floats]:
    """The score is the logarithm of the mean size."""
    relative = sizes * np.exp(-scores)
    return (
        float((relative + scores).mean()),
        np.minimum(relative - 1, LARGEST_SCALE_GRADIENT),
        np.ones_like(scores),
    )


@dataclass(frozen=True)
class _Tree:
    """Every node of a level asks the same question, so rows are placed by table look-ups alone."""

    columns: list[int]
    bits_by_bin: Sequence[Ints]  # by bin: the level's bit of the leaf's number
    leaves: Floats  # [output, leaf]

    def __call__(self, bins: Ints) -> Floats:
        bits = [
            bit_by_bin.take(bins[column])
            for column, bit_by_bin in zip(self.columns, self.bits_by_bin, strict=True)
        ]
        leaf: Ints = np.bitwise_or.reduce(bits)
        return self.leaves.take(leaf, axis=1)


@dataclass(frozen=True)
class BoostedTrees:
    trees: list[_Tree]

    @classmethod
    def fit(
        cls, bins: Ints, ordered: Bools, start: Floats, targets: Floats, loss: TreeLoss, held_out: Bools
    ) -> Self:
        """`bins` is [column, row]. Trees are added while they lower the loss of the `held_out` rows."""
        training_bins, scores, training_targets = (
            array.compress(~held_out, axis=1) for array in (bins, start, targets)
        )
        held_out_bins, held_out_scores, held_out_targets = (
            array.compress(held_out, axis=1) for array in (bins, start, targets)
        )
        rng = np.random.default_rng(0)
        losses = [loss(held_out_scores, held_out_targets)[0]]
        trees: list[_Tree] = []
        columns = list(range(len(bins)))
        while len(trees) < min(MOST_TREES, int(np.argmin(losses)) + EARLY_STOPPING_TREES):
            _, gradient, curvature = loss(scores, training_targets)
            # One direction among the outputs chooses the splits, so that classes cost little.
            direction = (
                rng.choice([-1.0, 1.0], len(gradient)) if len(gradient) > 2 else np.eye(len(gradient))[-1]
            )
            projected = direction @ gradient, np.abs(direction) @ curvature
            if len(columns) > MOST_SPLIT_COLUMNS:
                gains = [
                    _split(training_bins[column], ordered[column], 0, *projected)[0] for column in columns
                ]
                columns = np.argsort(gains)[-MOST_SPLIT_COLUMNS:].tolist()
            tree = _grow(training_bins, ordered, columns, projected, gradient, curvature)
            trees.append(tree)
            scores, held_out_scores = scores + tree(training_bins), held_out_scores + tree(held_out_bins)
            losses.append(loss(held_out_scores, held_out_targets)[0])
        return cls(trees[: np.argmin(losses)])

    def __call__(self, bins: Ints, start: Floats) -> Floats:
        scores = start.copy()
        for tree in self.trees:
            scores += tree(bins)
        return scores


def _grow(
    bins: Ints,
    ordered: Bools,
    columns: list[int],
    projected: tuple[Floats, Floats],
    gradient: Floats,
    curvature: Floats,
) -> _Tree:
    leaf, chosen, bits_by_bin = np.zeros(bins.shape[1], np.intp), [], []
    for level in range(TREE_DEPTH):
        first_slot = leaf * TREE_BINS
        splits = {
            column: _split(first_slot + bins[column], ordered[column], level, *projected)
            for column in columns
        }
        best = max(splits, key=lambda column: splits[column][0])
        chosen.append(best)
        bits_by_bin.append(splits[best][1].astype(np.uint8) << level)
        leaf += bits_by_bin[-1][bins[best]]
    gradients, curvatures = (
        np.array([np.bincount(leaf, row, 2**TREE_DEPTH) for row in values])
        for values in (gradient, curvature)
    )
    return _Tree(chosen, bits_by_bin, LEARNING_RATE * gradients / (curvatures + LEAF_PRIOR_WEIGHT))


def _split(
    slots: Ints, ordered: bool, level: int, gradient: Floats, curvature: Floats
) -> tuple[float, Bools]:
    """The best gain of a column, and the bins on one side: those below a value, or a set of categories."""
    sums = np.array(
        [
            np.bincount(slots, values, TREE_BINS << level).reshape(-1, TREE_BINS)
            for values in (gradient, curvature)
        ]
    )
    sides = np.tri(TREE_BINS)
    if not ordered:
        ranks = np.argsort(np.argsort(sums[0].sum(axis=0) / (sums[1].sum(axis=0) + LEAF_PRIOR_WEIGHT)))
        sides = np.vstack([np.eye(TREE_BINS), sides[:, ranks]])
    left = sums @ sides.T
    right = sums.sum(axis=-1, keepdims=True) - left
    gains = np.sum([side[0] ** 2 / (side[1] + LEAF_PRIOR_WEIGHT) for side in (left, right)], axis=(0, 1))
    return float(gains.max()), sides[gains.argmax()] > 0
