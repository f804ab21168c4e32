"""Small boosted trees, which learn what a model's prediction leaves out about its label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints

BINS = 32
_DEPTH = 3
_RATE = 0.4
_MOST_TREES = 60
_PATIENCE = 4
_PRIOR_WEIGHT = 10.0  # shrinks a leaf with few rows
_MOST_COLUMNS = 20

# From scores and targets, both [output, row], to the mean loss, its negative gradient and its curvature.
TreeLoss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


def probabilities(scores: Floats) -> Floats:
    raised: Floats = np.exp(scores - scores.max(axis=0))
    raised /= raised.sum(axis=0)
    return raised


def cross_entropy(scores: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    shares = probabilities(scores)
    loss = -np.log((shares * targets).sum(axis=0) + 1e-12).mean()
    return float(loss), targets - shares, 2 * shares * (1 - shares)


def huber(scores: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    gaps = targets - scores
    pull = np.clip(gaps, -3, 3)
    return float((pull * (gaps - pull / 2)).mean()), pull, np.ones_like(gaps)


def log_scale(scores: Floats, sizes: Floats) -> tuple[float, Floats, Floats]:
    """The score is the logarithm of the mean size."""
    relative = sizes * np.exp(-scores)
    return float((relative + scores).mean()), np.minimum(relative - 1, 8), np.ones_like(scores)


@dataclass(frozen=True)
class _Tree:
    """Every node of a level asks the same question, so rows are placed by table look-ups alone."""

    columns: list[int]
    answers: Sequence[Ints]  # by bin: the level's bit of the leaf's number
    leaves: Floats  # [output, leaf]

    def __call__(self, bins: Ints) -> Floats:
        bits = [answer.take(bins[at]) for at, answer in zip(self.columns, self.answers, strict=True)]
        leaf: Ints = np.bitwise_or.reduce(bits)
        return self.leaves.take(leaf, axis=1)


@dataclass(frozen=True)
class BoostedTrees:
    each: list[_Tree]

    @classmethod
    def fit(
        cls, bins: Ints, ordered: Bools, start: Floats, targets: Floats, loss: TreeLoss, held: Bools
    ) -> Self:
        """`bins` is [column, row]. Trees are added while they lower the loss of the `held` rows."""
        (own, scores, wanted), (other, tested, true) = (
            [each.compress(rows, axis=1) for each in (bins, start, targets)] for rows in (~held, held)
        )
        rng, losses = np.random.default_rng(0), [loss(tested, true)[0]]
        trees: list[_Tree] = []
        columns = list(range(len(bins)))
        while len(trees) < min(_MOST_TREES, int(np.argmin(losses)) + _PATIENCE):
            _, pull, weight = loss(scores, wanted)
            # One direction among the outputs chooses the splits, so that classes cost little.
            mix = rng.choice([-1.0, 1.0], len(pull)) if len(pull) > 2 else np.eye(len(pull))[-1]
            sketch = mix @ pull, np.abs(mix) @ weight
            if len(columns) > _MOST_COLUMNS:
                gains = [_split(own[at], ordered[at], 0, *sketch)[0] for at in columns]
                columns = np.argsort(gains)[-_MOST_COLUMNS:].tolist()
            trees.append(tree := _grow(own, ordered, columns, sketch, pull, weight))
            scores, tested = scores + tree(own), tested + tree(other)
            losses.append(loss(tested, true)[0])
        return cls(trees[: np.argmin(losses)])

    def __call__(self, bins: Ints, start: Floats) -> Floats:
        scores = start.copy()
        for tree in self.each:
            scores += tree(bins)
        return scores


def _grow(
    bins: Ints,
    ordered: Bools,
    columns: list[int],
    sketch: tuple[Floats, Floats],
    pull: Floats,
    weight: Floats,
) -> _Tree:
    leaf, chosen, answers = np.zeros(bins.shape[1], np.intp), [], []
    for level in range(_DEPTH):
        first_slot = leaf * BINS
        splits = {at: _split(first_slot + bins[at], ordered[at], level, *sketch) for at in columns}
        chosen.append(best := max(splits, key=lambda at: splits[at][0]))
        answers.append(splits[best][1].astype(np.uint8) << level)
        leaf += answers[-1][bins[best]]
    pulls, weights = (
        np.array([np.bincount(leaf, row, 2**_DEPTH) for row in each]) for each in (pull, weight)
    )
    return _Tree(chosen, answers, _RATE * pulls / (weights + _PRIOR_WEIGHT))


def _split(slots: Ints, ordered: bool, level: int, pull: Floats, weight: Floats) -> tuple[float, Bools]:
    """The best gain of a column, and the bins on one side: those below a value, or a set of categories."""
    sums = np.array([np.bincount(slots, each, BINS << level).reshape(-1, BINS) for each in (pull, weight)])
    sides = np.tri(BINS)
    if not ordered:
        ranks = np.argsort(np.argsort(sums[0].sum(axis=0) / (sums[1].sum(axis=0) + _PRIOR_WEIGHT)))
        sides = np.vstack([np.eye(BINS), sides[:, ranks]])
    left = sums @ sides.T
    right = sums.sum(axis=-1, keepdims=True) - left
    gains = np.sum([side[0] ** 2 / (side[1] + _PRIOR_WEIGHT) for side in (left, right)], axis=(0, 1))
    return float(gains.max()), sides[gains.argmax()] > 0
