"""Frees places for cohorts and devices, so that no flood of values or years of turnover use them up."""

import numpy as np

from daews.arrays import Bools
from daews.config.schema import Model
from daews.engine import amnesty
from daews.engine.baseline import Baseline
from daews.engine.state import State
from daews.policy.episode import Episode
from daews.summaries.sightings import DeviceNames

_CROWDED = 0.9  # of `max_devices`


def vacate(model: Model, baseline: Baseline, state: State) -> list[Episode]:
    """Gives the episodes that this ends."""
    roster, absence = state.register.roster, state.absence
    freed = roster.vacate(model, absence.quiet, absence.retired, _movable(baseline, len(roster)))
    if not freed.any():
        return []
    ended = amnesty.retire(state, baseline, freed & ~absence.retired)
    absence.retired |= freed
    _forget(state, baseline, freed)
    return ended


def vacate_devices(model: Model, state: State) -> None:
    """While there is room, a device that is gone keeps its place, and so its baseline, in case it returns."""
    register = state.register
    if len(register.devices.names) >= _CROWDED * model.max_devices:
        kept = np.flatnonzero(~state.fleet.gone(state.end))
        state.fleet.keep(kept)
        register.devices = DeviceNames(register.devices.names.gather(kept))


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


def _forget(state: State, baseline: Baseline, cohorts: Bools) -> None:
    """Whoever takes the place must start as any new cohort does."""
    quality, traffic = state.quality, state.quality.traffic
    quality.excuse(cohorts, relearn=False)
    quality.track, state.boundaries = (
        each.without(cohorts[:, None]) for each in (quality.track, state.boundaries)
    )
    firsts = [
        quality.varied,
        traffic.compared,
        traffic.late,
        traffic.prior,
        *vars(traffic.gaps).values(),
        *vars(traffic.rerouting).values(),
        *state.means.parts,
    ]
    firsts += [each for each in vars(state.habits).values() if isinstance(each, np.ndarray)]
    seconds = [traffic.rows, traffic.shape, traffic.windows, *vars(quality.recurrence).values()]
    for array in (*firsts, *(each.swapaxes(0, 1) for each in seconds)):
        array[cohorts[: len(array)]] = 0
    traffic.dispersion[cohorts[: len(traffic.dispersion)]], state.newest[cohorts] = 1, np.nan
    state.fleet.cohorts[cohorts[state.fleet.cohorts]] = 0
    if (drift := state.drift) and baseline.drift:
        cells = np.repeat(cohorts[:, None], len(baseline.drift.anchor.signals), axis=1)
        drift.track = drift.track.without(cells)
        drift.stage.drop(cells, baseline.drift)
        drift.foresight.drop(cells, baseline.drift)
        drift.stage.local.drop(cohorts)
        kept = cohorts[: drift.recent.scores.shape[1]]
        drift.recent.scores[:, kept] = drift.recent.means[:, kept] = np.nan
        drift.recent.histograms[:, kept] = 0
    if state.releases:
        state.releases.references.drop(cohorts)
