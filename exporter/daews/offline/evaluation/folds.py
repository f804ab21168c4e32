"""Rolling-origin folds: each learns from the event-free rows before its origin, and is tested on the next."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.pauses import Pause
from daews.errors import InputError
from daews.offline.evaluation.recorded import Recorded
from daews.offline.scenarios.events import Event, micros
from daews.offline.scenarios.scenario import Scenario
from daews.windows.grid import Grid

FEWEST_WINDOWS = 24  # to learn from, or to test on


def window_length(recorded: Recorded) -> int:
    """In microseconds; for windows that are not of time, a typical one's."""
    window, times = recorded.model.window, _times(recorded)
    if window.micros:
        return window.micros
    if not window.rows:
        raise InputError(f"model {recorded.model.name}: evaluate with a `window` of time, such as 1d")
    return max(int(times[-1] - times[0]) * window.rows // len(times), 1)


def rolling_folds(
    recorded: Recorded, events: Sequence[Event], horizon: int, count: int
) -> Iterator[Scenario]:
    """Fewer than `count` if events leave no room. Without a reference, a first stretch is only learned."""
    model, rows, times = recorded.model, recorded.rows, _times(recorded)
    clean = ~_within(times, [(micros(each.precursor or each.onset), micros(each.end)) for each in events])
    starts = _window_starts(recorded, times)
    origins = _origins(starts, events, horizon, count + (recorded.reference is None))
    folds = 0
    for origin, end in pairwise([*origins, recorded.span[1]]):
        first, last = np.searchsorted(times, [origin, end]).tolist()
        past, reference = rows[:first].filter(clean[:first]), recorded.reference
        enough = (
            len(np.unique(np.searchsorted(starts, times[:first][clean[:first]], "right"))) >= FEWEST_WINDOWS
        )
        if reference is not None and model.timestamp in reference.columns:
            shared = [name for name in reference.columns if name in past.columns]
            reference = pl.concat([reference, past.select(shared)], how="diagonal_relaxed")
        elif enough:
            reference = past
        if reference is not None:
            folds += 1
            inside = [each for each in events if micros(each.onset) < end and micros(each.end) > origin]
            # As pauses, the gaps that events leave in the reference do not pass for usual silences.
            pauses = [*model.pauses, *(_pause(each) for each in events if micros(each.end) <= origin)]
            yield Scenario(
                model.model_copy(update={"pauses": tuple(pauses)}),
                reference,
                rows[first:last],
                inside,
                horizon,
            )
    if not folds:
        raise InputError(
            f"model {model.name} has no `reference`, and the data has no {FEWEST_WINDOWS} windows without "
            "events to learn from before a stretch to test on; add a reference, or earlier rows"
        )


def _pause(event: Event) -> Pause:
    return Pause.model_validate(
        {"from": event.precursor or event.onset, "until": event.end, "reason": "event"}
    )


def _times(recorded: Recorded) -> Ints:
    return recorded.rows[str(recorded.model.timestamp)].dt.epoch("us").to_numpy()


def _window_starts(recorded: Recorded, times: Ints) -> Ints:
    """Of the windows that have rows."""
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
    """Evenly spread, but moved so that no event, with the horizon on both sides, is split between folds."""
    spans = [
        (min(micros(each.precursor or each.onset), micros(each.onset) - horizon), micros(each.end) + horizon)
        for each in events
    ]
    free, chosen = np.flatnonzero(~_within(starts, spans)), [0]
    parts = min(parts, len(starts) // FEWEST_WINDOWS)
    for part in range(1, parts):
        free = free[(free >= chosen[-1] + FEWEST_WINDOWS) & (free <= len(starts) - FEWEST_WINDOWS)]
        if len(free):
            chosen.append(free[np.abs(free - part * len(starts) / parts).argmin()])
    return [int(starts[at]) for at in chosen]
