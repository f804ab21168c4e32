"""Drops the evidence against cohorts: those that retire, and those paused after the fact."""

from collections.abc import Iterator

import numpy as np

from daews.arrays import Bools, Ints, any_along
from daews.config.durations import DAY
from daews.detectors.references import LOCAL_PERIOD
from daews.engine.baseline import Baseline
from daews.engine.leave import Span, sharing_rows
from daews.engine.recent import KEPT
from daews.engine.state import State
from daews.policy.episode import Episode, Resolution, instant
from daews.policy.tracker import Cell, Open, Tracker

_LOCAL_MEMORY = 12 * LOCAL_PERIOD  # windows, after which the local reference holds next to nothing of one


def retire(state: State, baseline: Baseline, cohorts: Bools) -> list[Episode]:
    """Gives the episodes that this ends. A rare cohort without a level keeps what it has gathered."""
    state.blind = state.blind * ~cohorts
    left = cohorts & ~state.register.roster.releases  # a device that an update silenced is still missed
    state.fleet.seen_until[left[state.fleet.cohorts].any(axis=0)] = 0
    chosen = []
    for tracker, levels in _ledgers(state):
        cells = np.zeros(levels.shape, bool)
        cells[cohorts & any_along(levels > 0, -1)] = True
        for each in (each for each in tracker.open if cohorts[each.lead]):
            for cell in each.members:  # cohorts that shared its rows only echoed it
                cells[cell] |= state.register.roster.overlap(cell[0], each.lead)
        chosen.append(cells)
    # Its rows are missing from the other splits too, whose lower volume is now the norm.
    thinned = sharing_rows(cohorts & any_along(chosen[1], -1), state.register.roster)
    state.quality.excuse(cohorts | thinned | any_along(chosen[1], -1), relearn=True)
    return _clear(state, baseline, chosen[0], chosen[1], "retired")


def retire_model(state: State, baseline: Baseline) -> None:
    """Ends every episode and level. What was learned stays."""
    drift, quality = (np.ones(levels.shape, bool) for _, levels in _ledgers(state))
    if state.drift_episodes.open or state.quality_episodes.open:
        _clear(state, baseline, drift, quality, "retired")


def pardon(state: State, baseline: Baseline, span: Span) -> list[Episode]:
    """Undoes what windows that are now known to be paused have left. Gives the episodes that this ends.

    A change that outlasts the pause is found again. One that was told of before it stays.
    """
    if not len(state.starts) or span.start >= state.end:
        return []
    cohorts = sharing_rows(span.named(state.register.roster), state.register.roster)
    windows_ago = (state.end - span.until) / max((state.end - int(state.starts[0])) / len(state.starts), 1)
    drift, quality = (
        _explained(tracker, levels.shape, span, recent=windows_ago < KEPT) & cohorts[:, None]
        for tracker, levels in _ledgers(state)
    )
    drift[:, drift.shape[1] - state.boundaries.level.shape[1] :] = False  # no pause excuses a boundary
    state.fleet.excuse(cohorts, span.start, min(span.until, state.end))
    state.lessons.leave_out(lambda windows: bool(span.covers(windows.starts, windows.ends).any()))
    state.quality.excuse(~any_along(~quality, -1), relearn=min(span.until, state.end) - span.start >= DAY)
    if state.drift:
        state.drift.stage.local.drop(cohorts & (windows_ago < _LOCAL_MEMORY))
    return _clear(state, baseline, drift, quality, "paused")


def _ledgers(state: State) -> Iterator[tuple[Tracker, Ints]]:
    yield state.drift_episodes, state.standing()
    yield state.quality_episodes, state.quality.track.widened(len(state.register.roster)).level


def _explained(tracker: Tracker, shape: tuple[int, ...], span: Span, *, recent: bool) -> Bools:
    """The cells of episodes that began in the pause and, if it is `recent`, those of no other warning."""

    def began_inside(each: Open) -> bool:
        return each.episode.raised_at > instant(span.start) and each.episode.since < instant(span.until)

    cells = np.full(shape, recent)
    for each in tracker.open:
        for cell in each.members:
            cells[cell] = began_inside(each) or (recent and each.episode.level < 2)
    return cells


def _clear(state: State, baseline: Baseline, drift: Bools, quality: Bools, how: Resolution) -> list[Episode]:
    signals = drift.shape[1] - state.boundaries.level.shape[1]
    if state.drift and baseline.drift:
        state.drift.track = state.drift.track.without(drift[:, :signals])
        state.drift.stage.drop(drift[:, :signals], baseline.drift)
        state.drift.foresight.drop(drift[:, :signals], baseline.drift)
    state.boundaries = state.boundaries.without(drift[:, signals:])
    state.quality.track = state.quality.track.without(quality)
    return [
        *state.drift_episodes.release(_cells(drift), state.end, how),
        *state.quality_episodes.release(_cells(quality), state.end, how),
    ]


def _cells(chosen: Bools) -> set[Cell]:
    return {(cohort, signal) for cohort, signal in np.argwhere(chosen).tolist()}
