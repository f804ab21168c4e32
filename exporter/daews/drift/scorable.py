"""Chooses the cells that can be scored, and says why each of the others cannot."""

from typing import NamedTuple, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, shares, widen
from daews.drift import tuning
from daews.drift.calibration.scale import Scale
from daews.drift.comparison import Comparison
from daews.drift.detectors.distances import kolmogorov_smirnov
from daews.drift.references.anchor import Anchor
from daews.drift.references.peers import PeerMovement, peer_residuals
from daews.drift.signals import SignalKind, Signals
from daews.drift.step import Unscored
from daews.drift.thin_windows import ThinWindows
from daews.quality.fault_reach import NO_FAULT
from daews.windows.cohorts import CohortIndex
from daews.windows.lateness import Lateness
from daews.windows.summaries.summary import Summary


class ScorableCells(NamedTuple):
    """The cells of some windows that take part in scoring."""

    comparison: Comparison  # with the anchor
    totals: Floats  # the sums of their values
    peers: PeerMovement


def explained_by_faults(all_cells: Comparison, fault_reach: Floats, ks_scale: Scale) -> Bools:
    """Returns the columns whose distance from the anchor a fault and ordinary variation could give.

    A fault that affects a share m of the values moves the KS distance by at most m, which is its reach.
    """
    columns = slice(0, fault_reach.shape[-1])
    unexplained = np.maximum(kolmogorov_smirnov(all_cells)[..., columns] - fault_reach, 0)
    ordinary = (ks_scale.centre + tuning.ORDINARY_KS_DEVIATIONS * ks_scale.unit)[:, columns]
    small_window_factor = np.sqrt(
        np.maximum(ratio(ks_scale.rows[:, columns], all_cells.rows[..., columns]), 1)
    )
    return (fault_reach > NO_FAULT) & (unexplained <= ordinary * small_window_factor)


def with_releases_reconstructed(eligible: Bools, signals: Signals, cohort_index: CohortIndex) -> Bools:
    """If `all` is summed from the releases, each of them needs a reconstruction error too."""
    if cohort_index.release_split != 0:
        return eligible
    eligible, releases = eligible.copy(), cohort_index.members(0)
    cells = np.ix_(np.arange(len(eligible)), releases, signals.sorts == SignalKind.RECONSTRUCTION)
    eligible[cells] = eligible[:, releases, : signals.columns].all(axis=-1, keepdims=True)
    return eligible


def eligible_cells(
    anchor: Anchor,
    all_cells: Comparison,
    summary: Summary,
    eligible: Bools,
    cohort_index: CohortIndex,
    min_rows: int,
    late: Lateness | None = None,
) -> ScorableCells:
    """Returns the cells that `kept_cells` keeps, with the movement of their peers."""
    comparison, totals = kept_cells(anchor, all_cells, summary, eligible, cohort_index)
    peer_weights = np.minimum(comparison.rows, min_rows)
    if late and len(late.late_rows):  # rows from another time say nothing of their peers
        peer_weights *= late.concurrent(np.asarray(comparison.rows.any(axis=-1)))[..., None]
    peers = peer_residuals(comparison, peer_weights, anchor.peers(cohort_index))
    return ScorableCells(comparison, totals, peers)


def kept_cells(
    anchor: Anchor, all_cells: Comparison, summary: Summary, eligible: Bools, cohort_index: CohortIndex
) -> tuple[Comparison, Floats]:
    """Keeps the `eligible` cells that have a reference, however few rows they have, and their totals."""
    signals, first_split = anchor.signals, cohort_index.members(0)
    has_windows = (anchor.windows >= tuning.MIN_REFERENCE_WINDOWS)[anchor.sources(len(cohort_index))]
    has_reference = has_windows & all_cells.expected.any(axis=-1)
    totals = widen(summary.totals, len(signals), axis=-1)[..., None]
    observed, expected, totals = _post_stratified(all_cells, totals, first_split, eligible & has_reference)
    return Comparison(observed, expected, signals), totals[..., 0]


def merge_thin_cells(cells: ScorableCells, thin_windows: ThinWindows, min_rows: int) -> ScorableCells:
    """Merges thin cells forward, and reuses the arrays of `cells` for the result.

    Cohorts fill up at different times, so each takes along how its peers moved in its own windows.
    """
    (comparison, totals, peers), signals = cells, cells.comparison.signals
    observed, expected, peer_counts = comparison.observed, comparison.expected, peers.residual
    rows_with_peers = (comparison.rows * peers.known)[..., None]
    peer_counts *= rows_with_peers
    thin_windows.merge([observed, expected, totals[..., None], peer_counts, rows_with_peers], min_rows)

    rows = observed.sum(axis=-1)
    has_peers = rows_with_peers[..., 0] > tuning.MIN_SHARE_WITH_PEERS * rows
    peer_counts *= ratio(has_peers[..., None], rows_with_peers)
    hidden_total = totals - signals.implied_totals(observed)
    units = rows * signals.deviations * (signals.sorts == SignalKind.COLUMN)
    hidden_shift = ratio(hidden_total, units).clip(-tuning.MAX_HIDDEN_SHIFT, tuning.MAX_HIDDEN_SHIFT)
    merged = Comparison(observed, expected, signals, hidden_shift.astype(np.float32))
    return ScorableCells(merged, totals, PeerMovement(peer_counts, has_peers))


def _post_stratified(all_cells: Comparison, totals: Floats, members: Ints, kept: Bools) -> list[Floats]:
    """Returns the observed counts, expected counts and totals of the kept cells, with `all` as their sum.

    What `all` expects then follows the window's mix of the `members`, so a new mix is not drift of a column.
    """
    parts = [part * kept[..., None] for part in (all_cells.observed, all_cells.expected, totals)]
    if not len(members):
        return parts
    additive = slice(0, int(all_cells.signals.additive.sum()))

    def sum_of_members(part: Floats) -> Floats:
        return cast(Floats, part[:, members, additive].sum(axis=1))

    # The rows of cohorts beyond `max_cohorts` belong to `all` alone.
    rest_observed = all_cells.observed[:, 0, additive] - sum_of_members(all_cells.observed)
    rest_expected = shares(all_cells.expected[:, 0, additive]) * rest_observed.sum(axis=-1, keepdims=True)
    rest_totals = totals[:, 0, additive] - sum_of_members(totals)
    for part, rest in zip(parts, (rest_observed, rest_expected, rest_totals), strict=True):
        part[:, 0, additive] = (sum_of_members(part) + rest) * kept[:, 0, additive, None]
    return parts


def unscored_reasons(
    scored: Bools,
    all_cells: Comparison,
    summary: Summary,
    fault_free: Bools,
    reference_windows: Floats,
    has_scale: Bools,
) -> Ints:
    """Returns, for each cell, the first of these reasons that applies."""
    conditions = {
        Unscored.SCORED: scored,
        Unscored.EMPTY_REFERENCE: reference_windows == 0,
        Unscored.THIN_REFERENCE: (reference_windows < tuning.MIN_REFERENCE_WINDOWS) | ~has_scale,
        Unscored.NO_ROWS: (summary.rows == 0)[..., None],
        Unscored.NO_VALUES: all_cells.rows == 0,
        Unscored.FAULT: ~fault_free,
    }
    return np.select(list(conditions.values()), list(conditions), Unscored.THIN)
