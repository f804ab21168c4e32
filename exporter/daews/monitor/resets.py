"""Resets the state of cohorts that retire, are evicted, or are paused after their windows have closed."""

from collections.abc import Iterable

import numpy as np

from daews.arrays import Bools, Ints, any_along
from daews.checkpoint.component import DEVICE
from daews.config.schema import Model
from daews.drift.tuning import RECENT_WINDOWS
from daews.episodes.episode import Episode, Resolution, instant
from daews.episodes.tracker import Cell, EpisodeTracker
from daews.monitor import tuning
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.state import MonitorState
from daews.windows.cohorts import CohortIndex
from daews.windows.pauses import PauseSpan, sharing_rows

_CROWDED = 0.9  # the share of `max_devices` from which devices are evicted


def retire(state: MonitorState, baseline: Baseline, cohorts: Bools) -> list[Episode]:
    """Ends the levels of these cohorts, and returns the episodes that end with them.

    A rare cohort without a level keeps the evidence that it has gathered.
    """
    cohort_index = state.cohort_index
    state.clear_unscored_windows(cohorts)
    # The devices of a retired release are still expected, because an update may have silenced them.
    state.fleet.stop_expecting(cohorts & ~cohort_index.releases)
    drift_cells = _retiring_cells(state.drift_episodes, state.drift_levels(), cohorts, cohort_index)
    quality_cells = _retiring_cells(state.quality_episodes, state.quality_levels(), cohorts, cohort_index)
    # A retired cohort's rows are missing from the other splits too, whose lower volume is now the norm.
    had_incident = any_along(quality_cells, -1)
    thinned = sharing_rows(cohorts & had_incident, cohort_index)
    state.quality.volume.forget_shortfall(cohorts | thinned | had_incident, relearn=True)
    ended = _clear_cells(state, baseline, drift_cells, quality_cells, "retired")
    ended += state.new_categories.end_episodes(cohorts, state.end, "retired")
    return ended + (state.breaks.end_episodes(cohorts, state.end, "retired") if state.breaks else [])


def _retiring_cells(
    tracker: EpisodeTracker, levels: Ints, cohorts: Bools, cohort_index: CohortIndex
) -> Bools:
    """Returns the cells of the retiring cohorts that have a level, and the cells that only echo those."""
    cells = np.zeros(levels.shape, bool)
    cells[cohorts & any_along(levels > 0, -1)] = True
    for opened in tracker.open:
        if cohorts[opened.lead]:
            for cell in opened.members:
                cells[cell] |= cohort_index.overlap(cell[0], opened.lead)
    return cells


def retire_model(state: MonitorState, baseline: Baseline) -> None:
    """Ends every episode and level. What was learned stays."""
    if state.open_episodes():
        drift_cells = np.ones(state.drift_levels().shape, bool)
        quality_cells = np.ones(state.quality_levels().shape, bool)
        _clear_cells(state, baseline, drift_cells, quality_cells, "retired")
        state.new_categories.episodes.drop_signals_from(0, state.end, "retired")
        if state.breaks:
            state.breaks.end_episodes(np.ones(len(state.cohort_index), bool), state.end, "retired")


def apply_past_pause(state: MonitorState, baseline: Baseline, pause: PauseSpan) -> list[Episode]:
    """Undoes the effect of closed windows that are now known to be paused. Returns the episodes that end.

    A change that outlasts the pause is found again. An episode that was raised before the pause stays.
    """
    if not len(state.starts) or pause.start >= state.end:
        return []
    cohorts = sharing_rows(pause.named(state.cohort_index), state.cohort_index)
    paused_until = min(pause.until, state.end)
    window_length = max((state.end - int(state.starts[0])) / len(state.starts), 1)
    windows_ago = (state.end - pause.until) / window_length
    recent = windows_ago < RECENT_WINDOWS

    drift_cells = _paused_cells(state.drift_episodes, state.drift_levels(), cohorts, pause, recent=recent)
    drift_cells[:, state.signal_count :] = False  # boundaries hold during a pause too
    quality_cells = _paused_cells(
        state.quality_episodes, state.quality_levels(), cohorts, pause, recent=recent
    )

    state.fleet.discount_silence(cohorts, pause.start, paused_until)
    state.warm_up.leave_out(pause)
    wholly_paused = ~any_along(~quality_cells, -1)
    long_pause = paused_until - pause.start >= tuning.PAUSE_THAT_RESETS_VOLUME
    state.quality.volume.forget_shortfall(wholly_paused, relearn=long_pause)
    if state.drift:
        state.drift.stage.local.reset(cohorts & (windows_ago < tuning.LOCAL_REFERENCE_MEMORY))
    ended = _clear_cells(state, baseline, drift_cells, quality_cells, "paused")
    of_categories = cohorts & _began_inside([state.new_categories.episodes], len(cohorts), pause)
    ended += state.new_categories.end_episodes(of_categories, state.end, "paused")
    if state.breaks:
        of_breaks = cohorts & _began_inside(state.breaks.trackers.values(), len(cohorts), pause)
        ended += state.breaks.end_episodes(of_breaks, state.end, "paused")
    return ended


def _began_inside(trackers: Iterable[EpisodeTracker], cohorts: int, pause: PauseSpan) -> Bools:
    """Returns the cohorts that have an episode which began in the pause."""
    began_inside = np.zeros(cohorts, bool)
    for opened in (opened for tracker in trackers for opened in tracker.open):
        if opened.episode.raised_at > instant(pause.start) and opened.episode.since < instant(pause.until):
            began_inside[[cohort for cohort, _ in opened.members]] = True
    return began_inside


def _paused_cells(
    tracker: EpisodeTracker, levels: Ints, cohorts: Bools, pause: PauseSpan, *, recent: bool
) -> Bools:
    """Returns the cells of these cohorts that the pause explains.

    They are the cells of episodes that began in the pause. If the pause is `recent`, they are also all the
    cells that belong to no other episode of level 2 or more.
    """
    cells = np.full(levels.shape, recent)
    for opened in tracker.open:
        episode = opened.episode
        began_inside = episode.raised_at > instant(pause.start) and episode.since < instant(pause.until)
        for cell in opened.members:
            cells[cell] = began_inside or (recent and episode.level < 2)
    cells[~cohorts] = False
    return cells


def _clear_cells(
    state: MonitorState, baseline: Baseline, drift_cells: Bools, quality_cells: Bools, resolution: Resolution
) -> list[Episode]:
    """Clears the levels and the evidence of these cells, and returns the episodes that have no cell left."""
    signals = state.signal_count
    if state.drift and baseline.drift:
        state.drift.clear_evidence(drift_cells[:, :signals], baseline.drift)
    state.boundaries.clear(drift_cells[:, signals:])
    state.quality.clear(quality_cells)
    return [
        *state.drift_episodes.remove_cells(cells_in(drift_cells), state.end, resolution),
        *state.quality_episodes.remove_cells(cells_in(quality_cells), state.end, resolution),
    ]


def cells_in(mask: Bools) -> set[Cell]:
    return {(cohort, cell) for cohort, cell in np.argwhere(mask).tolist()}


def evict_cohorts(model: Model, baseline: Baseline, state: MonitorState) -> list[Episode]:
    """Frees the positions of cohorts that are gone, and returns the episodes that this ends."""
    activity = state.activity
    evictable = _unknown_to_baseline(baseline, len(state.cohort_index))
    evicted = state.cohort_index.evict(model, activity.quiet, activity.retired, evictable)
    if not evicted.any():
        return []
    ended = retire(state, baseline, evicted & ~activity.retired)
    state.reset(evicted)
    return ended


def evict_devices(model: Model, state: MonitorState) -> None:
    """While there is room, a device that is gone keeps its position and its past, in case it returns."""
    if len(state.summariser.devices.names) >= _CROWDED * model.max_devices:
        state.remap({DEVICE: np.flatnonzero(~state.fleet.gone(state.end))})


def _unknown_to_baseline(baseline: Baseline, cohorts: int) -> Bools:
    """Returns the cohorts of which the baseline knows nothing, so that another can take their position."""
    if not baseline.drift:
        return np.ones(cohorts, bool)
    anchor = baseline.drift.anchor
    unknown = anchor.pooled(cohorts)
    unknown[[cohort for signal in anchor.signals.each for cohort in signal.cohorts]] = False
    if not baseline.learned_live:
        unknown[: len(anchor.windows)] = False
    return unknown
