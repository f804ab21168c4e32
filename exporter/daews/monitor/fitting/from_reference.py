"""Cuts a reference's rows into windows, summarises them, and has the baseline fitted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.breaks.tuning import LASTING_STEP_SCORE
from daews.config.durations import MINUTE, WindowSize
from daews.config.schema import Derived, Model
from daews.ingest.batch import DEVICE, TIME, cohort_column
from daews.ingest.reference_file import Reference
from daews.ingest.validation import add_missing_columns
from daews.monitor import tuning
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.distributed_reference import DistributedReference
from daews.monitor.fitting.fit import ReferenceWindows, fit
from daews.monitor.fitting.reference_steps import threshold_of_steps
from daews.monitor.fitting.size_limits import refuse_too_large
from daews.quality.checks import Checklist
from daews.quality.device_status import count_devices
from daews.quality.devices import DeviceState
from daews.quality.fit import no_limits
from daews.releases.reference_file import from_file
from daews.releases.references import ReleaseReferences
from daews.windows.cohorts import ALL, MOST_RELEASES, CohortIndex
from daews.windows.grid import WINDOW, Grid, Windows, cut, without_strays
from daews.windows.pauses import PauseSpan, spans_of
from daews.windows.seasonality import Calendar
from daews.windows.summaries.basis import Basis, fit_basis, with_jump_limits
from daews.windows.summaries.blocks import (
    MAX_WHOLE_VALUES,
    ReferenceSummary,
    merge_in_blocks,
    summarise_in_blocks,
)
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.summarise import SummariserState, answers_of, summarise
from daews.windows.summaries.summary import Summary

_EXTRA_HISTOGRAMS = 3  # about as many as a summary has besides those of the columns


class Learned(NamedTuple):
    """A baseline, and what a new state starts from."""

    baseline: Baseline
    summariser: SummariserState
    fleet: DeviceState
    step_threshold: float = LASTING_STEP_SCORE


def learn_baseline(model: Model, reference: Reference | None) -> Learned:
    rows = reference.batch if reference else add_missing_columns(pl.DataFrame(schema={TIME: pl.Int64}), model)
    if reference and reference.timed:
        rows = _without_paused_rows(model, rows)
    by_time = rows if rows[TIME].is_sorted() else rows.sort(TIME, maintain_order=True)
    basis = fit_basis(model, by_time)
    cohort_index = CohortIndex()
    summariser = SummariserState(cohort_index, _no_previous_rows(basis))
    fleet = DeviceState.empty(max(len(model.cohorts), 1), len(basis.numeric))
    if not reference:
        return Learned(_baseline_without_reference(model, basis), summariser, fleet)

    cohort_index.most_releases = 0  # the reference's inputs stand for every release
    cohort_index.admit_largest(rows, model)
    refuse_too_large(model, len(cohort_index))
    cut_by_time = _real_windows(model, rows) if reference.timed else None
    rows, windows = cut_by_time or _drawn_windows(model, rows, len(cohort_index))
    values_per_window = len(cohort_index) * (len(basis.names) + _EXTRA_HISTOGRAMS) * basis.width
    rows, windows = _within_memory_limit(rows, windows, values_per_window)
    chunks: Iterable[pl.DataFrame] = [rows]
    # A sample has thinner windows than the traffic will. Releases' references need their rows in memory.
    if reference.all_batches and cut_by_time and not (model.window.rows or model.per_release):
        chunks = _rows_in(windows, reference.all_batches(), model)
    if isinstance(reference, DistributedReference) and cut_by_time:
        positions = _positions_in(windows, reference.recorded.groups["first"].to_numpy(), model)
        runs = reference.summaries(model, basis.leaving_one_out(), cohort_index, windows, positions)
        closed = merge_in_blocks(model, basis.leaving_one_out(), summariser, len(windows), runs)
    elif cut_by_time:
        # The observations of devices grow with the rows, and only streamed rows are without a bound.
        devices = rows[DEVICE].n_unique() if model.device and reference.all_batches else 0
        closed = summarise_in_blocks(
            model, basis.leaving_one_out(), summariser, len(windows), chunks, devices
        )
    else:  # drawn windows are few, and their rows must be summarised in the order of the file
        closed = ReferenceSummary.of(
            summarise(model, basis.leaving_one_out(), summariser, len(windows), chunks)
        )

    releases = None
    if model.per_release:
        releases = _release_references(model, basis, cohort_index, rows, closed.summary)
    silent: Floats = np.zeros(closed.summary.rows.shape)
    regular: Floats = np.zeros(closed.summary.rows.shape)
    for run, observations in closed.device_observations() if cut_by_time else ():
        counts = count_devices(model, fleet, observations, windows[run], summariser, every_window=False)
        silent[run], regular[run] = counts.silent_regular, counts.regular
    reference_windows = ReferenceWindows(windows, closed.summary, silent, regular)
    in_order = None
    if reference.timed and not cut_by_time and not isinstance(model, Derived):
        in_order = _summary_in_order(model, basis, cohort_index, by_time)
    baseline = fit(model, basis, cohort_index, reference_windows, real=bool(cut_by_time), in_order=in_order)
    if reference.timed and baseline.drift and baseline.drift.mean_shift:
        baseline = replace(baseline, basis=with_jump_limits(model, basis, by_time))

    step_threshold = LASTING_STEP_SCORE
    if cut_by_time and not isinstance(model, Derived):
        step_threshold = threshold_of_steps(model, baseline, cohort_index, reference_windows)

    notes = baseline.notes

    if not cut_by_time:
        notes = (_note_on_drawn_windows(reference, baseline), *notes)
    cohort_index.most_releases = MOST_RELEASES
    fleet.end_reference()
    live_summariser = SummariserState(cohort_index, _no_previous_rows(basis), summariser.devices)
    return Learned(replace(baseline, releases=releases, notes=notes), live_summariser, fleet, step_threshold)


def _baseline_without_reference(model: Model, basis: Basis) -> Baseline:
    return Baseline(
        basis=basis,
        calendar=Calendar(model.timezone),
        volume=None,
        limits=no_limits(Checklist(basis.names)),
        drift=None,
        calibration="no_reference",
        windows=0,
        budget=model.budget_windows(model.window.micros),
        notes=("The model has no reference, so only its data quality is checked.",),
    )


def _note_on_drawn_windows(reference: Reference, baseline: Baseline) -> str:
    cause = "covers too few windows" if reference.timed else "has no clock"
    if baseline.calibration != "provisional":
        return f"The reference {cause}, so its shuffled rows stand for windows."
    return (
        f"The reference {cause}, so calibration is provisional: only a PSI above 0.25 passes level 1 "
        "until live windows have shown their variation."
    )


def _release_references(
    model: Model, basis: Basis, cohort_index: CohortIndex, rows: pl.DataFrame, summary: Summary
) -> ReleaseReferences:
    names = rows[cohort_column(str(model.version))]
    answers = answers_of(rows, cohort_index.place(rows, model), model)
    return from_file(names, answers, basis, basis.positions(model.per_release), summary, cohort_index)


def _whole_model_pauses(model: Model) -> list[PauseSpan]:
    pauses = spans_of(model.pauses, model.timezone)
    return [pause for pause in pauses if not pause.cohorts or ALL in pause.cohorts]


def _without_paused_rows(model: Model, rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows of pauses that cover the whole model, unless nothing else is left."""
    pauses = _whole_model_pauses(model)
    if not pauses:
        return rows
    kept = rows.filter(*(~pl.col(TIME).is_between(pause.start, pause.until, "left") for pause in pauses))
    return rows if kept.is_empty() else kept


def _no_previous_rows(basis: Basis) -> PreviousRows:
    return PreviousRows(np.empty((len(basis.numeric), 0)))


def _real_windows(model: Model, rows: pl.DataFrame) -> tuple[pl.DataFrame, Windows] | None:
    """Cuts the rows as live rows are cut. Returns None if that gives too few windows to calibrate on."""
    length = model.window.micros
    if length >= MINUTE:
        longest_gap = max(tuning.LONGEST_REFERENCE_GAP // length, tuning.MIN_REFERENCE_GAP_WINDOWS)
    else:
        longest_gap = tuning.REFERENCE_GAP_WINDOWS_WITHOUT_CYCLE
    rows, windows = cut(without_strays(rows, model)[0], model.window, Grid.of(model), longest_gap)
    pauses = _whole_model_pauses(model)
    if pauses:
        paused = np.any([pause.covers(windows.starts, windows.ends) for pause in pauses], axis=0)
        rows, windows = _select_windows(rows, windows, np.flatnonzero(~paused))
    enough = min(rows[WINDOW].n_unique(), rows.height // model.min_rows) >= tuning.MIN_REAL_WINDOWS
    mostly_empty = len(windows) > tuning.MAX_WINDOWS_PER_ROW * rows.height
    return (rows, windows) if enough and not mostly_empty else None


def _rows_in(windows: Windows, batches: Iterable[pl.DataFrame], model: Model) -> Iterator[pl.DataFrame]:
    """Yields the rows that lie in these windows, which were cut from a sample of the batches."""
    for batch in batches:
        positions = _positions_in(windows, batch[TIME].to_numpy(), model)
        yield batch.with_columns(pl.Series(WINDOW, positions)).filter(positions >= 0)


def _positions_in(windows: Windows, times: Ints, model: Model) -> Ints:
    """Returns the window of each time, or -1."""
    # The sample may lack the first and last rows of a job's run. Those lie less than a pause away.
    margin = Grid.of(model).length // 3 if model.window.batch else 0
    starts = np.maximum(windows.starts - margin, np.append(windows.starts[0] - margin, windows.ends[:-1] + 1))
    starts = np.minimum(starts, windows.starts)
    positions = starts.searchsorted(times, "right") - 1
    return np.where(times < windows.ends[positions] + margin, positions, -1)


def _drawn_windows(model: Model, rows: pl.DataFrame, cohorts: int) -> tuple[pl.DataFrame, Windows]:
    """Deals the rows to windows at random, because a training set may be sorted by anything."""
    enough_for_each_cohort = min(model.min_rows * cohorts, rows.height // tuning.MIN_DRAWN_WINDOWS)
    size = max(rows.height // tuning.DRAWN_WINDOWS, enough_for_each_cohort, 1)
    rows, windows = cut(rows, WindowSize(rows=size), Grid.of(model), 0)
    # The rows stay in place, so that a value still follows the one that it followed in the file.
    shuffled = rows[WINDOW].gather(np.random.default_rng(0).permutation(rows.height))
    return rows.with_columns(shuffled), windows


def _summary_in_order(model: Model, basis: Basis, cohort_index: CohortIndex, rows: pl.DataFrame) -> Summary:
    """Summarises runs of consecutive rows, for a reference that has timestamps but too few windows."""
    size = WindowSize(rows=max(rows.height // tuning.ORDERED_RUNS, 1))
    rows, runs = cut(rows, size, Grid.of(model), 0)
    summariser = SummariserState(cohort_index, _no_previous_rows(basis))
    return summarise_in_blocks(model, basis, summariser, len(runs), [rows]).summary


def _within_memory_limit(
    rows: pl.DataFrame, windows: Windows, values_per_window: int
) -> tuple[pl.DataFrame, Windows]:
    """Keeps of a very long reference only some runs of windows, from all over it."""
    run_length = tuning.SAMPLED_RUN_WINDOWS
    runs = ceil(len(windows) / run_length)
    max_runs = max(MAX_WHOLE_VALUES // values_per_window // run_length, tuning.MIN_SAMPLED_RUNS)
    if runs <= max_runs:
        return rows, windows
    # Steps of the golden ratio spread evenly over every cycle.
    fractions = np.arange(max_runs) * (5**0.5 - 1) / 2 % 1
    chosen_runs = np.unique((fractions * runs).astype(int))
    run_of_window = np.arange(len(windows)) // run_length
    return _select_windows(rows, windows, np.flatnonzero(np.isin(run_of_window, chosen_runs)))


def _select_windows(rows: pl.DataFrame, windows: Windows, kept: Ints) -> tuple[pl.DataFrame, Windows]:
    """Keeps only these windows and their rows, and numbers the windows from 0 again."""
    rows = rows.filter(pl.col(WINDOW).is_in(pl.Series(kept).implode()))
    return rows.with_columns(pl.Series(WINDOW, np.searchsorted(kept, rows[WINDOW].to_numpy()))), windows[kept]
