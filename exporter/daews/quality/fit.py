"""Learns the quality limits and the cycles of the volume from a reference's windows."""

from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, quantile_where, ratio
from daews.config.schema import Derived, Model
from daews.quality import tuning
from daews.quality.baseline import QualityLimits
from daews.quality.categories import ReferenceCategories
from daews.quality.checks import SURGE, VOLUME, Checklist, FailureCounts, count_failures
from daews.quality.echoes import find_echoes
from daews.quality.fault_reach import NO_FAULT, fault_reach
from daews.quality.flaw_patterns import CheckedWindows
from daews.quality.limits import compare_with_limits
from daews.quality.reference_checks import check_as_if_live
from daews.quality.routine import ReferenceFlaws, window_length
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.seasonality import SeasonalProfile, cross_fit, fit_profile
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class QualityFit:
    limits: QualityLimits
    volume: SeasonalProfile | None
    faulty: Bools  # [window, cohort, column]: the reference's own faults, which drift must not learn from


def fit_quality(
    model: Model,
    basis: Basis,
    cohort_index: CohortIndex,
    windows: Windows,
    summary: Summary,
    *,
    silent_devices: Floats,
    regular_devices: Floats,
    slots: list[tuple[Ints, int]],
    folds: list[slice],
    real: bool,
) -> QualityFit:
    """Windows that are not `real` were drawn at random from the rows, so their volume means nothing."""
    checklist = Checklist(basis.names)
    rows = summary.rows[..., None].astype(np.float32)
    # A cohort is not silent before its first row.
    started = np.maximum.accumulate(rows > 0).astype(np.float32)
    volume_varies = real and not model.window.rows
    expected_rows = cross_fit(rows, started, slots, folds)[..., 0] * volume_varies

    counts = count_failures(summary, windows, expected_rows, silent_devices, regular_devices)
    has_flaws = real and not (model.window.batch or isinstance(model, Derived))
    limits = _fit_limits(counts, checklist, slots, folds, _gross_rise(model), has_flaws=has_flaws)
    usual = limits.usual.at(slots, len(windows))[..., 0]
    results = compare_with_limits(counts, checklist, usual, limits.margin)
    breached = results.breached & (not isinstance(model, Derived))
    breached[..., checklist.named("unseen")] = False  # they are the reference's own rare categories
    flaws = ReferenceFlaws()
    if has_flaws:
        as_if_live = check_as_if_live(counts, checklist, usual, limits.margin, summary.rows, expected_rows)
        echoes = find_echoes(as_if_live, counts, expected_rows, cohort_index.groups())
        checked = CheckedWindows(basis, checklist, windows.starts, summary.counts, as_if_live, echoes)
        flaws = ReferenceFlaws.fit(checked, window_length(model))
        breached = breached | (as_if_live.breached & checklist.accumulating)
    return QualityFit(
        limits=replace(limits, flaws=flaws, categories=ReferenceCategories.fit(basis, summary.counts)),
        volume=fit_profile(rows, started, slots) if real else None,
        faulty=fault_reach(results, breached, checklist, summary.rows, cohort_index) > NO_FAULT,
    )


def no_limits(checklist: Checklist) -> QualityLimits:
    """Without a reference no failure is usual, except that coarse values often repeat."""
    flat_margin = np.float32(tuning.FLAT_MARGIN_WITHOUT_REFERENCE)
    margin = np.where(checklist.named("flat_line"), flat_margin, checklist.floors)
    return QualityLimits(SeasonalProfile(np.zeros((1, len(margin), 1), np.float32), ()), margin[None])


def _gross_rise(model: Model) -> float:
    """The rise in a share of failures that is a fault even if the reference had it now and then."""
    if model.window.micros >= tuning.LONG_WINDOW:
        return tuning.GROSS_RISE_IN_LONG_WINDOW
    return tuning.GROSS_RISE


def _fit_limits(
    counts: FailureCounts,
    checklist: Checklist,
    slots: list[tuple[Ints, int]],
    folds: list[slice],
    gross_rise: float,
    *,
    has_flaws: bool,
) -> QualityLimits:
    failed = counts.failed[..., None].copy()
    total = counts.total[..., None]
    failed[:, :, [VOLUME, SURGE]] = 0  # the expected rows already follow the season
    share = ratio(counts.failed, counts.total)
    rise = share - cross_fit(failed, total, slots, folds)[..., 0]
    judged = counts.total >= 2 * checklist.fewest

    common_rise = quantile_where(rise, judged, tuning.COMMON_RISE_QUANTILE)[0]
    rare_rise = quantile_where(rise, judged, tuning.RARE_RISE_QUANTILE)[0]
    if len(rare_rise) > 1:
        # One cohort's worst windows are few, so the other cohorts also show what is rare.
        ever_judged = any_along(judged[:, 1:], 0)
        of_peers = quantile_where(rare_rise[1:], ever_judged, tuning.PEER_RISE_QUANTILE)
        rare_rise[1:] = np.maximum(rare_rise[1:], of_peers)
    margin = np.maximum(
        tuning.COMMON_RISE_FACTOR * common_rise, np.minimum(tuning.RARE_RISE_FACTOR * rare_rise, gross_rise)
    )

    if has_flaws:  # a long outage in the reference must not hide the next one
        margin = np.where(checklist.named("missing"), np.minimum(margin, gross_rise), margin)

    # Coarse or smooth values repeat in runs, so for them only a nearly flat window is surely a fault.
    overall_share = ratio(counts.failed.sum(axis=0), counts.total.sum(axis=0))
    repeats = checklist.named("flat_line") & (overall_share > tuning.REPEATING_SHARE)
    median_share = quantile_where(share, judged, 0.5)[0]
    margin = np.where(repeats, np.maximum(margin, tuning.NEARLY_FLAT * (1 - median_share)), margin)
    return QualityLimits(
        fit_profile(failed, total, slots), np.maximum(margin, checklist.floors).astype(np.float32)
    )
