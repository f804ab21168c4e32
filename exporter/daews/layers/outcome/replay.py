"""The outcome layer over history, in which every label that will ever come is there already."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from daews.ingest.batch import value_column
from daews.ingest.row_sample import RowSample
from daews.layers.outcome import performance
from daews.layers.outcome.columns import COHORT, LABEL, OUTCOME, PROXY
from daews.layers.outcome.harm.detector import HarmDetector
from daews.layers.outcome.harm.losses import WindowLosses
from daews.layers.outcome.labels.binary import check_labels
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.monitor import OutcomeMonitor
from daews.layers.outcome.releases import with_known_estimates
from daews.monitor.outputs.timeline import History, Timeline
from daews.notifications.loss import LossReport
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.pauses import spans_of
from daews.windows.schedules.recorded import ReplayWindows

if TYPE_CHECKING:
    from daews.layers.outcome.layer import OutcomeLayer

_WINDOWS_AT_ONCE = 128
_CHECKED_LABELS = 1_000_000


def replay_losses(layer: "OutcomeLayer", recorded: ReplayWindows) -> list[LossReport]:
    """Runs only the detector of harm, and gives its report after each window."""
    model, reference = layer.parent, layer.fitted.loss
    if not reference:
        return []
    detector, cohort_index = HarmDetector(), CohortIndex()
    pauses, reports = spans_of(model.pauses, model.timezone), []
    for windows, rows, _ in recorded.occupied().slices(lambda: _WINDOWS_AT_ONCE):
        losses = WindowLosses.of(layer.derive(rows), model, cohort_index, len(windows))
        for _ in detector.advance(model, reference, cohort_index, windows, losses, pauses):
            reports.append(detector.report(model, reference, cohort_index))
    return reports


def replay_outcomes(history: History, layer: "OutcomeLayer", recorded: ReplayWindows) -> History:
    model = layer.parent
    notes = list(layer.fitted.notes)
    if model.label:
        labels = _sampled_labels(recorded, model.label.column)
        notes += check_labels(labels, model, layer.fitted.binary_labels, "the data")
    outcomes = OutcomeMonitor(layer, {}, TableChunks())
    own_episodes = [each for each in history.episodes if history.layers.keys().isdisjoint(each.layers)]
    outcomes.harm.read_model_episodes = lambda: own_episodes
    outcomes.harm.record_history = history.columns.add
    timelines: dict[str, list[Timeline]] = {OUTCOME: [], PROXY: []}
    tables = []
    recorded = recorded.occupied()
    for windows, parent_rows, _ in recorded.slices(lambda: outcomes.max_windows):
        rows = layer.derive(parent_rows)
        if timeline := outcomes.score_label_free(windows, rows):
            timelines[PROXY].append(timeline)
        if model.label:
            timelines[OUTCOME].append(outcomes.score_labelled(windows, rows))
            rows = with_known_estimates(rows, model, outcomes.labels)
            tables.append(_performance(rows, layer).with_columns(end=pl.Series(windows.ends)))
    for name, monitor in ((OUTCOME, outcomes.labels), (PROXY, outcomes.proxies)):
        if monitor and monitor.baseline.drift:
            notes += [f"Layer {name}: {note}" for note in monitor.baseline.notes if note not in history.notes]
    return replace(
        history,
        episodes=sorted(
            [*history.episodes, *outcomes.take_episodes()], key=lambda episode: episode.raised_at
        ),
        notes=[*history.notes, *notes],
        layers=history.layers | {name: Timeline.chain(parts) for name, parts in timelines.items() if parts},
        releases=[*history.releases, *outcomes.state.trials.comparisons(model, ever=True)],
        performance=pl.concat(tables) if tables else None,
    )


def _sampled_labels(recorded: ReplayWindows, column: str) -> pl.DataFrame:
    """Enough labels, from all over the data, to show how they are spelt."""
    sample = RowSample(_CHECKED_LABELS)
    for _, chunks, _ in recorded.chunked_slices(lambda: len(recorded.windows)):
        for rows in chunks:
            sample.add(rows.select(pl.col(value_column(column)).drop_nulls()))
    return sample.rows()


def _performance(rows: pl.DataFrame, layer: "OutcomeLayer") -> pl.DataFrame:
    """Of the whole model, by window."""
    rows = rows.with_columns(pl.lit(0).alias(COHORT))
    table = rows.group_by(performance.CELL).agg(rows=pl.len(), labels=pl.col(LABEL).count())
    for measure in (performance.realised, performance.estimated):
        table = table.join(measure(rows, layer.parent), performance.CELL, how="left")
    return table.sort(WINDOW).drop(performance.CELL)
