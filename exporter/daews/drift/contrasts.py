"""Signed summaries of a histogram's residual: which way it moved, and how far."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, mean_where, ratio, run_starts, widen
from daews.checkpoint.record import Storable
from daews.drift.records import ContrastDesignRecord
from daews.drift.signals import DriftSignal, SignalKind, Signals
from daews.windows.summaries.bins import NumericBins

_MOST_CATEGORIES = 12
_RAREST = 0.005
_NUDGE = 0.1  # the change that a matched contrast looks for, in central ranges (20% to 80%)
_RIDGE = 0.5


@dataclass(frozen=True)
class ContrastDesign(Storable, record=ContrastDesignRecord):
    """The contrasts of all signals, in one list. Matched ones have weights that are learned."""

    signal_of: Ints
    slot_of: Ints  # position among the signal's contrasts
    names: tuple[str, ...]
    sides: Bools  # [up or down, contrast]: which moves count

    @cached_property
    def firsts(self) -> Ints:
        return run_starts(self.signal_of)

    def project(self, residual: Floats, weights: Floats) -> Floats:
        """[window, cohort, contrast], in standard deviations of single rows."""
        padded = residual.transpose(1, 2, 0, 3) @ weights
        return np.ascontiguousarray(padded[:, self.signal_of, :, self.slot_of].transpose(2, 1, 0))

    def strongest(self, values: Floats) -> Floats:
        """The largest value among each signal's contrasts, along the last axis."""
        return np.maximum.reduceat(values, self.firsts, axis=-1)

    def leader(self, values: Floats) -> Ints:
        """The contrast that has it."""
        leading = values >= self.strongest(values)[..., self.signal_of]
        positions = np.where(leading, np.arange(len(self.names)), len(self.names))
        return np.minimum.reduceat(positions, self.firsts, axis=-1)


@dataclass(frozen=True)
class ContrastTemplates:
    """Shaped [cohort, signal, bin, slot]: fixed weights, or the change that a matched slot looks for."""

    values: Floats
    matched: Bools  # [signal, slot]
    usual: Floats  # [cohort, signal, bin]


def lay_out(signals: Signals, usual: Floats) -> tuple[ContrastDesign, ContrastTemplates]:
    listed = [_contrasts(signal, usual[:, position]) for position, signal in enumerate(signals.each)]
    values = np.zeros((*usual.shape, max(map(len, listed))), np.float32)
    matched = np.zeros((len(signals), values.shape[-1]), bool)
    entries = [(at, slot, name) for at, contrasts in enumerate(listed) for slot, name in enumerate(contrasts)]
    for at, slot, name in entries:
        values[:, at, :, slot] = widen(listed[at][name], signals.width, axis=-1)
        matched[at, slot] = signals.ordered[at] and name in ("shift", "gain")
    signal_of, slot_of, names = zip(*entries, strict=True)
    sides = np.array([np.ones(len(names), bool), ~(signals.joint | signals.probed)[list(signal_of)]])
    return ContrastDesign(np.array(signal_of), np.array(slot_of), names, sides), ContrastTemplates(
        values, matched, usual
    )


def _contrasts(signal: DriftSignal, usual: Floats) -> dict[str, Floats]:
    bins = signal.bins
    if not isinstance(bins, NumericBins):
        size = len(bins.names)
        common = [at for at in range(min(size, _MOST_CATEGORIES)) if bins.shares[at] >= _RAREST]
        other = (
            {}
            if SignalKind.DEPENDENCE <= signal.sort <= SignalKind.RANK
            else {"(other)": np.eye(size + 1)[size]}
        )
        return {bins.names[at]: np.eye(size + 1)[at] for at in common} | other
    ranks = bins.ranks() + np.linspace(-0.01, 0.01, len(bins.shares))  # also orders bins that are empty
    if signal.sort == SignalKind.RECONSTRUCTION or len(ranks) < 4:
        return {"rank": ranks}
    centres = bins.centres
    edges = np.concatenate([[2 * centres[0] - bins.edges[0]], bins.edges, [2 * centres[-1] - bins.edges[-1]]])
    step = _NUDGE * max(np.ptp(np.interp([0.2, 0.8], ranks, centres)), 0.1 * bins.deviation)
    cumulative = np.cumsum(np.pad(usual[:, : len(ranks)], ((0, 0), (1, 0))), axis=-1)

    def change(moved: Floats) -> Floats:
        def at(points: Floats) -> Floats:
            position = np.interp(points, edges, np.arange(len(edges)))
            return cast(
                Floats, cumulative @ np.maximum(1 - np.abs(np.arange(len(edges))[:, None] - position), 0)
            )

        gained = at(edges - moved) - at(edges + moved)
        gained[:, [0, -1]] = 0
        return np.diff(gained)

    return {
        "rank": ranks,
        "shift": change(np.full(len(edges), step)),
        "gain": change(step * ratio(edges, np.abs(centres) @ bins.shares)),
        "spread": np.abs(ranks - 0.5),
    }


def scatter(residual: Floats, rows: Floats, folds: list[slice]) -> list[Floats]:
    """Each fold's sum of outer products of the residuals, with wild windows pulled in."""
    known = rows > 0
    even = residual * np.sqrt(rows / np.maximum(mean_where(rows, known), 1))[..., None]
    size = np.sqrt(np.einsum("...b,...b->...", even, even))
    even /= np.maximum(ratio(size, 1.3 * mean_where(size, known)), 1)[..., None]

    by_cell = (np.ascontiguousarray(even[fold].transpose(1, 2, 0, 3)) for fold in folds)
    return [each.swapaxes(-1, -2) @ each for each in by_cell]


def fit_weights(templates: ContrastTemplates, covariance: Floats) -> Floats:
    """A matched contrast is the generalised least-squares test of its change.

    It leans on the parts of the histogram that are steady from window to window: delays vary with the
    weather in their upper tail, so a small offset shows best in the lower.
    """
    usual = templates.usual + np.float32(0.2 / templates.usual.shape[-1])
    learned = templates.matched.any(axis=1)
    slots = np.flatnonzero(templates.matched.any(axis=0))
    covariance = covariance[:, learned]
    trace = np.trace(covariance, axis1=-2, axis2=-1)[..., None, None]
    ridge = _RIDGE * usual[:, learned, :, None] * np.eye(usual.shape[-1], dtype=np.float32)
    weights = templates.values.copy()
    chosen = weights[:, learned]
    chosen[..., slots] = np.linalg.solve(covariance / np.maximum(trace, 1e-20) + ridge, chosen[..., slots])
    weights[:, learned] = chosen
    floored = (templates.usual + np.float32(1e-4))[..., None]  # a constant column still has a scale
    weights -= (weights * floored).sum(axis=-2, keepdims=True) / floored.sum(axis=-2, keepdims=True)
    return ratio(weights, np.sqrt((weights**2 * floored).sum(axis=-2, keepdims=True))).astype(np.float32)
