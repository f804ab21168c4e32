"""Builds a model's snapshot from its state and its last window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.checkpoint.record import Storable
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.step import Unscored
from daews.levels.boundaries import Reading
from daews.levels.persistence import leaders
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot, level_samples, open_episode_samples, threshold_samples
from daews.metrics.series_limit import within_series_limit
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.gauges import read_gauges
from daews.monitor.outputs.status import build_status, layer_and_level
from daews.monitor.pipeline import PipelineResult
from daews.monitor.records import LastWindowRecord
from daews.monitor.state import MonitorState
from daews.notifications.policy import as_shown
from daews.quality.checks import Checklist
from daews.quality.device_status import device_table
from daews.quality.stage import quality_thresholds

_WORST_DEVICES = 20
_MOST_UNSCORED_FEATURES = 50  # for each cohort


@dataclass(frozen=True)
class LastWindow(Storable, record=LastWindowRecord):
    """What a snapshot shows of the last closed window. It is stored, so that a restart changes no gauge."""

    readings: dict[str, Reading]
    reasons: Ints  # [cohort, column]: values of Unscored
    paused: Bools  # [cohort]

    @classmethod
    def of(cls, result: PipelineResult) -> Self:
        # The window score is exported with its lags, among the levels.
        exported = catalog.METRICS.keys() - {catalog.WINDOW_SCORE.name}
        readings = read_gauges(result.evaluated, lambda metric: metric.name in exported)
        readings = result.forecast.readings() | readings
        last_readings = {}
        for name, reading in readings.items():
            shown = reading.known if reading.shown is None else reading.shown
            last_readings[name] = Reading(reading.values[-1:], shown[-1:], reading.labels)
        return cls(last_readings, result.reasons[-1], result.timeline.paused[-1])


def build_snapshot(
    model: Model, baseline: Baseline, state: MonitorState, last: LastWindow | None
) -> Snapshot:
    """Returns the monitor's samples, within `max_series`, with its open episodes, devices and status."""
    cohort_index = state.summariser.cohort_index
    open_episodes = state.open_with_cells()
    devices = device_table(state.fleet, state.summariser, baseline.basis, state.end)
    readings = last.readings if last else {}

    # The series of the whole model are exported whatever the limit.
    samples = [*_model_samples(model, baseline, state), *_worst_devices(model.name, devices)]
    for opened in open_episodes:
        describe_cell = partial(layer_and_level, baseline, state, opened)
        samples += open_episode_samples(model.name, opened, cohort_index.names, describe_cell)
    for feature, share in state.notifications.importance.items():
        samples.append(Sample(catalog.FEATURE_IMPORTANCE, (model.name, feature), share))
    if state.releases:
        samples += state.releases.samples(model, baseline, cohort_index, state.activity.retired)

    # The series of the cohorts fill the room that is left, less one for the count of those that do not fit.
    room = model.max_series - sum(sample.metric.name in catalog.METRICS for sample in samples) - 1
    by_cohort: list[list[Sample]] = [[] for _ in cohort_index.names]
    for cohort, sample in chain(
        _level_samples(model.name, baseline, state), _cohort_samples(model.name, baseline, state, last)
    ):
        by_cohort[cohort].append(sample)
    urgent = sorted({0, *(cohort for opened in open_episodes for cohort, _ in opened.members)})
    calm = np.setdiff1d(np.arange(len(cohort_index)), [*urgent, *np.flatnonzero(state.activity.retired)])
    samples += within_series_limit(
        model.name, cohort_index.names, np.array(urgent), calm, by_cohort, _exported(readings, model), room
    )

    for name, rows in cohort_index.sizes().items():
        samples.append(Sample(catalog.COHORT_ROWS, (model.name, name), rows))
    status = build_status(model, baseline, state, readings, last.reasons if last else None)
    return Snapshot(
        tuple(samples), tuple(as_shown(opened.episode) for opened in open_episodes), devices, status
    )


def _exported(readings: dict[str, Reading], model: Model) -> dict[str, Reading]:
    """Leaves out the gauges that are not in the catalog, and the means of sensitive columns."""
    exported = {name: reading for name, reading in readings.items() if name in catalog.METRICS}
    means = exported.get(catalog.FEATURE_MEAN.name)
    if means and model.hidden:
        may_show = [column not in model.hidden for column in means.labels["feature"]]
        exported[catalog.FEATURE_MEAN.name] = replace(means, known=means.known & may_show)
    return exported


def _model_samples(model: Model, baseline: Baseline, state: MonitorState) -> Iterator[Sample]:
    name = model.name
    yield Sample(catalog.WINDOWS_CLOSED, (name,), state.windows)
    yield Sample(catalog.WINDOW_END, (name,), state.end / SECOND)
    yield Sample(catalog.CALIBRATION, (name, baseline.calibration), 1)
    yield Sample(catalog.BUDGET, (name,), baseline.budget)
    yield Sample(catalog.REFERENCE_WINDOWS, (name,), baseline.windows)
    yield Sample(catalog.OVERFLOW_ROWS, (name, "max_cohorts"), state.summariser.cohort_overflow)
    yield Sample(catalog.OVERFLOW_ROWS, (name, "max_devices"), state.summariser.device_overflow)
    yield Sample(catalog.RETIRED_COHORTS, (name,), int(state.activity.retired.sum()))
    if model.window.micros:
        yield Sample(catalog.WINDOW_SECONDS, (name,), model.window.micros / SECOND)
    if model.expect_every or model.window.batch:
        yield Sample(catalog.EXPECTED_GAP, (name,), model.longest_silence / SECOND or np.inf)
    checklist, routine_flaws = Checklist(baseline.basis.names), state.quality.flaws.counts
    for check in np.flatnonzero(routine_flaws).tolist():
        labels = (name, checklist.feature(check) or "", checklist.checks[check].name)
        yield Sample(catalog.ROUTINE_FLAWS, labels, int(routine_flaws[check]))
    yield from threshold_samples(name, "quality", quality_thresholds(model))
    if baseline.drift:
        for layer in baseline.drift.anchor.signals.layers:
            yield from threshold_samples(name, layer, drift_thresholds(model, baseline.drift))
        weights = baseline.drift.fusion_weights.weights.tolist()
        for detector, weight in zip(baseline.drift.detector_names, weights, strict=True):
            yield Sample(catalog.DETECTOR_WEIGHT, (name, detector), weight)


def _worst_devices(model: str, devices: pl.DataFrame) -> Iterator[Sample]:
    drifting = devices.filter("drifting").head(_WORST_DEVICES)
    for device, feature, effect in drifting.select("device", "feature", "effect").rows():
        yield Sample(catalog.DEVICE_EFFECT, (model, device, feature), effect)
    silent = devices.filter("silent").head(_WORST_DEVICES)
    for device, last_row in silent.select("device", "last_row_timestamp_seconds").rows():
        yield Sample(catalog.DEVICE_LAST_ROW, (model, device), last_row)


def _level_samples(model: str, baseline: Baseline, state: MonitorState) -> Iterator[tuple[int, Sample]]:
    """Yields, with its cohort, each series from which the rules work out a level."""
    names = state.summariser.cohort_index.names
    layers = [("quality", state.quality.level_state, leaders(state.quality.level_state))]
    if state.drift and baseline.drift:
        for layer, signals in baseline.drift.anchor.signals.layers.items():
            layers.append((layer, state.drift.level_state, leaders(state.drift.level_state, signals)))
    for layer, level_state, leading_signals in layers:
        for cohort, signal in enumerate(leading_signals.tolist()):
            for sample in level_samples(model, names[cohort], layer, level_state, (cohort, signal)):
                yield cohort, sample
    for cohort, levels in enumerate(state.boundaries.level):
        if len(levels):
            yield cohort, Sample(catalog.BOUNDARY_CROSSED, (model, names[cohort]), float(levels.any()))


def _cohort_samples(
    model: str, baseline: Baseline, state: MonitorState, last: LastWindow | None
) -> Iterator[tuple[int, Sample]]:
    """Yields, with its cohort, each series that says whether and how a cohort is being scored."""
    names = state.summariser.cohort_index.names
    pooled = baseline.drift.anchor.pooled(len(names)) if baseline.drift else np.zeros(len(names), bool)
    abrupt = _abrupt_by_cohort(state)
    progress = zip(state.unscored_windows.tolist(), state.newest.tolist(), strict=True)
    for cohort, (unscored_windows, last_row) in enumerate(progress):
        labels = (model, names[cohort])
        yield cohort, Sample(catalog.UNSCORED_WINDOWS, labels, unscored_windows)
        yield cohort, Sample(catalog.POOLED, labels, float(pooled[cohort]))
        if not np.isnan(last_row):
            yield cohort, Sample(catalog.LAST_ROW, labels, last_row / SECOND)
        if cohort in abrupt:
            yield cohort, Sample(catalog.ABRUPT, labels, float(abrupt[cohort]))
        if last:
            if last.paused[cohort]:
                yield cohort, Sample(catalog.PAUSED, labels, 1)
            for sample in _unscored_samples(labels, last.reasons[cohort], baseline.basis.names):
                yield cohort, sample


def _abrupt_by_cohort(state: MonitorState) -> dict[int, bool]:
    """Returns whether each cohort's change was abrupt, by its most serious episode whose onset is known."""
    abrupt = {}
    for opened in sorted(state.drift_episodes.open, key=lambda opened: opened.episode.level):
        if opened.episode.onset:
            for cohort, _ in opened.members:
                abrupt[cohort] = opened.episode.onset == "abrupt"
    return abrupt


def _unscored_samples(labels: tuple[str, str], reasons: Ints, columns: tuple[str, ...]) -> Iterator[Sample]:
    cohort_reason = Unscored(reasons.min())
    if cohort_reason != Unscored.SCORED:
        yield Sample(catalog.UNSCORED, (*labels, cohort_reason.name.lower()), 1)
    # A lack of rows or of a reference is the same for all columns, so it is given only for the cohort.
    has_own_reason = (reasons > Unscored.NO_ROWS) & (reasons < Unscored.NO_REFERENCE)
    for column in np.flatnonzero(has_own_reason)[:_MOST_UNSCORED_FEATURES]:
        reason = Unscored(reasons[column]).name.lower()
        yield Sample(catalog.FEATURE_UNSCORED, (*labels, columns[column], reason), 1)
