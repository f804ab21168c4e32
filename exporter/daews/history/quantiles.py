"""Estimates quantiles from a numeric column's histograms."""

import numpy as np

from daews.arrays import Floats, pick, ratio, shares
from daews.history.layout import HistoryColumn

LEVELS = (0.1, 0.5, 0.9)


def quantiles(column: HistoryColumn, counts: Floats, totals: Floats, low: Floats, high: Floats) -> Floats:
    """Returns [entry, level] for `counts` of [entry, bin], whose values lie from `low` to `high`.

    Each estimate lies in the right bin. Within a bin, values are taken to lean as the reference's do.
    """
    counts = counts[:, : len(column.centres)].astype(float)
    edges = np.clip(np.array([-np.inf, *column.edges, np.inf]), low[:, None], high[:, None])
    lower, upper = edges[:, :-1], edges[:, 1:]
    centres = np.clip(column.centres, lower, upper)
    if column.discrete:
        lower, upper = lower.copy(), upper.copy()
        lower[:, 1:-1] = upper[:, 1:-1] = centres[:, 1:-1]

    # The outer bins are open, so only the true sum says how far out their values lie.
    unexplained = totals - (counts * centres).sum(axis=1)
    centres[:, 0] += ratio(np.minimum(unexplained, 0), counts[:, 0])
    centres[:, -1] += ratio(np.maximum(unexplained, 0), counts[:, -1])

    weights = shares(counts)
    cumulative = np.cumsum(weights, axis=1)
    estimates = []
    for level in LEVELS:
        at = np.argmax(cumulative >= level, axis=1)
        start, width = pick(lower, at), pick(upper - lower, at)
        rank = 1 - ratio(pick(cumulative, at) - level, pick(weights, at))
        estimates.append(start + width * _leaning(rank, ratio(pick(centres, at) - start, width, 0.5)))
    return np.stack(estimates, axis=1)


def _leaning(rank: Floats, mean: Floats) -> Floats:
    """The quantile function of a power law on the span from 0 to 1 that has this mean."""
    rank, mean = rank.clip(0, 1), mean.clip(1e-3, 1 - 1e-3)
    return np.where(mean <= 0.5, rank ** (1 / mean - 1), 1 - (1 - rank) ** (1 / (1 - mean) - 1))
