"""Cuts traffic into rolling-origin folds.

Each fold learns from the event-free rows before its origin, and is tested on the rows up to the next origin.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.pauses import Pause
from daews.errors import InputError
from daews.offline.evaluation.recorded_traffic import RecordedTraffic
from daews.offline.evaluation.tuning import FEWEST_FOLD_WINDOWS
from daews.offline.scenarios.events import Event, micros
from daews.offline.scenarios.scenario import Scenario
from daews.windows.grid import Grid


def window_length(recorded: RecordedTraffic) -> int:
    """Returns a window's length in microseconds. For windows of rows, it is the average length."""
    window, times = recorded.model.window, _times(recorded)
    if window.micros:
        return window.micros
    if not window.rows:
        raise InputError(f"model {recorded.model.name}: evaluate with a `window` of time, such as 1d")
    return max(int(times[-1] - times[0]) * window.rows // len(times), 1)


def rolling_folds(
    recorded: RecordedTraffic, events: Sequence[Event], horizon: int, count: int
) -> Iterator[Scenario]:
    """Yields `count` folds, or fewer if the events leave no room.

    If the model has no reference, the first stretch is only learned from.
    """
    model, rows, times = recorded.model, recorded.rows, _times(recorded)
    clean = ~_within(times, [(micros(event.precursor or event.onset), micros(event.end)) for event in events])
    starts = _window_starts(recorded, times)
    stretches = count + 1 if recorded.reference is None else count
    origins = _origins(starts, events, horizon, stretches)
    folds = 0
    for origin, end in pairwise([*origins, recorded.span[1]]):
        first, last = np.searchsorted(times, [origin, end]).tolist()
        past = rows[:first].filter(clean[:first])
        past_windows = np.unique(np.searchsorted(starts, times[:first][clean[:first]], "right"))
        reference = recorded.reference
        if reference is not None and model.timestamp in reference.columns:
            shared = [name for name in reference.columns if name in past.columns]
            reference = pl.concat([reference, past.select(shared)], how="diagonal_relaxed")
        elif len(past_windows) >= FEWEST_FOLD_WINDOWS:
            reference = past
        if reference is not None:
            folds += 1
            inside = [event for event in events if micros(event.onset) < end and micros(event.end) > origin]
            # As pauses, the gaps that events leave in the reference do not pass for usual silences.
            pauses = [*model.pauses, *(_pause(event) for event in events if micros(event.end) <= origin)]
            yield Scenario(
                model.model_copy(update={"pauses": tuple(pauses)}),
                reference,
                rows[first:last],
                inside,
                horizon,
            )
    if not folds:
        raise InputError(
            f"model {model.name} has no `reference`, and the data has no {FEWEST_FOLD_WINDOWS} windows "
            "without events to learn from before a stretch to test on; add a reference, or earlier rows"
        )


def _pause(event: Event) -> Pause:
    return Pause.model_validate(
        {"from": event.precursor or event.onset, "until": event.end, "reason": "event"}
    )


def _times(recorded: RecordedTraffic) -> Ints:
    return recorded.rows[str(recorded.model.timestamp)].dt.epoch("us").to_numpy()


def _window_starts(recorded: RecordedTraffic, times: Ints) -> Ints:
    """Returns the start of each window that has rows."""
    if recorded.model.window.rows:
        return np.unique(times[:: recorded.model.window.rows])
    grid = Grid.of(recorded.model)
    return grid.start(np.unique(grid.number(times)))


def _within(times: Ints, spans: Sequence[tuple[int, int]]) -> Bools:
    inside = np.zeros(len(times), bool)
    for span in spans:
        inside[slice(*np.searchsorted(times, span))] = True
    return inside


def _origins(starts: Ints, events: Sequence[Event], horizon: int, parts: int) -> list[int]:
    """Spreads the folds' origins evenly.

    Each is then moved so that no event, with the horizon on both sides, is split between two folds.
    """
    spans = [
        (
            min(micros(event.precursor or event.onset), micros(event.onset) - horizon),
            micros(event.end) + horizon,
        )
        for event in events
    ]
    free, chosen = np.flatnonzero(~_within(starts, spans)), [0]
    parts = min(parts, len(starts) // FEWEST_FOLD_WINDOWS)
    for part in range(1, parts):
        free = free[(free >= chosen[-1] + FEWEST_FOLD_WINDOWS) & (free <= len(starts) - FEWEST_FOLD_WINDOWS)]
        if len(free):
            chosen.append(free[np.abs(free - part * len(starts) / parts).argmin()])
    return [int(starts[at]) for at in chosen]
