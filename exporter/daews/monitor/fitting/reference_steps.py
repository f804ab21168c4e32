"""Runs the test for steps over a reference's own windows, which say how clear a step may be by chance."""

import numpy as np

from daews.arrays import Floats, Ints, any_along
from daews.breaks.column_steps import gaps_from_the_anchor, step_threshold
from daews.breaks.tuning import LASTING_STEP_SCORE
from daews.config.schema import Model
from daews.drift.references.anchor import Anchor
from daews.drift.scorable import kept_cells
from daews.drift.thin_windows import ThinWindows
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.fit import ReferenceWindows
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.blocks import column_blocks
from daews.windows.summaries.summary import Summary

_BLOCKS_AT_ONCE = 2


def threshold_of_steps(
    model: Model, baseline: Baseline, cohort_index: CohortIndex, reference: ReferenceWindows
) -> float:
    if not baseline.drift:
        return LASTING_STEP_SCORE
    summary, anchor = reference.summary, baseline.drift.anchor
    slots, basis = baseline.calendar.slots(reference.windows), baseline.basis
    features = np.intersect1d(basis.numeric, basis.positions(model.features))
    threshold = LASTING_STEP_SCORE
    for blocks in _in_groups(column_blocks(len(basis.names), summary.counts.shape)):
        gaps = []
        for block in blocks:
            columns = features[(block.start <= features) & (features < block.stop)] - block.start
            part = summary.of_columns(block, ("counts", "totals", "low"))
            gaps.append(_gaps(model, anchor.block(block), part, slots, cohort_index, columns))
        threshold = max(threshold, step_threshold(np.concatenate(gaps, axis=2), cohort_index.groups()))
    return threshold


def _in_groups(blocks: list[slice]) -> list[list[slice]]:
    """The gaps are far fewer than the bins, so several blocks are tested at once."""
    return [blocks[first : first + _BLOCKS_AT_ONCE] for first in range(0, len(blocks), _BLOCKS_AT_ONCE)]


def _gaps(
    model: Model,
    anchor: Anchor,
    summary: Summary,
    slots: list[tuple[Ints, int]],
    cohort_index: CohortIndex,
    columns: Ints,
) -> Floats:
    cells = anchor.compare(summary.counts, anchor.profile.at(slots, len(summary.rows)), cohort_index)
    comparison, totals = kept_cells(anchor, cells, summary, cells.rows > 0, cohort_index)
    ThinWindows([]).merge([comparison.observed, comparison.expected, totals[..., None]], model.min_rows)
    scored = any_along(comparison.rows > 0, -1)  # thin cohorts are not, in most windows
    of_scored = comparison.of_cohorts(scored)
    found = gaps_from_the_anchor(of_scored, totals[scored][None], summary.low[scored][None], columns)[0]
    gaps = np.full((*scored.shape, *found.shape[1:]), np.nan)
    gaps[scored] = found
    return gaps
