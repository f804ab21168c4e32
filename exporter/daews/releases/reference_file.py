"""Learns a reference for each release that a reference file holds."""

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

_MAX_KEPT_RELEASES = 8  # only the newest releases in the file keep their reference


def from_file(
    names: pl.Series,
    answers: pl.DataFrame,
    basis: Basis,
    columns: Ints,
    summary: Summary,
    cohort_index: CohortIndex,
) -> ReleaseReferences:
    """Returns the references of the file's releases. `names` holds the release of each row of `answers`.

    If the file has several releases, their histograms in `summary` are moved onto one common scale, in
    place. Otherwise the calibration would take a rollout for usual variation.
    """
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
    # Releases with too few windows share the last code, and are left out.
    codes = names.replace_strict(lasting, range(len(lasting)), default=len(lasting)).to_numpy()
    traffic = ReleaseTraffic(answers, codes, (len(summary.rows), len(lasting) + 1, len(cohort_index)))
    weights = ratio(traffic.rows, traffic.rows.sum(axis=1, keepdims=True)).sum(axis=0)
    releases = [Release(in_file=True, scored=True) for _ in lasting]
    for position in columns:
        scale = ReleaseBins(basis.bins[position], basis.width)
        observed = summary.counts[:, :, position]
        target = shares(observed.sum(axis=0))
        rescaled = np.zeros_like(observed)
        for code, release in enumerate(releases):
            counts = traffic.histograms(basis.names[position], scale, code)[0]
            seen = counts.sum(axis=0)
            windows, cohorts = np.nonzero(counts.any(axis=-1))
            rescaled[windows, cohorts] += scale.map_counts(
                counts[windows, cohorts], seen[cohorts], target[cohorts]
            )
            reference = replace(
                ReleaseReference.empty(scale),
                seen=seen,
                expected=target * seen.sum(axis=-1, keepdims=True),
                windows=counts.any(axis=-1).sum(axis=0, dtype=np.float32),
                weight=weights[code],
            )
            release.own.append(reference)
        rescaled[:, 0] = rescaled[:, first_split(cohort_index)].sum(axis=1)
        summary.counts[:, :, position] = rescaled
        if isinstance(scale.bins, NumericBins):
            summary.totals[:, :, position] = rescaled @ widen(scale.bins.centres, basis.width)
    named = list(zip(map(without_decimal_zero, lasting), releases, strict=True))
    return ReleaseReferences(native="", others=dict(named[-_MAX_KEPT_RELEASES:]))
