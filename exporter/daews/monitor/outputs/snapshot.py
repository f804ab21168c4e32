"""Builds a model's snapshot from its state and its last window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.checkpoint.record import Storable
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.stage import Unscored
from daews.levels.boundaries import Reading
from daews.levels.persistence import leaders
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot, open_episode_samples, threshold_samples, track_samples
from daews.metrics.series_limit import capped
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.gauges import read
from daews.monitor.outputs.status import build_status, layer_and_level
from daews.monitor.pipeline import PipelineResult
from daews.monitor.records import LastWindowRecord
from daews.monitor.state import MonitorState
from daews.quality.device_status import device_table
from daews.quality.stage import quality_thresholds

_WORST_DEVICES = 20
_MOST_UNSCORED = 50  # reasons per cohort


@dataclass(frozen=True)
class LastWindow(Storable, record=LastWindowRecord):
    """What a snapshot shows of it. It is stored, so that a restart changes no gauge."""

    readings: dict[str, Reading]
    reasons: Ints  # [cohort, column]
    paused: Bools

    @classmethod
    def of(cls, result: PipelineResult) -> Self:
        # The window score is exported with its lags, among the levels.
        exported = catalog.METRICS.keys() - {catalog.WINDOW_SCORE.name}
        readings = read(result.evaluated, lambda metric: metric.name in exported)
        readings = result.forecast.readings() | readings
        shown = {
            name: Reading(
                each.values[-1:], (each.known if each.shown is None else each.shown)[-1:], each.labels
            )
            for name, each in readings.items()
        }
        return cls(shown, result.reasons[-1], result.timeline.paused[-1])


def publish(model: Model, baseline: Baseline, state: MonitorState, last: LastWindow | None) -> Snapshot:
    cohort_index = state.summariser.cohort_index
    opened = [*state.drift_episodes.open, *state.quality_episodes.open]
    devices = device_table(state.fleet, state.summariser, baseline.basis, state.end)
    fixed = [*_about(model, baseline, state), *_worst_devices(model.name, devices)]
    for each in opened:
        describe_cell = partial(layer_and_level, baseline, state, each)
        fixed += open_episode_samples(model.name, each, cohort_index.names, describe_cell)
    if state.releases:
        fixed += state.releases.samples(model, baseline, cohort_index, state.activity.retired)

    groups: list[list[Sample]] = [[] for _ in cohort_index.names]
    for cohort, sample in (
        *_levels(model.name, baseline, state),
        *_status(model.name, baseline, state, last),
    ):
        groups[cohort].append(sample)
    urgent = sorted({0, *(cohort for each in opened for cohort, _ in each.members)})
    calm = np.setdiff1d(np.arange(len(cohort_index)), [*urgent, *np.flatnonzero(state.activity.retired)])
    order = np.array([*urgent, *calm], int)
    stored = last.readings if last else {}
    readings = {
        name: _discreet(name, each, model) for name, each in stored.items() if name in catalog.METRICS
    }
    room = model.max_series - sum(each.metric.name in catalog.METRICS for each in fixed) - 1
    samples = (*fixed, *capped(model.name, cohort_index.names, order, len(urgent), groups, readings, room))
    sizes = (
        Sample(catalog.COHORT_ROWS, (model.name, name), rows) for name, rows in cohort_index.sizes().items()
    )
    status = build_status(model, baseline, state, stored, last.reasons if last else None)
    return Snapshot((*samples, *sizes), tuple(each.episode for each in opened), devices, status)


def _discreet(name: str, reading: Reading, model: Model) -> Reading:
    if not (model.hidden and name == catalog.FEATURE_MEAN.name):
        return reading
    return replace(
        reading, known=reading.known & [each not in model.hidden for each in reading.labels["feature"]]
    )


def _about(model: Model, baseline: Baseline, state: MonitorState) -> Iterator[Sample]:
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
    yield from threshold_samples(name, "quality", quality_thresholds(model))
    if baseline.drift:
        for layer in baseline.drift.anchor.signals.layers:
            yield from threshold_samples(name, layer, drift_thresholds(model, baseline.drift))
        for detector, weight in zip(
            baseline.drift.detector_names, baseline.drift.fusion_weights.weights.tolist(), strict=True
        ):
            yield Sample(catalog.DETECTOR_WEIGHT, (name, detector), weight)


def _worst_devices(model: str, devices: pl.DataFrame) -> Iterator[Sample]:
    for device, feature, effect in (
        devices.filter("drifting").head(_WORST_DEVICES).select("device", "feature", "effect").rows()
    ):
        yield Sample(catalog.DEVICE_EFFECT, (model, device, feature), effect)
    for device, newest in (
        devices.filter("silent").head(_WORST_DEVICES).select("device", "last_row_timestamp_seconds").rows()
    ):
        yield Sample(catalog.DEVICE_LAST_ROW, (model, device), newest)


def _levels(model: str, baseline: Baseline, state: MonitorState) -> Iterator[tuple[int, Sample]]:
    names = state.summariser.cohort_index.names
    layers = [("quality", state.quality.level_state, leaders(state.quality.level_state))]
    if state.drift and baseline.drift:
        level_state = state.drift.level_state
        layers += [
            (layer, level_state, leaders(level_state, among))
            for layer, among in baseline.drift.anchor.signals.layers.items()
        ]
    for layer, level_state, leading in layers:
        for cell in enumerate(leading.tolist()):
            yield from (
                (cell[0], sample) for sample in track_samples(model, names[cell[0]], layer, level_state, cell)
            )
    for cohort, crossed in enumerate(state.boundaries.level):
        if len(crossed):
            yield cohort, Sample(catalog.BOUNDARY_CROSSED, (model, names[cohort]), float(crossed.any()))


def _status(
    model: str, baseline: Baseline, state: MonitorState, last: LastWindow | None
) -> Iterator[tuple[int, Sample]]:
    names = state.summariser.cohort_index.names
    pooled = baseline.drift.anchor.pooled(len(names)) if baseline.drift else np.zeros(len(names), bool)
    told = sorted(
        (each for each in state.drift_episodes.open if each.episode.onset),
        key=lambda each: each.episode.level,
    )
    abrupt = {cohort: each.episode.onset == "abrupt" for each in told for cohort, _ in each.members}
    for cohort, (blind, newest) in enumerate(
        zip(state.unscored_windows.tolist(), state.newest.tolist(), strict=True)
    ):
        labels = (model, names[cohort])
        samples = [
            Sample(catalog.UNSCORED_WINDOWS, labels, blind),
            Sample(catalog.POOLED, labels, float(pooled[cohort])),
        ]
        if not np.isnan(newest):
            samples.append(Sample(catalog.LAST_ROW, labels, newest / SECOND))
        if cohort in abrupt:
            samples.append(Sample(catalog.ABRUPT, labels, float(abrupt[cohort])))
        if last:
            reasons = last.reasons[cohort]
            if last.paused[cohort]:
                samples.append(Sample(catalog.PAUSED, labels, 1))
            if reasons.min():
                samples.append(Sample(catalog.UNSCORED, (*labels, Unscored(reasons.min()).name.lower()), 1))
            for column in np.flatnonzero((reasons > Unscored.NO_ROWS) & (reasons < Unscored.NO_REFERENCE))[
                :_MOST_UNSCORED
            ]:
                why = baseline.basis.names[column], Unscored(reasons[column]).name.lower()
                samples.append(Sample(catalog.FEATURE_UNSCORED, (*labels, *why), 1))
        yield from ((cohort, sample) for sample in samples)
