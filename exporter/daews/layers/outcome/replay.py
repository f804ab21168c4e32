"""The outcome layer over history, in which every label that will ever come is there already."""

from dataclasses import replace

import polars as pl

from daews.errors import InputError
from daews.layers.outcome import performance
from daews.layers.outcome.columns import COHORT, LABEL
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.layer import OUTCOME, PROXY, OutcomeLayer
from daews.layers.outcome.monitor import OutcomeMonitor, occupied
from daews.layers.outcome.releases import with_known_estimates
from daews.monitor.outputs.timeline import History, Timeline
from daews.windows.grid import LONGEST_GAP, WINDOW, Grid, cut, rows_of, without_strays


def with_outcome(history: History, stream: OutcomeLayer, batch: pl.DataFrame) -> History:
    model = stream.parent
    if model.label and not model.label.positive and (unreadable := stream.unreadable_labels(batch)):
        raise InputError(f"model {model.name}: label: {unreadable}")
    rows, windows = cut(without_strays(batch, model)[0], model.window, Grid.of(model), LONGEST_GAP)
    windows, rows = occupied(windows, rows)
    watch, done = OutcomeMonitor(stream, {}, TableChunks()), 0
    timelines: dict[str, list[Timeline]] = {OUTCOME: [], PROXY: []}
    tables = []
    while done < len(windows):
        end = min(done + watch.max_windows, len(windows))
        part = stream.derive(rows_of(rows, done, end))
        if timeline := watch.foresee(windows[done:end], part):
            timelines[PROXY].append(timeline)
        if model.label:
            timelines[OUTCOME].append(watch.score(windows[done:end], part))
            part = with_known_estimates(part, model, watch.labels)
            tables.append(_performance(part, stream).with_columns(end=pl.Series(windows.ends[done:end])))
        done = end
    notes = list(stream.fitted.notes)
    for layer, monitor in ((OUTCOME, watch.labels), (PROXY, watch.proxies)):
        if monitor and monitor.baseline.drift:
            notes += [
                f"Layer {layer}: {note}" for note in monitor.baseline.notes if note not in history.notes
            ]
    return replace(
        history,
        episodes=sorted([*history.episodes, *watch.take_episodes()], key=lambda episode: episode.raised_at),
        notes=[*history.notes, *notes],
        layers=history.layers | {name: Timeline.chain(parts) for name, parts in timelines.items() if parts},
        releases=[*history.releases, *watch.state.trials.comparisons(model, ever=True)],
        performance=pl.concat(tables) if tables else None,
    )


def _performance(rows: pl.DataFrame, stream: OutcomeLayer) -> pl.DataFrame:
    """Of the whole model, by window."""
    rows = rows.with_columns(pl.lit(0).alias(COHORT))
    table = rows.group_by(performance.CELL).agg(rows=pl.len(), labels=pl.col(LABEL).count())
    for measure in (performance.realised, performance.estimated):
        table = table.join(measure(rows, stream.parent), performance.CELL, how="left")
    return table.sort(WINDOW).drop(performance.CELL)
