"""The gauges of each window. Scrapes show the last window's, and boundaries watch every window's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, any_along, pick
from daews.config.nearest import listing, nearest
from daews.config.outcome import QUANTITIES
from daews.config.schema import Model
from daews.drift.fusion import confidence
from daews.drift.stage import DriftStep
from daews.drift.tuning import MIN_MULTIVARIATE_ROWS
from daews.errors import InputError
from daews.levels.boundaries import Reading, quantity
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.monitor.fitting.baseline import Baseline
from daews.quality.checks import ROW_CHECKS, VALUE_CHECKS
from daews.quality.device_status import DeviceCounts
from daews.quality.stage import QualityStep
from daews.releases.references import Translation
from daews.windows.summaries.embedding import EmbeddingGeometry, EmbeddingSpace, mmd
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


def read(evaluated: ScoredWindows, wanted: Callable[[Metric], bool]) -> dict[str, Reading]:
    made = {metric.name: make(evaluated) for metric, make in _MAKERS.items() if wanted(metric)}
    return {name: reading for name, reading in made.items() if reading}


def check_boundaries(model: Model) -> None:
    """Refuses a boundary that could never be crossed because it names nothing."""
    metrics = {metric.name: metric for metric in _MAKERS}
    for at, boundary in enumerate(model.boundaries):
        where = f"model {model.name}: boundaries[{at}]"
        _require(
            f"{where}.quantity",
            quantity(boundary).removeprefix("daews_"),
            [*(name.removeprefix("daews_") for name in metrics), *sorted(QUANTITIES)],
        )
        metric = metrics[quantity(boundary)]
        numeric = metric in (catalog.FEATURE_MEAN, catalog.FEATURE_MIN, catalog.FEATURE_MAX)
        choices = {
            "feature": (
                boundary.feature,
                [name for name, each in model.columns.items() if each.type != "categorical" or not numeric],
            ),
            "check": (boundary.check, [check.name for check in (*ROW_CHECKS, *VALUE_CHECKS)]),
        }
        for label, (given, valid) in choices.items():
            if given is not None and label not in metric.labels:
                raise InputError(f"{where}.{label}: {metric.name} has no label `{label}`; remove it")
            if given is not None:
                _require(f"{where}.{label}", given, valid)
        if boundary.cohort not in (None, "all"):
            _require(
                f"{where}.cohort",
                str(boundary.cohort).partition("=")[0] + "=" * ("=" in str(boundary.cohort)),
                [f"{name}=" for name in model.cohorts] + ["all"],
            )


def _require(key: str, given: str, valid: list[str]) -> None:
    if given not in valid:
        guess = nearest(given, valid)
        raise InputError(
            f"{key}: {given!r} is unknown; "
            + (f"did you mean {guess!r}?" if guess else f"use one of {listing(valid, 60)}")
        )


def _plain(values: Floats, known: Bools | bool = True) -> Reading:
    return Reading(values[..., None], np.broadcast_to(known, values.shape)[..., None])


def _of_values(evaluated: ScoredWindows, values: Floats) -> Reading:
    basis = evaluated.baseline.basis
    units = np.zeros(len(basis.names))
    units[basis.numeric] = [bins.deviation for bins in basis.numeric_bins]
    return Reading(values, ~np.isnan(values), {"feature": basis.names}, units)


def _of_checks(evaluated: ScoredWindows, values: Floats) -> Reading:
    checklist, verdict = evaluated.quality.checklist, evaluated.quality.verdict
    labels = {
        "feature": tuple(checklist.feature(check) or "" for check in range(len(checklist.checks))),
        "check": tuple(check.name for check in checklist.checks),
    }
    shown = (verdict.share > 0) | (checklist.column_of < 0)
    return Reading(values, verdict.judged, labels, shown=verdict.judged & shown)


def _of_spaces(value: Callable[[EmbeddingGeometry], Floats]) -> Callable[[ScoredWindows], Reading | None]:
    def maker(evaluated: ScoredWindows) -> Reading | None:
        basis = evaluated.baseline.basis
        if not (basis.spaces and evaluated.drift):
            return None
        shapes = list(
            map(EmbeddingSpace.geometry, basis.spaces, basis.split_terms(evaluated.summary.waves)[1])
        )
        values, rows = np.stack([[value(shape), shape.rows] for shape in shapes], axis=-1)
        return Reading(
            values,
            rows >= MIN_MULTIVARIATE_ROWS,
            {"feature": tuple(basis.names[space.column] for space in basis.spaces)},
        )

    return maker


def _of_fleet(name: str) -> Callable[[ScoredWindows], Reading | None]:
    return lambda evaluated: _plain(getattr(evaluated.fleet, name), evaluated.fleet.tracked > 0)


def _of_drift(
    make: Callable[[ScoredWindows, DriftStep, tuple[str, ...]], Reading],
) -> Callable[[ScoredWindows], Reading | None]:
    def maker(evaluated: ScoredWindows) -> Reading | None:
        if not (evaluated.drift and evaluated.baseline.drift):
            return None
        return make(
            evaluated,
            evaluated.drift,
            tuple(signal.name for signal in evaluated.baseline.drift.anchor.signals.each),
        )

    return maker


def _of_signals(values: Callable[[DriftStep], Floats]) -> Callable[[ScoredWindows], Reading | None]:
    return _of_drift(lambda _, step, names: Reading(values(step), step.scored, {"feature": names}))


def _deviations(_: ScoredWindows, step: DriftStep, names: tuple[str, ...]) -> Reading:
    flat = (*step.scores.shape[:2], -1)
    known = step.scored[..., None] & ~np.isnan(step.deviations)
    labels = {
        "feature": tuple(name for name in names for _ in _REFERENCES),
        "reference": _REFERENCES * len(names),
    }
    return Reading(step.deviations.reshape(flat), known.reshape(flat), labels)


def _leading(step: DriftStep, values: Floats) -> Floats:
    """The values of each cohort's highest-scoring signal."""
    leader = np.argmax(np.where(step.scored, step.fused, -1), axis=-1)
    return pick(values, leader if values.ndim == 3 else leader[..., None], axis=2)


def _of_leader(values: Callable[[DriftStep], Floats]) -> Callable[[ScoredWindows], Reading | None]:
    return _of_drift(lambda _, step, names: _plain(_leading(step, values(step)), any_along(step.scored, -1)))


def _detector_scores(_: ScoredWindows, step: DriftStep, names: tuple[str, ...]) -> Reading:
    scores = -np.expm1(-_leading(step, step.evidence))
    return Reading(
        scores,
        np.broadcast_to(step.scored.any(axis=-1, keepdims=True), scores.shape),
        {"detector": step.detectors.names},
    )


def _confidence(evaluated: ScoredWindows, step: DriftStep, names: tuple[str, ...]) -> Reading:
    index = confidence(step.smoothed, step.agreement, step.uncertainty, evaluated.quality.usable[..., None])
    return _plain(_leading(step, index), any_along(step.scored, -1))


def _usable(evaluated: ScoredWindows) -> Reading:
    return _plain(
        evaluated.quality.usable, (evaluated.summary.rows > 0) | (evaluated.quality.expected_rows >= 10)
    )


# In the order in which `max_series` keeps them.
_MAKERS: Mapping[Metric, Callable[[ScoredWindows], Reading | None]] = {
    catalog.WINDOW_ROWS: lambda each: _plain(each.summary.rows),
    catalog.EXPECTED_ROWS: lambda each: _plain(each.quality.expected_rows, each.quality.expected_rows > 0),
    catalog.USABLE: _usable,
    catalog.DEVICES: _of_fleet("tracked"),
    catalog.SILENT_DEVICES: _of_fleet("silent"),
    catalog.DRIFTING_DEVICES: _of_fleet("drifting"),
    catalog.WINDOW_SCORE: _of_leader(lambda step: step.scores),
    catalog.AGREEMENT: _of_leader(lambda step: step.agreement),
    catalog.UNCERTAINTY: _of_leader(lambda step: step.uncertainty),
    catalog.CONFIDENCE: _of_drift(_confidence),
    catalog.DETECTOR_SCORE: _of_drift(_detector_scores),
    catalog.FEATURE_SCORE: _of_signals(lambda step: step.scores),
    catalog.QUALITY_RATIO: lambda each: _of_checks(each, each.quality.verdict.share),
    catalog.QUALITY_LIMIT: lambda each: _of_checks(each, np.minimum(each.quality.verdict.limit, 1)),
    catalog.FEATURE_EFFECT: _of_signals(lambda step: step.effect),
    catalog.FEATURE_MEAN: lambda each: _of_values(each, each.means),
    catalog.EMBEDDING_SHIFT: _of_spaces(lambda shape: np.linalg.norm(shape.centroid, axis=-1)),
    catalog.EMBEDDING_MMD: _of_spaces(lambda shape: mmd(shape.waves)),
    catalog.EMBEDDING_RANK: _of_spaces(lambda shape: 1 / shape.concentration),
    catalog.FEATURE_PSI: _of_signals(
        lambda step: step.views[0].distances[..., step.detectors.position("psi")] ** 2
    ),
    catalog.FEATURE_DEVIATION: _of_drift(_deviations),
    catalog.FEATURE_MIN: lambda each: _of_values(each, each.summary.low),
    catalog.FEATURE_MAX: lambda each: _of_values(each, each.summary.high),
}
