"""Learns the quality limits and the cycles of the volume from a reference's windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daews.arrays import Bools, Floats, Ints, any_along, concatenated, quantile_where, ratio
from daews.config.schema import Derived, Model
from daews.ingest.array_spool import ArraySpool
from daews.quality import tuning
from daews.quality.baseline import QualityLimits
from daews.quality.categories import ReferenceCategories
from daews.quality.checks import (
    ROW_CHECKS,
    SURGE,
    VALUE_CHECKS,
    VOLUME,
    Checklist,
    FailureCounts,
    count_failures,
)
from daews.quality.echoes import find_echoes
from daews.quality.fault_reach import NO_FAULT, fault_reach
from daews.quality.flaw_patterns import CheckedWindows
from daews.quality.limits import CheckResults, compare_with_limits
from daews.quality.reference_checks import check_as_if_live
from daews.quality.routine import ReferenceFlaws, window_length
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.seasonality import SeasonalProfile, cross_fit, cycles_within_limit, fit_profile
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.blocks import blocks, window_blocks
from daews.windows.summaries.summary import Summary

_ARRAYS_FACTOR = 3  # the checks hold this many times as many arrays at once as a block allows for
_CHECKED_FIELDS = ("value_tallies", "counts", "totals", "low", "high")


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
    checklist, shape = Checklist(basis.names), summary.counts.shape
    rows = summary.rows[..., None].astype(np.float32)
    # A cohort is not silent before its first row.
    started = np.maximum.accumulate(rows > 0).astype(np.float32)
    volume_varies = real and not model.window.rows
    expected_rows = cross_fit(rows, started, slots, folds)[..., 0] * volume_varies

    has_flaws = real and not (model.window.batch or isinstance(model, Derived))
    cycles = cycles_within_limit(slots, len(cohort_index) * len(checklist.checks))
    fitted_slots = list(compress(slots, cycles))
    checked_blocks, fitted, faulty = _CheckedBlocks(window_blocks(shape)), [], []
    # Each block of columns is checked together with the rows, whose faults reach every column.
    for block in blocks(len(basis.names), summary.rows.size * len(VALUE_CHECKS) * _ARRAYS_FACTOR):
        checks, part = Checklist(basis.names[block]), summary.of_columns(block, _CHECKED_FIELDS)
        counts = count_failures(part, windows, expected_rows, silent_devices, regular_devices)
        limits = _fit_limits(counts, checks, fitted_slots, folds, _gross_rise(model), has_flaws=has_flaws)
        usual = limits.usual.at(fitted_slots, len(windows))[..., 0]
        results = compare_with_limits(counts, checks, usual, limits.margin)
        breached = results.breached & (not isinstance(model, Derived))
        breached[..., checks.named("unseen")] = False  # they are the reference's own rare categories
        new_checks = slice(len(ROW_CHECKS) if block.start else 0, None)
        if has_flaws:
            as_if_live = check_as_if_live(counts, checks, usual, limits.margin, summary.rows, expected_rows)
            echoes = find_echoes(as_if_live, counts, expected_rows, cohort_index.groups())
            checked_blocks.add(as_if_live, echoes, new_checks)
            breached = breached | (as_if_live.breached & checks.accumulating)
        effects = tuple(effect[:, :, new_checks] for effect in limits.usual.effects)
        fitted.append(
            (SeasonalProfile(limits.usual.mean[:, new_checks], effects), limits.margin[:, new_checks])
        )
        faulty.append(fault_reach(results, breached, checks, summary.rows, cohort_index) > NO_FAULT)

    flaws = ReferenceFlaws()
    if has_flaws:
        runs = checked_blocks.by_window(basis, checklist, windows, summary)
        flaws = ReferenceFlaws.fit(runs, checklist, window_length(model))
    profiles, margins = map(list, zip(*fitted, strict=True))
    return QualityFit(
        limits=QualityLimits(
            SeasonalProfile.of_blocks(profiles).with_cycles(slots, cycles),
            concatenated(margins, axis=1),
            flaws,
            ReferenceCategories.fit(basis, summary.counts),
        ),
        volume=fit_profile(rows, started, slots) if real else None,
        faulty=concatenated(faulty, axis=-1),
    )


class _CheckedBlocks:
    """Takes the checks' results by blocks of columns, and gives them by runs of windows."""

    def __init__(self, runs: list[slice]) -> None:
        self._runs, self._spool = runs, ArraySpool()
        self._results: list[list[NDArray[Any]]] = []
        self._echoes: list[Bools] = []

    def add(self, results: CheckResults, echoes: Bools, checks: slice) -> None:
        arrays = results.share, results.usual, results.limit, results.judged
        self._results.append([self._spool.keep(each[..., checks], (self._runs[0].stop,)) for each in arrays])
        self._echoes.append(echoes[:, checks])

    def by_window(
        self, basis: Basis, checklist: Checklist, windows: Windows, summary: Summary
    ) -> Iterator[CheckedWindows]:
        echoes = concatenated(self._echoes, axis=-1)
        for run in self._runs:
            results = concatenated(
                [CheckResults(*(each[run] for each in block)) for block in self._results], -1
            )
            yield CheckedWindows(
                basis, checklist, windows.starts[run], summary.counts[run], results, echoes[run]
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
    judged = counts.total >= 2 * checklist.fewest

    common_rise, rare_rise, median_share = np.zeros((3, *share.shape[1:]), np.float32)
    failing = any_along(any_along(counts.failed > 0, 0), 0)  # most checks never fail, and so never rise
    rise = share[..., failing] - cross_fit(failed[:, :, failing], total[:, :, failing], slots, folds)[..., 0]
    common_rise[:, failing] = quantile_where(rise, judged[..., failing], tuning.COMMON_RISE_QUANTILE)[0]
    rare_rise[:, failing] = quantile_where(rise, judged[..., failing], tuning.RARE_RISE_QUANTILE)[0]
    median_share[:, failing] = quantile_where(share[..., failing], judged[..., failing], 0.5)[0]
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
    margin = np.where(repeats, np.maximum(margin, tuning.NEARLY_FLAT * (1 - median_share)), margin)
    return QualityLimits(
        fit_profile(failed, total, slots), np.maximum(margin, checklist.floors).astype(np.float32)
    )
