"""The outcome layer over history, in which every label that will ever come is there already."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from daews.ingest.batch import value_column
from daews.ingest.row_sample import RowSample
from daews.layers.outcome import performance
from daews.layers.outcome.columns import OUTCOME, PROXY
from daews.layers.outcome.harm.detector import HarmDetector
from daews.layers.outcome.harm.losses import WindowLosses
from daews.layers.outcome.labels.binary import StrayLabels
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.monitor import OutcomeMonitor
from daews.layers.outcome.releases import with_known_estimates
from daews.layers.outcome.window_inputs import OutcomeSpec
from daews.monitor.outputs.timeline import History, Timeline
from daews.notifications.loss import LossReport
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows, once_by_id
from daews.windows.pauses import spans_of
from daews.windows.schedules.recorded import AnyWindows, DistributedWindows, ReplayWindows
from daews.windows.summaries.partial import with_room

if TYPE_CHECKING:
    from daews.layers.outcome.layer import OutcomeLayer

_WINDOWS_AT_ONCE = 128
_CHECKED_LABELS = 1_000_000


_Scored = tuple[Timeline | None, Timeline | None, pl.DataFrame | None]  # proxies, labels and performance


def replay_losses(layer: "OutcomeLayer", recorded: AnyWindows) -> list[LossReport]:
    """Runs only the detector of harm, and gives its report after each window."""
    model, reference = layer.parent, layer.fitted.loss
    if not reference:
        return []
    detector, cohort_index = HarmDetector(), CohortIndex()
    pauses, reports = spans_of(model.pauses, model.timezone), []
    for windows, losses in _losses(layer, recorded.occupied(), cohort_index):
        for _ in detector.advance(model, reference, cohort_index, windows, losses, pauses):
            reports.append(detector.report(model, reference, cohort_index))
    return reports


def _losses(
    layer: "OutcomeLayer", recorded: AnyWindows, cohort_index: CohortIndex
) -> Iterator[tuple[Windows, WindowLosses]]:
    model = layer.parent
    if isinstance(recorded, ReplayWindows):
        for windows, rows, _ in recorded.slices(lambda: _WINDOWS_AT_ONCE):
            yield windows, WindowLosses.of(layer.derive(rows), model, cohort_index, len(windows))
        return

    def sum_losses(_: int, count: int, rows: pl.DataFrame) -> tuple[CohortIndex, WindowLosses]:
        own = CohortIndex()
        return own, WindowLosses.of(once_by_id(rows), with_room(model, model.max_cohorts), own, count)

    for first, end, parts in recorded.reduce(sum_losses, _WINDOWS_AT_ONCE, layer.derive):
        for own, losses in parts:
            positions = cohort_index.place_cohorts(own, losses.rows.sum(axis=0), model)
            yield recorded.windows[first:end], losses.placed(positions, len(cohort_index))


def replay_outcomes(history: History, layer: "OutcomeLayer", recorded: AnyWindows) -> History:
    model = layer.parent
    notes = list(layer.fitted.notes)
    outcomes = OutcomeMonitor(layer, {}, TableChunks())
    own_episodes = [each for each in history.episodes if history.layers.keys().isdisjoint(each.layers)]
    outcomes.harm.read_model_episodes = lambda: own_episodes
    outcomes.harm.record_history = history.columns.add
    if isinstance(recorded, ReplayWindows):
        scored = list(_score_rows(outcomes, layer, recorded, notes))
    else:
        scored = list(_score_parts(outcomes, layer, recorded.occupied(), notes))
    timelines = {
        OUTCOME: [labelled for _, labelled, _ in scored if labelled],
        PROXY: [label_free for label_free, _, _ in scored if label_free],
    }
    tables = [table for _, _, table in scored if table is not None]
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


def _score_rows(
    outcomes: OutcomeMonitor, layer: "OutcomeLayer", recorded: ReplayWindows, notes: list[str]
) -> Iterator[_Scored]:
    model, binary = layer.parent, layer.fitted.binary_labels
    if model.label:
        labels = _sampled_labels(recorded, model.label.column)
        notes += StrayLabels.of(labels, model, binary).notes(model, binary, "the data")
    for windows, parent_rows, _ in recorded.occupied().slices(lambda: outcomes.max_windows):
        rows = layer.derive(parent_rows)
        label_free = outcomes.score_label_free(windows, rows)
        if model.label:
            labelled = outcomes.score_labelled(windows, rows)
            table = performance.of_all_rows(with_known_estimates(rows, model, outcomes.labels), model)
            yield (
                label_free,
                labelled,
                _with_ends(table, windows),
            )
        else:
            yield label_free, None, None


def _score_parts(
    outcomes: OutcomeMonitor, layer: "OutcomeLayer", recorded: DistributedWindows, notes: list[str]
) -> Iterator[_Scored]:
    model, binary, strays = layer.parent, layer.fitted.binary_labels, StrayLabels()
    of_proxies, of_residuals = (
        replace(each.summary_spec(), sample_bytes=0) if each else None
        for each in (outcomes.proxies, outcomes.labels)
    )
    spec = OutcomeSpec(model, layer.fitted.expectation, binary, of_proxies, of_residuals)

    def derive(batch: pl.DataFrame) -> pl.DataFrame:
        """Keeps the labels as they are spelt, too."""
        return layer.derive(batch).hstack([batch[value_column(model.label.column)]] if model.label else [])

    for first, end, parts in recorded.reduce(spec.summarise, outcomes.max_windows, derive):
        for part in parts:
            strays = strays.merged(part.strays)
            windows = recorded.windows[first:end]
            yield *outcomes.score_part(windows, part), _with_ends(part.performance, windows)
    notes += strays.notes(model, binary, "the data")


def _with_ends(table: pl.DataFrame | None, windows: Windows) -> pl.DataFrame | None:
    if table is None:
        return None
    return table.drop(WINDOW).with_columns(end=pl.Series(windows.ends[table[WINDOW].to_numpy()]))


def _sampled_labels(recorded: ReplayWindows, column: str) -> pl.DataFrame:
    """Enough labels, from all over the data, to show how they are spelt."""
    sample = RowSample(_CHECKED_LABELS)
    for _, chunks, _ in recorded.chunked_slices(lambda: len(recorded.windows)):
        for rows in chunks:
            sample.add(rows.select(pl.col(value_column(column)).drop_nulls()))
    return sample.rows()
