"""Runs history through the engine, with the data's own times as the clock."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from daews.config.schema import Derived, Model
from daews.ingest.reference_file import Reference
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.outputs.timeline import History, Timeline
from daews.windows.grid import LONGEST_GAP, WINDOW, Grid, Windows, cut, rows_of, without_strays

_MOST_FAILED = 20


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
    unfinished = _may_be_unfinished(windows, model)
    if model.window.batch and model.expect_every:
        rows, windows = _with_missed_runs(rows, windows, model.expect_every, model.longest_silence)
    verdicts: list[BatchVerdict] = []
    windows.late[0], windows.future[-1] = early, future
    timelines, done = [], 0
    while done < len(windows):
        end = min(done + monitor.max_windows, len(windows))
        timelines.append(
            monitor.advance(
                windows[done:end], [rows_of(rows, done, end)], cut_short=unfinished and end == len(windows)
            )
        )
        verdicts += monitor.verdicts
        on_progress(done := end, len(windows))
    if provisional and monitor.baseline.calibration != "provisional":
        notes += [
            f"Calibration was then learned from {monitor.baseline.windows:,} live windows.",
            *monitor.baseline.notes,
        ]
    notes += monitor.notes() + _batch_notes(verdicts, model)
    episodes = sorted(monitor.take_episodes(), key=lambda episode: episode.raised_at)
    return History(
        model,
        Timeline.chain(timelines),
        episodes,
        monitor.baseline.calibration,
        monitor.baseline.budget,
        notes,
        releases=monitor.comparisons(),
    )


def _may_be_unfinished(windows: Windows, model: Model) -> bool:
    """Whether the file could end inside its last window."""
    spans = windows.ends - windows.starts
    return not model.window.batch or bool(spans[-1] < 0.9 * np.median(spans))


def _with_missed_runs(
    rows: pl.DataFrame, batches: Windows, every: int, limit: int
) -> tuple[pl.DataFrame, Windows]:
    """With an empty window wherever the sidecar would have waited in vain."""
    missed = np.clip(
        (np.diff(batches.ends, append=batches.ends[-1]) - limit - 1) // every + 1, 0, LONGEST_GAP
    )
    places = np.cumsum(missed + 1) - missed - 1
    before = np.repeat(np.arange(len(batches)), missed + 1)
    starts = batches.ends[before] + (np.arange(len(before)) - places[before] - 1) * every
    windows = Windows.between(starts, starts + limit)
    windows.starts[places], windows.ends[places] = batches.starts, batches.ends
    return rows.with_columns(pl.Series(WINDOW, places[rows[WINDOW].to_numpy()])), windows


def _batch_notes(verdicts: list[BatchVerdict], model: Model) -> list[str]:
    ran = [each for each in verdicts if each.rows]
    if not ran or isinstance(model, Derived):
        return []
    failed = [each for each in ran if each.state in ("drift", "fault")]
    unjudged = sum(each.state == "unjudged" for each in ran)
    notes = [
        f"Batches: {len(ran):,}, of which {len(failed):,} would have failed and {unjudged:,} gone unjudged."
    ]
    for each in failed[:_MOST_FAILED]:
        when = each.end.astimezone(ZoneInfo(model.timezone)) if each.end and model.timestamp else None
        notes.append(
            f"The batch{f' of {when:%Y-%m-%d %H:%M}' if when else ''}, {each.state}: {each.reasons[0]}"
        )
    return notes
