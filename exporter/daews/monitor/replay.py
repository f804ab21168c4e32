"""Runs past data through a monitor, with the data's own times as the clock."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import polars as pl

from daews.config.schema import Derived, Model
from daews.history.source import MemoryHistory
from daews.ingest.reference_file import Reference
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.outputs.timeline import History, Timeline
from daews.monitor.sensitivity import describe_sensitivity
from daews.monitor.window_inputs import RowsOrPart
from daews.notifications.loss import LossReport
from daews.windows.grid import Windows
from daews.windows.schedules.recorded import AnyWindows, ReplayWindows

_MOST_FAILED = 20


def replay(
    model: Model,
    reference: Reference | None,
    batch: pl.DataFrame,
    on_progress: Callable[[int, int], None] = lambda *_: None,
    loss_reports: Sequence[LossReport] = (),
) -> History:
    """`on_progress` is told how many windows have been scored, and how many there are."""
    return replay_windows(model, reference, ReplayWindows.of(batch, model), on_progress, loss_reports)


def replay_windows(
    model: Model,
    reference: Reference | None,
    recorded: AnyWindows,
    on_progress: Callable[[int, int], None] = lambda *_: None,
    loss_reports: Sequence[LossReport] = (),
) -> History:
    monitor = Monitor.start(model, reference)
    monitor.outside.loss_reports = loss_reports
    columns = MemoryHistory(model.timezone)
    monitor.record_history = columns.add
    notes = list(monitor.baseline.notes)
    provisional = monitor.baseline.calibration == "provisional"
    if recorded.strays:
        notes.append(
            f"{recorded.strays:,} rows were left out, because they are dated far from all the others."
        )
    timelines: list[Timeline] = []
    verdicts: list[BatchVerdict] = []
    total = len(recorded.windows)
    for windows, chunks, done in _slices(recorded, monitor):
        timelines.append(monitor.advance(windows, chunks, cut_short=recorded.cut_short and done == total))
        verdicts += monitor.verdicts
        on_progress(done, total)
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
        columns=columns,
        sensitivity=describe_sensitivity(model, monitor.baseline),
    )


def _slices(recorded: AnyWindows, monitor: Monitor) -> Iterator[tuple[Windows, Iterable[RowsOrPart], int]]:
    if isinstance(recorded, ReplayWindows):
        return recorded.chunked_slices(lambda: monitor.max_windows)
    spec = replace(monitor.summary_spec(), sample_bytes=0)  # a replay makes no new reference
    runs = recorded.reduce(lambda _, count, rows: spec.summarise(count, [rows]), monitor.max_windows)
    return ((recorded.windows[first:end], parts, end) for first, end, parts in runs)


def _batch_notes(verdicts: list[BatchVerdict], model: Model) -> list[str]:
    batches = [verdict for verdict in verdicts if verdict.rows]
    if not batches or isinstance(model, Derived):
        return []
    failed = [verdict for verdict in batches if verdict.state in ("drift", "fault")]
    unjudged = sum(verdict.state == "unjudged" for verdict in batches)
    notes = [
        f"Batches: {len(batches):,}, of which {len(failed):,} would have failed "
        f"and {unjudged:,} gone unjudged."
    ]
    for verdict in failed[:_MOST_FAILED]:
        date = ""
        if verdict.end and model.timestamp:
            date = f" of {verdict.end.astimezone(ZoneInfo(model.timezone)):%Y-%m-%d %H:%M}"
        notes.append(f"The batch{date}, {verdict.state}: {verdict.reasons[0]}")
    return notes
