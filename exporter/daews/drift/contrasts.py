"""Contrasts: weighted sums of a histogram's residual, which say in what way it moved and how far.

A categorical signal has one contrast for each frequent category. A numeric signal has its mean rank, its
mean, its spread, and two matched contrasts, whose weights are learned: one for an offset and one for a gain.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, mean_where, ratio, run_starts, widen
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import ContrastDesignRecord
from daews.drift.signals import DISCREPANCY_KINDS, DriftSignal, SignalKind, Signals
from daews.windows.summaries.bins import CategoryBins, NumericBins

_MATCHED_CONTRASTS = ("shift", "gain")


@dataclass(frozen=True)
class ContrastDesign(Storable, record=ContrastDesignRecord):
    """The contrasts of all signals, in one list that is ordered by signal."""

    signal_of: Ints
    slot_of: Ints  # each contrast's position among those of its signal
    names: tuple[str, ...]
    sides: Bools  # [up or down, contrast]: the directions that count as drift

    @classmethod
    def of_blocks(cls, parts: list[Self]) -> Self:
        """Joins the designs of blocks of signals."""
        firsts = accumulate((part.signal_of[-1] + 1 for part in parts), initial=0)
        return cls(
            np.concatenate([part.signal_of + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.slot_of for part in parts]),
            tuple(name for part in parts for name in part.names),
            np.concatenate([part.sides for part in parts], axis=1),
        )

    @cached_property
    def _first_of_signal(self) -> Ints:
        return run_starts(self.signal_of)

    def project(self, residual: Floats, weights: Floats) -> Floats:
        """Returns the contrasts, [window, cohort, contrast], in standard deviations of single rows."""
        by_slot = residual.transpose(1, 2, 0, 3) @ weights
        return np.ascontiguousarray(by_slot[:, self.signal_of, :, self.slot_of].transpose(2, 1, 0))

    def strongest(self, values: Floats) -> Floats:
        """Returns the largest value among each signal's contrasts, along the last axis."""
        return np.maximum.reduceat(values, self._first_of_signal, axis=-1)

    def leader(self, values: Floats) -> Ints:
        """Returns the position of each signal's first contrast that has its largest value."""
        is_largest = values >= self.strongest(values)[..., self.signal_of]
        positions = np.where(is_largest, np.arange(len(self.names)), len(self.names))
        return np.minimum.reduceat(positions, self._first_of_signal, axis=-1)


@dataclass(frozen=True)
class ContrastTemplates:
    """What the contrasts' weights are fitted from."""

    values: Floats  # [cohort, signal, bin, slot]: fixed weights, or the change that a slot is matched to
    matched: Bools  # [signal, slot]
    usual: Floats  # [cohort, signal, bin]: the reference's shares


def design_contrasts(signals: Signals, usual: Floats) -> tuple[ContrastDesign, ContrastTemplates]:
    """Chooses the contrasts of every signal, given the reference's shares."""
    by_signal = [_templates_of(signal, usual[:, position]) for position, signal in enumerate(signals.each)]
    slots = max(map(len, by_signal))
    values = np.zeros((*usual.shape, slots), np.float32)
    matched = np.zeros((len(signals), slots), bool)
    signal_of, slot_of, names = [], [], []
    for position, templates in enumerate(by_signal):
        for slot, (name, template) in enumerate(templates.items()):
            values[:, position, :, slot] = widen(template, signals.width, axis=-1)
            matched[position, slot] = signals.ordered[position] and name in _MATCHED_CONTRASTS
            signal_of.append(position)
            slot_of.append(slot)
            names.append(name)
    # An error or a discrepancy that falls is not drift.
    one_sided = (signals.joint | signals.is_discrepancy)[signal_of]
    sides = np.array([np.ones(len(names), bool), ~one_sided])
    design = ContrastDesign(np.array(signal_of), np.array(slot_of), tuple(names), sides)
    return design, ContrastTemplates(values, matched, usual)


def _templates_of(signal: DriftSignal, usual: Floats) -> dict[str, Floats]:
    if isinstance(signal.bins, NumericBins):
        return _numeric_templates(signal.bins, signal.sort, usual)
    return _category_templates(signal.bins, signal.sort)


def _category_templates(bins: CategoryBins, kind: SignalKind) -> dict[str, Floats]:
    indicators = np.eye(len(bins.names) + 1)
    templates = {
        name: indicators[position]
        for position, name in enumerate(bins.names[: tuning.MAX_CATEGORY_CONTRASTS])
        if bins.shares[position] >= tuning.MIN_CATEGORY_SHARE
    }
    if kind not in DISCREPANCY_KINDS:
        templates["(other)"] = indicators[-1]
    return templates


def _numeric_templates(bins: NumericBins, kind: SignalKind, usual: Floats) -> dict[str, Floats]:
    ranks = bins.ranks() + np.linspace(-tuning.RANK_TILT, tuning.RANK_TILT, len(bins.shares))
    if kind == SignalKind.RECONSTRUCTION or len(ranks) < tuning.MIN_BINS_FOR_SHAPE:
        return {"rank": ranks}
    centres = bins.centres
    # The outer bins are open, so each is taken to be symmetric about its centre.
    edges = np.concatenate([[2 * centres[0] - bins.edges[0]], bins.edges, [2 * centres[-1] - bins.edges[-1]]])
    central_range = np.ptp(np.interp(tuning.CENTRAL_RANGE_QUANTILES, ranks, centres))
    step = tuning.MATCHED_CHANGE * max(central_range, tuning.MIN_CENTRAL_RANGE * bins.deviation)
    cdf = np.cumsum(np.pad(usual[:, : len(ranks)], ((0, 0), (1, 0))), axis=-1)
    mean_absolute_value = np.abs(centres) @ bins.shares
    return {
        "rank": ranks,
        "shift": _change_in_shares(cdf, edges, np.full(len(edges), step)),
        "gain": _change_in_shares(cdf, edges, step * ratio(edges, mean_absolute_value)),
        "mean": ratio(centres, bins.deviation),
        "spread": np.abs(ranks - 0.5),
    }


def _change_in_shares(cdf: Floats, edges: Floats, displacement: Floats) -> Floats:
    """Returns, as a central difference, how the bins' shares change when the values at each edge move."""

    def interpolated_cdf(points: Floats) -> Floats:
        edge_numbers = np.arange(len(edges))
        positions = np.interp(points, edges, edge_numbers)
        return cast(Floats, cdf @ np.maximum(1 - np.abs(edge_numbers[:, None] - positions), 0))

    change_in_cdf = interpolated_cdf(edges - displacement) - interpolated_cdf(edges + displacement)
    change_in_cdf[:, [0, -1]] = 0  # no value leaves the outer bins
    return np.diff(change_in_cdf)


def robust_residuals(residual: Floats, rows: Floats) -> Floats:
    """Weights the residuals by their rows, and shrinks those of outlying windows (Huber)."""
    known = rows > 0
    weighted: Floats = residual * np.sqrt(rows / np.maximum(mean_where(rows, known), 1))[..., None]
    norms = np.sqrt(np.einsum("...b,...b->...", weighted, weighted))
    largest_norm = tuning.MAX_RESIDUAL_NORM * mean_where(norms, known)
    weighted /= np.maximum(ratio(norms, largest_norm), 1)[..., None]
    return weighted


def scatter_matrix(residuals: Floats) -> Floats:
    """Returns the sum of the windows' outer products, as [cohort, signal, bin, bin]."""
    by_cell = np.ascontiguousarray(residuals.transpose(1, 2, 0, 3))
    scatter: Floats = by_cell.swapaxes(-1, -2) @ by_cell
    return scatter


def fit_weights(templates: ContrastTemplates, covariance: Floats) -> Floats:
    """Returns the weights of all contrasts, as [cohort, signal, bin, slot].

    A matched contrast is the generalised least-squares test for its change, with a ridge penalty. It relies
    on the bins that are steady from window to window. Flight delays, for example, vary with the weather in
    their upper tail, so a small offset shows best in the lower tail.
    """
    bins = templates.usual.shape[-1]
    signals = templates.matched.any(axis=1)
    slots = np.flatnonzero(templates.matched.any(axis=0))

    regularised = covariance.compress(signals, axis=1)
    trace = np.trace(regularised, axis1=-2, axis2=-1)[..., None, None]
    ridge_shares = templates.usual + np.float32(tuning.RIDGE_UNIFORM_SHARE / bins)
    regularised /= np.maximum(trace, 1e-20)
    np.einsum("...bb->...b", regularised)[:] += tuning.RIDGE_PENALTY * ridge_shares[:, signals]

    weights = templates.values.copy()
    learned = weights[:, signals]
    learned[..., slots] = np.linalg.solve(regularised, learned[..., slots])
    weights[:, signals] = learned
    return _normalised(weights, templates.usual)


def _normalised(weights: Floats, usual: Floats) -> Floats:
    """Gives the weights a mean of 0 and a variance of 1 over single rows of the reference."""
    mass = (usual + np.float32(tuning.WEIGHT_SHARE_FLOOR))[..., None]
    centred = weights - (weights * mass).sum(axis=-2, keepdims=True) / mass.sum(axis=-2, keepdims=True)
    deviation = np.sqrt((centred**2 * mass).sum(axis=-2, keepdims=True))
    return ratio(centred, deviation).astype(np.float32)
