"""The peer reference: the anchor, moved as the other cohorts of the split moved in the same window."""

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick, quantile_where, ratio
from daews.drift import tuning
from daews.drift.comparison import Comparison, cumulate


def peer_residuals(against_anchor: Comparison, splits: list[Ints]) -> tuple[Floats, Bools]:
    """Returns the leave-one-out mean of each split's cumulative residuals, and the cells that have one."""
    peer_means = np.zeros_like(against_anchor.residual)
    has_peers = np.zeros(against_anchor.rows.shape, bool)
    for members in splits:
        if len(members) <= tuning.MIN_PEERS:
            continue
        has_rows = against_anchor.rows[:, members] > 0
        residuals = cumulate(against_anchor.residual[:, members])
        if len(members) >= tuning.MIN_COHORTS_TO_WINSORISE:
            residuals = _winsorised(residuals, has_rows[..., None])
        peer_count = has_rows.sum(axis=1, keepdims=True, dtype=np.float32) - 1
        has_peers[:, members] = has_rows & (peer_count >= tuning.MIN_PEERS)
        sum_of_others = residuals.sum(axis=1, keepdims=True) - residuals
        peer_means[:, members] = sum_of_others / np.maximum(peer_count, 1)[..., None]
    return peer_means * has_peers[..., None], has_peers


def _winsorised(residuals: Floats, known: Bools) -> Floats:
    """Clips the residuals across cohorts, so that one outlier does not move the reference of the rest."""
    median = quantile_where(residuals, known, 0.5, axis=1)
    median_absolute_deviation = quantile_where(np.abs(residuals - median), known, 0.5, axis=1)
    limit = tuning.PEER_WINSOR_MADS * median_absolute_deviation
    return np.clip(residuals, median - limit, median + limit) * known


def fit_peer_slopes(against_anchor: Comparison, peer_means: Floats) -> Floats:
    """Returns the least-squares slope of each cell's residuals on those of its peers, [cohort, signal]."""
    cross_products = np.einsum("wcsb,wcsb->cs", cumulate(against_anchor.residual), peer_means)
    sum_of_squares = np.einsum("wcsb,wcsb->cs", peer_means, peer_means)
    return ratio(cross_products, sum_of_squares).clip(0, tuning.MAX_PEER_SLOPE).astype(np.float32)


def compare_with_peers(
    against_anchor: Comparison, peer_means: Floats, has_peers: Bools, slopes: Floats
) -> Comparison:
    """Returns the comparison with the peer reference. Cells without peers are left out of it."""
    kept = has_peers[..., None]
    comparison = Comparison(
        against_anchor.observed * kept, against_anchor.expected * kept, against_anchor.signals
    )
    peer_shares = np.diff(peer_means, prepend=np.float32(0))
    return comparison.with_reference_moved(peer_shares * slopes[..., None])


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
