"""The peer reference: the anchor, moved as the other cohorts of the split moved in the same window."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick, quantile_where, ratio
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.comparison import Comparison, cumulate
from daews.drift.records import ClosestPeersRecord


class PeerMovement(NamedTuple):
    """How far each cell's peers were from their anchors, while the cell got its rows."""

    residual: Floats  # [window, cohort, signal, bin], in shares; 0 where it is not known
    known: Bools  # [window, cohort, signal]


@dataclass(frozen=True)
class ClosestPeers(Storable, record=ClosestPeersRecord):
    """For each cell, [cohort, signal], the peer that leaves the rest together with it, like a neighbour."""

    cohorts: Ints
    weights: Floats  # the share of that peer's gap from the rest that the cell is expected to show

    def add_to(self, peers: PeerMovement, residual: Floats) -> None:
        """Corrects the movement in place. `residual` is each cell's own, against the anchor."""
        cohorts, signals = np.nonzero(self.weights)
        closest = self.cohorts[cohorts, signals]
        gaps = residual[:, closest, signals] - peers.residual[:, closest, signals]
        both_known = peers.known[:, closest, signals] & peers.known[:, cohorts, signals]
        peers.residual[:, cohorts, signals] += gaps * (self.weights[cohorts, signals] * both_known)[..., None]

    def mirrored(self, effects: Floats, leader: Ints) -> Bools:
        """Returns the cells whose closest peer moved further the other way, which is why they seem to move.

        `effects` is [window, cohort, contrast], and `leader` holds each cell's strongest contrast.
        """
        cohorts, signals = np.nonzero(self.weights)
        windows, contrasts = np.arange(len(effects))[:, None], leader[:, cohorts, signals]
        own = effects[windows, cohorts, contrasts]
        of_closest = effects[windows, self.cohorts[cohorts, signals], contrasts]
        mirrored = np.zeros(leader.shape, bool)
        mirrored[:, cohorts, signals] = (own * of_closest < 0) & (np.abs(of_closest) > np.abs(own))
        return mirrored


def peer_residuals(against_anchor: Comparison, weights: Floats, splits: list[Ints]) -> PeerMovement:
    """Returns the weighted leave-one-out mean of each split's residuals. A weight of 0 leaves a cell out."""
    peer_means = np.zeros_like(against_anchor.observed)
    has_peers = np.zeros(weights.shape, bool)
    for members in splits:
        if len(members) <= tuning.MIN_PEERS:
            continue
        weight = weights[:, members].astype(np.float32)
        has_rows = weight > 0
        residuals = cumulate(against_anchor.residual[:, members])
        if len(members) >= tuning.MIN_COHORTS_TO_WINSORISE:
            residuals = _winsorised(residuals, has_rows[..., None])
        known = has_peers[:, members] = has_rows & (has_rows.sum(axis=1, keepdims=True) > tuning.MIN_PEERS)
        residuals *= weight[..., None]
        sum_of_others = residuals.sum(axis=1, keepdims=True) - residuals
        weight_of_others = weight.sum(axis=1, keepdims=True) - weight
        cumulative_means = sum_of_others * ratio(known, weight_of_others)[..., None]
        peer_means[:, members] = np.diff(cumulative_means, prepend=np.float32(0))
    return PeerMovement(peer_means, has_peers)


def cross_fit_closest_peers(
    against_anchor: Comparison, peers: PeerMovement, splits: list[Ints], folds: list[slice]
) -> ClosestPeers:
    """Fits them on all windows, and adds to the movement in each fold those fitted without that fold."""
    # The sum of the cumulative residuals is, but for its sign and scale, the shift in mean rank.
    bins_above = np.arange(peers.residual.shape[-1], 0, -1, dtype=np.float32)
    gaps = (against_anchor.residual @ bins_above - peers.residual @ bins_above) * peers.known
    gaps *= against_anchor.signals.ordered
    for fold in folds:
        closest = _fit_closest_peers(np.delete(gaps, fold, axis=0), splits)
        closest.add_to(PeerMovement(peers.residual[fold], peers.known[fold]), against_anchor.residual[fold])
    return _fit_closest_peers(gaps, splits)


def _fit_closest_peers(gaps: Floats, splits: list[Ints]) -> ClosestPeers:
    """Regresses each cell's `gaps` from its peers, [window, cohort, signal], on those most like them."""
    closest = ClosestPeers(np.zeros(gaps.shape[1:], np.int32), np.zeros(gaps.shape[1:], np.float32))
    if not len(gaps):
        return closest
    sums = np.add.reduceat(gaps, np.arange(0, len(gaps), tuning.CLOSEST_PEER_WINDOWS))
    sums -= sums.mean(axis=0)
    for members in splits:
        if len(members) < tuning.MIN_COHORTS_TO_WINSORISE:
            continue
        by_chance = 2 * np.sqrt(np.log(len(members)) / len(sums))
        for signal in range(gaps.shape[-1]):
            series = sums[:, members, signal]
            norms = np.linalg.norm(series, axis=0)
            unit_series = ratio(series, norms)
            correlations = unit_series.T @ unit_series
            np.fill_diagonal(correlations, 0)
            best, correlation = correlations.argmax(axis=1), correlations.max(axis=1)
            slopes = (correlation * ratio(norms, norms[best])).clip(0, tuning.MAX_CLOSEST_WEIGHT)
            is_close = correlation > max(tuning.MIN_CLOSEST_CORRELATION, by_chance)
            closest.cohorts[members, signal], closest.weights[members, signal] = (
                members[best],
                slopes * is_close,
            )
    return closest


def _winsorised(residuals: Floats, known: Bools) -> Floats:
    """Clips the residuals across cohorts, so that one outlier does not move the reference of the rest."""
    median = quantile_where(residuals, known, 0.5, axis=1)
    median_absolute_deviation = quantile_where(np.abs(residuals - median), known, 0.5, axis=1)
    limit = tuning.PEER_WINSOR_MADS * median_absolute_deviation
    return np.clip(residuals, median - limit, median + limit) * known


def fit_peer_slopes(against_anchor: Comparison, peers: PeerMovement) -> Floats:
    """Returns the least-squares slope of each cell's residuals on those of its peers, [cohort, signal]."""
    peer_means = cumulate(peers.residual)
    cross_products = np.einsum("wcsb,wcsb->cs", cumulate(against_anchor.residual), peer_means)
    sum_of_squares = np.einsum("wcsb,wcsb->cs", peer_means, peer_means)
    return ratio(cross_products, sum_of_squares).clip(0, tuning.MAX_PEER_SLOPE).astype(np.float32)


def compare_with_peers(against_anchor: Comparison, peers: PeerMovement, slopes: Floats) -> Comparison:
    """Returns the comparison with the peer reference. Cells without peers are left out of it."""
    kept = peers.known[..., None]
    comparison = Comparison(
        against_anchor.observed * kept, against_anchor.expected * kept, against_anchor.signals
    )
    return comparison.with_reference_moved(peers.residual * slopes[..., None])


def mirrored_cells(trend: Floats, leader: Ints, unusual: Bools, splits: list[Ints]) -> Bools:
    """Returns the cells that only seem to leave their peers, because one of those peers moved the other way.

    `trend` is the recent score against peers, [window, cohort, contrast]. The other arrays are
    [window, cohort, signal], and `leader` holds each cell's strongest contrast.
    """
    mirrored = np.zeros(unusual.shape, bool)
    leading_trend = np.take_along_axis(trend, leader, axis=-1)
    for members in splits:
        # The source of a change is the unusual cohort with the largest trend.
        source = np.argmax(np.abs(leading_trend[:, members]) * unusual[:, members], axis=1)
        source_is_unusual = pick(unusual[:, members], source, 1)
        source_contrast = pick(leader[:, members], source, 1)
        source_trend = pick(leading_trend[:, members], source, 1)
        member_trends = np.take_along_axis(trend[:, members], source_contrast[:, None], axis=-1)
        opposite = member_trends * source_trend[:, None] < 0
        mirrored[:, members] = source_is_unusual[:, None] & opposite
    return mirrored
