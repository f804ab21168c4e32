"""Resets the state of cohorts that retire, are evicted, or are paused after the fact."""

from collections.abc import Iterator

import numpy as np

from daews.arrays import Bools, Ints, any_along
from daews.config.durations import DAY
from daews.config.schema import Model
from daews.drift.recent_windows import KEPT
from daews.drift.references import LOCAL_PERIOD
from daews.episodes.episode import Episode, Resolution, instant
from daews.episodes.tracker import Cell, EpisodeTracker, OpenEpisode
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.state import MonitorState
from daews.windows.pauses import PauseSpan, sharing_rows
from daews.windows.summaries.device_observations import DeviceIndex

_LOCAL_MEMORY = 12 * LOCAL_PERIOD  # windows, after which the local reference holds next to nothing of one
_CROWDED = 0.9  # of `max_devices`


def retire(state: MonitorState, baseline: Baseline, cohorts: Bools) -> list[Episode]:
    """Gives the episodes that this ends. A rare cohort without a level keeps what it has gathered."""
    state.unscored_windows = state.unscored_windows * ~cohorts
    left = (
        cohorts & ~state.summariser.cohort_index.releases
    )  # a device that an update silenced is still missed
    state.fleet.seen_until[left[state.fleet.cohorts].any(axis=0)] = 0
    chosen = []
    for tracker, levels in _ledgers(state):
        cells = np.zeros(levels.shape, bool)
        cells[cohorts & any_along(levels > 0, -1)] = True
        for each in (each for each in tracker.open if cohorts[each.lead]):
            for cell in each.members:  # cohorts that shared its rows only echoed it
                cells[cell] |= state.summariser.cohort_index.overlap(cell[0], each.lead)
        chosen.append(cells)
    # Its rows are missing from the other splits too, whose lower volume is now the norm.
    thinned = sharing_rows(cohorts & any_along(chosen[1], -1), state.summariser.cohort_index)
    state.quality.excuse(cohorts | thinned | any_along(chosen[1], -1), relearn=True)
    return _clear(state, baseline, chosen[0], chosen[1], "retired")


def retire_model(state: MonitorState, baseline: Baseline) -> None:
    """Ends every episode and level. What was learned stays."""
    drift, quality = (np.ones(levels.shape, bool) for _, levels in _ledgers(state))
    if state.drift_episodes.open or state.quality_episodes.open:
        _clear(state, baseline, drift, quality, "retired")


def pardon(state: MonitorState, baseline: Baseline, span: PauseSpan) -> list[Episode]:
    """Undoes what windows that are now known to be paused have left. Gives the episodes that this ends.

    A change that outlasts the pause is found again. One that was told of before it stays.
    """
    if not len(state.starts) or span.start >= state.end:
        return []
    cohorts = sharing_rows(span.named(state.summariser.cohort_index), state.summariser.cohort_index)
    windows_ago = (state.end - span.until) / max((state.end - int(state.starts[0])) / len(state.starts), 1)
    drift, quality = (
        _explained(tracker, levels.shape, span, recent=windows_ago < KEPT) & cohorts[:, None]
        for tracker, levels in _ledgers(state)
    )
    drift[:, drift.shape[1] - state.boundaries.level.shape[1] :] = False  # no pause excuses a boundary
    state.fleet.excuse(cohorts, span.start, min(span.until, state.end))
    state.warm_up.leave_out(lambda windows: bool(span.covers(windows.starts, windows.ends).any()))
    state.quality.excuse(~any_along(~quality, -1), relearn=min(span.until, state.end) - span.start >= DAY)
    if state.drift:
        state.drift.stage.local.reset(cohorts & (windows_ago < _LOCAL_MEMORY))
    return _clear(state, baseline, drift, quality, "paused")


def _ledgers(state: MonitorState) -> Iterator[tuple[EpisodeTracker, Ints]]:
    yield state.drift_episodes, state.standing()
    yield state.quality_episodes, state.quality.level_state.widened(len(state.summariser.cohort_index)).level


def _explained(tracker: EpisodeTracker, shape: tuple[int, ...], span: PauseSpan, *, recent: bool) -> Bools:
    """The cells of episodes that began in the pause and, if it is `recent`, those of no other warning."""

    def began_inside(each: OpenEpisode) -> bool:
        return each.episode.raised_at > instant(span.start) and each.episode.since < instant(span.until)

    cells = np.full(shape, recent)
    for each in tracker.open:
        for cell in each.members:
            cells[cell] = began_inside(each) or (recent and each.episode.level < 2)
    return cells


def _clear(
    state: MonitorState, baseline: Baseline, drift: Bools, quality: Bools, how: Resolution
) -> list[Episode]:
    signals = drift.shape[1] - state.boundaries.level.shape[1]
    if state.drift and baseline.drift:
        state.drift.level_state = state.drift.level_state.without(drift[:, :signals])
        state.drift.stage.clear_evidence(drift[:, :signals], baseline.drift)
        state.drift.encoders.drop(drift[:, :signals], baseline.drift)
    state.boundaries = state.boundaries.without(drift[:, signals:])
    state.quality.level_state = state.quality.level_state.without(quality)
    return [
        *state.drift_episodes.release(_cells(drift), state.end, how),
        *state.quality_episodes.release(_cells(quality), state.end, how),
    ]


def _cells(chosen: Bools) -> set[Cell]:
    return {(cohort, signal) for cohort, signal in np.argwhere(chosen).tolist()}


def vacate(model: Model, baseline: Baseline, state: MonitorState) -> list[Episode]:
    """Gives the episodes that this ends."""
    cohort_index, activity = state.summariser.cohort_index, state.activity
    freed = cohort_index.vacate(
        model, activity.quiet, activity.retired, _movable(baseline, len(cohort_index))
    )
    if not freed.any():
        return []
    ended = retire(state, baseline, freed & ~activity.retired)
    activity.retired |= freed
    _forget(state, baseline, freed)
    return ended


def vacate_devices(model: Model, state: MonitorState) -> None:
    """While there is room, a device that is gone keeps its place, and so its baseline, in case it returns."""
    summariser = state.summariser
    if len(summariser.devices.names) >= _CROWDED * model.max_devices:
        kept = np.flatnonzero(~state.fleet.gone(state.end))
        state.fleet.keep(kept)
        summariser.devices = DeviceIndex(summariser.devices.names.gather(kept))


def _movable(baseline: Baseline, cohorts: int) -> Bools:
    """Those of which the baseline knows nothing."""
    if not baseline.drift:
        return np.ones(cohorts, bool)
    anchor = baseline.drift.anchor
    movable = anchor.pooled(cohorts)
    movable[[cohort for signal in anchor.signals.each for cohort in signal.cohorts]] = False
    if not baseline.learned_live:
        movable[: len(anchor.windows)] = False
    return movable


def _forget(state: MonitorState, baseline: Baseline, cohorts: Bools) -> None:
    """Whoever takes the place must start as any new cohort does."""
    quality, volume = state.quality, state.quality.volume
    quality.excuse(cohorts, relearn=False)
    quality.level_state, state.boundaries = (
        each.without(cohorts[:, None]) for each in (quality.level_state, state.boundaries)
    )
    firsts = [
        quality.varied,
        volume.compared,
        volume.late,
        volume.prior,
        *vars(volume.gaps).values(),
        *vars(volume.rerouting).values(),
        *state.means.parts,
    ]
    firsts += [each for each in vars(state.lateness).values() if isinstance(each, np.ndarray)]
    seconds = [volume.rows, volume.shape, volume.windows, *vars(quality.recurrence).values()]
    for array in (*firsts, *(each.swapaxes(0, 1) for each in seconds)):
        array[cohorts[: len(array)]] = 0
    volume.dispersion[cohorts[: len(volume.dispersion)]], state.newest[cohorts] = 1, np.nan
    state.fleet.cohorts[cohorts[state.fleet.cohorts]] = 0
    if (drift := state.drift) and baseline.drift:
        cells = np.repeat(cohorts[:, None], len(baseline.drift.anchor.signals), axis=1)
        drift.level_state = drift.level_state.without(cells)
        drift.stage.reset(cohorts)
        drift.recent.reset(cohorts)
        drift.encoders.drop(cells, baseline.drift)
    if state.releases:
        state.releases.references.drop(cohorts)
