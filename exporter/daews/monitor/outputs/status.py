"""Builds the typed status of a snapshot from a monitor's state and its last window."""

from collections.abc import Iterator, Mapping

import numpy as np

from daews.arrays import Ints
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.step import Unscored
from daews.episodes.tracker import Cell, OpenEpisode, current_readings
from daews.levels.boundaries import Reading
from daews.levels.persistence import UNSEEN, leaders
from daews.metrics import catalog
from daews.metrics.status import CohortStatus, EpisodeMember, MonitorStatus, RecentScores
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.sensitivity import describe_sensitivity
from daews.monitor.state import MonitorState
from daews.notifications.policy import as_shown
from daews.quality.stage import quality_thresholds

_LAYERS_WITHOUT_SCORES = ("boundary", "break", "segment", "step")


def build_status(
    model: Model,
    baseline: Baseline,
    state: MonitorState,
    readings: Mapping[str, Reading],
    unscored_reasons: Ints | None,
) -> MonitorStatus:
    """`readings` and `unscored_reasons` are those of the last window, and are empty and none before it."""
    names = state.summariser.cohort_index.names
    open_episodes = state.open_with_cells()
    in_an_episode = {cohort for opened in open_episodes for cohort, _ in opened.members}
    retired = set(np.flatnonzero(state.activity.retired).tolist())
    cohorts = {
        name: _cohort_status(cohort, readings, unscored_reasons)
        for cohort, name in enumerate(names)
        if cohort == 0 or cohort in in_an_episode or cohort not in retired
    }
    return MonitorStatus(
        window_end=int(state.end),
        windows_closed=int(state.windows),
        calibration=baseline.calibration,
        sensitivity=describe_sensitivity(model, baseline),
        cohorts=cohorts if readings else {},
        members=tuple(
            member for opened in open_episodes for member in _members(model, baseline, state, opened)
        ),
        reference_time=None,
        budget=None,
        current={},
    ).with_current(current_readings(open_episodes))


def _cohort_status(cohort: int, readings: Mapping[str, Reading], reasons: Ints | None) -> CohortStatus:
    reason = Unscored.SCORED if reasons is None else Unscored(reasons[cohort].min())
    fault_shares: dict[str, float] = {}
    for feature, share in _by_feature(readings.get(catalog.QUALITY_RATIO.name), cohort):
        fault_shares[feature] = max(share, fault_shares.get(feature, 0))
    return CohortStatus(
        usable_share=_value(readings.get(catalog.USABLE.name), cohort),
        confidence=_value(readings.get(catalog.CONFIDENCE.name), cohort),
        uncertainty=_value(readings.get(catalog.UNCERTAINTY.name), cohort),
        unscored_reason=None if reason == Unscored.SCORED else reason.name.lower(),
        effects=dict(_by_feature(readings.get(catalog.FEATURE_EFFECT.name), cohort)),
        fault_shares=fault_shares,
    )


def _value(reading: Reading | None, cohort: int) -> float | None:
    if reading is None or not reading.known[-1, cohort, 0]:
        return None
    return float(reading.values[-1, cohort, 0])


def _by_feature(reading: Reading | None, cohort: int) -> list[tuple[str, float]]:
    if reading is None:
        return []
    features, values = reading.labels["feature"], reading.values[-1, cohort].tolist()
    known = np.flatnonzero(reading.known[-1, cohort]).tolist()
    return [(features[series], values[series]) for series in known]


def layer_and_level(
    baseline: Baseline, state: MonitorState, opened: OpenEpisode, cell: Cell
) -> tuple[str, int]:
    """Returns the layer to which one cell of an open episode belongs, and the cell's level."""
    for layer, tracker in state.breaks.trackers.items() if state.breaks else ():
        if any(opened is other for other in tracker.open):
            return layer, 2
    if any(opened is other for other in state.new_categories.episodes.open):
        return "step", 2  # a step of a categorical column
    if opened.episode.kind == "quality":
        return "quality", 2
    _, signal = cell
    if state.drift and baseline.drift and signal < state.drift.level_state.level.shape[1]:
        return baseline.drift.anchor.signals.each[signal].layer, int(state.drift.level_state.level[cell])
    return "boundary", 4


def _members(
    model: Model, baseline: Baseline, state: MonitorState, opened: OpenEpisode
) -> Iterator[EpisodeMember]:
    """Yields each cohort of the episode once for each layer, with its highest level there."""
    levels: dict[tuple[int, str], int] = {}
    for cohort, signal in opened.members:
        layer, level = layer_and_level(baseline, state, opened, (cohort, signal))
        levels[cohort, layer] = max(level, levels.get((cohort, layer), 0))
    names = state.summariser.cohort_index.names
    for (cohort, layer), level in levels.items():
        recent = (
            None if layer in _LAYERS_WITHOUT_SCORES else _recent_scores(model, baseline, state, cohort, layer)
        )
        yield EpisodeMember(
            opened.episode.id, names[cohort], layer, min(level, as_shown(opened.episode).level), recent
        )


def _recent_scores(
    model: Model, baseline: Baseline, state: MonitorState, cohort: int, layer: str
) -> RecentScores | None:
    if layer == "quality":
        level_state, thresholds = state.quality.level_state, quality_thresholds(model)
        signal = leaders(level_state)[cohort]
    else:
        assert state.drift and baseline.drift
        level_state, thresholds = state.drift.level_state, drift_thresholds(model, baseline.drift)
        signal = leaders(level_state, baseline.drift.anchor.signals.layers[layer])[cohort]
    newest_first = level_state.scores[:, cohort, signal]
    scores = newest_first[newest_first != UNSEEN][::-1].tolist()
    weak, emerging = thresholds.breach
    return RecentScores(scores, (float(weak), float(emerging)), int(thresholds.q)) if scores else None
