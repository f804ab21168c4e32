"""Sums each signal's values beside what the anchor expects of them, for the figures of drift and of steps."""

from enum import IntEnum

import numpy as np

from daews.arrays import Bools, Floats, shares, widen
from daews.drift.references.anchor import Anchor, ReleaseMix
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.summary import Summary


class ColumnSum(IntEnum):
    """The parts of the recent sums. The numbers are stored."""

    COUNTS = 0  # [cohort, signal, bin]
    EXPECTED_COUNTS = 1
    TOTALS = 2  # [cohort, signal]: of the values
    SCORED = 3  # the windows in which the cell got a score


def column_sums(
    anchor: Anchor,
    usual: Floats,
    summary: Summary,
    scored: Bools,
    cohort_index: CohortIndex,
    release_mix: ReleaseMix | None,
) -> list[Floats]:
    """Returns the parts, each with the window as its first axis. `usual` is the profile in those windows."""
    signals = anchor.signals
    no_counts = np.zeros((*summary.rows.shape, 2), np.float32)
    counts = signals.histograms(summary, [no_counts] * int(signals.is_discrepancy.sum()))
    rows = counts.sum(axis=-1, keepdims=True)
    expected = shares(usual)[:, anchor.sources(len(cohort_index))]
    if release_mix and len(release_mix.releases):
        expected[:, release_mix.releases] = shares(release_mix.mixture(expected))
    expected *= rows
    # As for the detectors, `all` is expected to follow the window's mix of cohorts.
    members, additive = cohort_index.members(0), slice(int(signals.additive.sum()))
    other_rows = rows[:, 0, additive] - rows[:, members, additive].sum(axis=1)
    of_members = expected[:, members, additive].sum(axis=1)
    expected[:, 0, additive] = of_members + shares(expected[:, 0, additive]) * other_rows
    return [counts, expected, widen(summary.totals, len(signals), axis=-1), scored.astype(np.float32)]
