"""Reads the gauges of each window. A scrape shows those of the last, and boundaries apply to all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, any_along, pick
from daews.drift.baseline import ANCHOR
from daews.drift.fusion import confidence
from daews.drift.step import DriftStep
from daews.drift.tuning import MIN_MULTIVARIATE_ROWS
from daews.levels.boundaries import Reading
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs import tuning
from daews.quality.device_status import DeviceCounts
from daews.quality.stage import QualityStep
from daews.releases.references import Translation
from daews.windows.summaries.embedding import EmbeddingGeometry, mmd
from daews.windows.summaries.summary import Summary

_REFERENCES = ("anchor", "local", "peers")


@dataclass(frozen=True)
class ScoredWindows:
    """Windows that have been through the statistical stages."""

    baseline: Baseline
    summary: Summary
    means: Floats  # [window, cohort, column], with thin windows merged forward; NaN if there is none
    fleet: DeviceCounts
    quality: QualityStep
    drift: DriftStep | None
    translation: Translation | None = None  # with `version`: the windows as the detectors saw them


GaugeReader = Callable[[ScoredWindows], Reading | None]  # returns none where the model lacks the gauge


def read_gauges(evaluated: ScoredWindows, wanted: Callable[[Metric], bool]) -> dict[str, Reading]:
    """Returns the wanted gauges that the model has, by the names of their metrics."""
    readings = {metric.name: reader(evaluated) for metric, reader in GAUGE_READERS.items() if wanted(metric)}
    return {name: reading for name, reading in readings.items() if reading}


def _per_cohort(values: Floats, known: Bools | bool = True) -> Reading:
    """Returns a gauge that has one series in each cohort."""
    return Reading(values[..., None], np.broadcast_to(known, values.shape)[..., None])


def _per_column(scored: ScoredWindows, values: Floats) -> Reading:
    """Returns a gauge in the columns' own units."""
    basis = scored.baseline.basis
    deviations = np.zeros(len(basis.names))
    deviations[basis.numeric] = [bins.deviation for bins in basis.numeric_bins]
    return Reading(values, ~np.isnan(values), {"feature": basis.names}, deviations)


def _per_check(scored: ScoredWindows, values: Floats) -> Reading:
    """The check of a column is exported only while it has failures, which saves many series."""
    checklist, verdict = scored.quality.checklist, scored.quality.results
    labels = {
        "feature": tuple(checklist.feature(check) or "" for check in range(len(checklist.checks))),
        "check": tuple(check.name for check in checklist.checks),
    }
    shown = (verdict.share > 0) | (checklist.column_of < 0)
    return Reading(values, verdict.judged, labels, shown=verdict.judged & shown)


def _per_embedding(value: Callable[[EmbeddingGeometry], Floats]) -> GaugeReader:
    def reader(scored: ScoredWindows) -> Reading | None:
        basis = scored.baseline.basis
        if not (basis.spaces and scored.drift):
            return None
        _, embedding_sums = basis.split_terms(scored.summary.waves)
        geometries = [space.geometry(sums) for space, sums in zip(basis.spaces, embedding_sums, strict=True)]
        values, rows = np.stack([[value(geometry), geometry.rows] for geometry in geometries], axis=-1)
        names = tuple(basis.names[space.column] for space in basis.spaces)
        return Reading(values, rows >= MIN_MULTIVARIATE_ROWS, {"feature": names})

    return reader


def _device_count(count: Callable[[DeviceCounts], Floats]) -> GaugeReader:
    return lambda scored: _per_cohort(count(scored.fleet), scored.fleet.tracked > 0)


def _if_drift_scored(reader: Callable[[ScoredWindows, DriftStep], Reading]) -> GaugeReader:
    return lambda scored: reader(scored, scored.drift) if scored.drift and scored.baseline.drift else None


def _signal_names(scored: ScoredWindows) -> tuple[str, ...]:
    assert scored.baseline.drift
    return tuple(signal.name for signal in scored.baseline.drift.anchor.signals.each)


def _per_signal(values: Callable[[DriftStep], Floats]) -> GaugeReader:
    return _if_drift_scored(
        lambda scored, step: Reading(values(step), step.scored, {"feature": _signal_names(scored)})
    )


def _pick_leading_signal(step: DriftStep, values: Floats) -> Floats:
    """Returns the values of each cohort's highest-scoring signal. They may have one further axis."""
    leader = np.argmax(np.where(step.scored, step.fused, -1), axis=-1)
    return pick(values, leader if values.ndim == step.fused.ndim else leader[..., None], axis=2)


def _leading_signal_reading(step: DriftStep, values: Floats) -> Reading:
    return _per_cohort(_pick_leading_signal(step, values), any_along(step.scored, -1))


def _of_leading_signal(values: Callable[[DriftStep], Floats]) -> GaugeReader:
    return _if_drift_scored(lambda _, step: _leading_signal_reading(step, values(step)))


def _deviations(scored: ScoredWindows, step: DriftStep) -> Reading:
    names = _signal_names(scored)
    shape = (*step.scores.shape[:2], -1)  # one series for each signal and reference
    known = step.scored[..., None] & ~np.isnan(step.deviations)
    labels = {
        "feature": tuple(name for name in names for _ in _REFERENCES),
        "reference": _REFERENCES * len(names),
    }
    return Reading(step.deviations.reshape(shape), known.reshape(shape), labels)


def _detector_scores(_: ScoredWindows, step: DriftStep) -> Reading:
    scores = -np.expm1(-_pick_leading_signal(step, step.evidence))  # 1 less the p-value
    known = np.broadcast_to(step.scored.any(axis=-1, keepdims=True), scores.shape)
    return Reading(scores, known, {"detector": step.detectors.names})


def _confidence(scored: ScoredWindows, step: DriftStep) -> Reading:
    usable = scored.quality.usable[..., None]
    return _leading_signal_reading(step, confidence(step.smoothed, step.agreement, step.uncertainty, usable))


def _psi(step: DriftStep) -> Floats:
    return step.by_reference[ANCHOR].distances[..., step.detectors.position("psi")] ** 2


def _expected_rows(scored: ScoredWindows) -> Reading:
    return _per_cohort(scored.quality.expected_rows, scored.quality.expected_rows > 0)


def _usable_share(scored: ScoredWindows) -> Reading:
    rows_were_expected = scored.quality.expected_rows >= tuning.MIN_EXPECTED_ROWS_FOR_USABLE
    return _per_cohort(scored.quality.usable, (scored.summary.rows > 0) | rows_were_expected)


# The gauges stand in the order in which `max_series` keeps them.
GAUGE_READERS: Mapping[Metric, GaugeReader] = {
    catalog.WINDOW_ROWS: lambda scored: _per_cohort(scored.summary.rows),
    catalog.EXPECTED_ROWS: _expected_rows,
    catalog.USABLE: _usable_share,
    catalog.DEVICES: _device_count(lambda devices: devices.tracked),
    catalog.SILENT_DEVICES: _device_count(lambda devices: devices.silent),
    catalog.DRIFTING_DEVICES: _device_count(lambda devices: devices.drifting),
    catalog.WINDOW_SCORE: _of_leading_signal(lambda step: step.scores),
    catalog.AGREEMENT: _of_leading_signal(lambda step: step.agreement),
    catalog.UNCERTAINTY: _of_leading_signal(lambda step: step.uncertainty),
    catalog.CONFIDENCE: _if_drift_scored(_confidence),
    catalog.DETECTOR_SCORE: _if_drift_scored(_detector_scores),
    catalog.FEATURE_SCORE: _per_signal(lambda step: step.scores),
    catalog.QUALITY_RATIO: lambda scored: _per_check(scored, scored.quality.results.share),
    catalog.QUALITY_LIMIT: lambda scored: _per_check(scored, np.minimum(scored.quality.results.limit, 1)),
    catalog.FEATURE_EFFECT: _per_signal(lambda step: step.effect),
    catalog.FEATURE_MEAN: lambda scored: _per_column(scored, scored.means),
    catalog.EMBEDDING_SHIFT: _per_embedding(lambda geometry: np.linalg.norm(geometry.centroid, axis=-1)),
    catalog.EMBEDDING_MMD: _per_embedding(lambda geometry: mmd(geometry.waves)),
    catalog.EMBEDDING_RANK: _per_embedding(lambda geometry: 1 / geometry.concentration),
    catalog.FEATURE_PSI: _per_signal(_psi),
    catalog.FEATURE_DEVIATION: _if_drift_scored(_deviations),
    catalog.FEATURE_MIN: lambda scored: _per_column(scored, scored.summary.low),
    catalog.FEATURE_MAX: lambda scored: _per_column(scored, scored.summary.high),
}
