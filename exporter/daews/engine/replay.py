"""Runs history through the engine, with the data's own times as the clock."""

from collections.abc import Callable

import polars as pl

from daews.config.schema import Model
from daews.engine.history import History, Timeline
from daews.engine.monitor import Monitor
from daews.ingest.reference import Reference
from daews.summaries.windows import LONGEST_GAP, Grid, cut, rows_of, without_strays


def replay(
    model: Model,
    reference: Reference | None,
    batch: pl.DataFrame,
    on_progress: Callable[[int, int], None] = lambda *_: None,
) -> History:
    monitor = Monitor.start(model, reference)
    notes = list(monitor.baseline.notes)
    provisional = monitor.baseline.calibration == "provisional"
    batch, early, future = without_strays(batch, model)
    if early or future:
        notes.append(
            f"{early + future:,} rows were left out, because they are dated far from all the others."
        )
    rows, windows = cut(batch, model.window, Grid.of(model), LONGEST_GAP)
    windows.late[0], windows.future[-1] = early, future
    timelines, done = [], 0
    while done < len(windows):
        end = min(done + monitor.max_windows, len(windows))
        timelines.append(
            monitor.advance(windows[done:end], [rows_of(rows, done, end)], cut_short=end == len(windows))
        )
        on_progress(done := end, len(windows))
    if provisional and monitor.baseline.calibration != "provisional":
        notes += [
            f"Calibration was then learned from {monitor.baseline.windows:,} live windows.",
            *monitor.baseline.notes,
        ]
    notes += monitor.notes()
    episodes = sorted(monitor.take_episodes(), key=lambda episode: episode.raised_at)
    return History(
        model,
        Timeline.chain(timelines),
        episodes,
        monitor.baseline.calibration,
        monitor.baseline.budget,
        notes,
    )
