"""What a reference file says of each release that it holds."""

from dataclasses import replace

import numpy as np
import polars as pl

from daews.arrays import Ints, ratio, shares, widen
from daews.drift.tuning import MIN_REFERENCE_WINDOWS
from daews.ingest.validation import NO_VALUE
from daews.ingest.values.categories import without_decimal_zero
from daews.releases.references import Release, ReleaseReferences
from daews.releases.release_reference import ReleaseReference
from daews.releases.scale import ReleaseBins
from daews.releases.traffic import ReleaseTraffic, first_split
from daews.windows.cohorts import MOST_RELEASES, CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import NumericBins
from daews.windows.summaries.summary import Summary

_NEWEST = 8  # of the file's releases keep their reference


def from_file(
    names: pl.Series,
    answers: pl.DataFrame,
    basis: Basis,
    columns: Ints,
    summary: Summary,
    cohort_index: CohortIndex,
) -> ReleaseReferences:
    """Of several releases, puts each on their common scale in `summary`: a rollout is no usual variation."""
    sizes = answers.group_by(names.alias("name")).agg(windows=pl.col(WINDOW).n_unique(), last=pl.max(WINDOW))
    if sizes.height == 1:
        return ReleaseReferences(None if names[0] == NO_VALUE else without_decimal_zero(names[0]))
    lasting = (
        sizes.filter(pl.col("windows") >= MIN_REFERENCE_WINDOWS)
        .sort("last", "name")
        .tail(MOST_RELEASES)["name"]
    )
    if lasting.is_empty():
        return ReleaseReferences(native="")
    codes = names.replace_strict(lasting, range(len(lasting)), default=len(lasting)).to_numpy()
    traffic = ReleaseTraffic(answers, codes, (len(summary.rows), len(lasting) + 1, len(cohort_index)))
    weights = ratio(traffic.rows, traffic.rows.sum(axis=1, keepdims=True)).sum(axis=0)
    releases = [Release(in_file=True, scored=True) for _ in lasting]
    for position in columns:
        scale, real = ReleaseBins(basis.bins[position], basis.width), summary.counts[:, :, position]
        target, even = shares(real.sum(axis=0)), np.zeros_like(real)
        for code, release in enumerate(releases):
            counts = traffic.histograms(basis.names[position], scale, code)[0]
            seen, cells = counts.sum(axis=0), np.nonzero(counts.any(axis=-1))
            even[cells] += scale.carry(counts[cells], seen[cells[1]], target[cells[1]])
            own = replace(
                ReleaseReference.empty(scale),
                seen=seen,
                expected=target * seen.sum(axis=-1, keepdims=True),
                windows=counts.any(axis=-1).sum(axis=0, dtype=np.float32),
                weight=weights[code],
            )
            release.own.append(own)
        even[:, 0] = even[:, first_split(cohort_index)].sum(axis=1)
        real[:] = even
        if isinstance(scale.bins, NumericBins):
            summary.totals[:, :, position] = even @ widen(scale.bins.centres, basis.width)
    named = list(zip(map(without_decimal_zero, lasting), releases, strict=True))
    return ReleaseReferences(native="", others=dict(named[-_NEWEST:]))
