"""From a reference's rows to its windows, and from those to the baseline."""

from dataclasses import replace

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.durations import DAY, MINUTE, WindowSize
from daews.config.schema import Model
from daews.ingest.batch import TIME, cohort_column
from daews.ingest.reference_file import Reference
from daews.ingest.validation import complete
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.fit import ReferenceWindows, fit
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
from daews.windows.summaries.basis import Basis, fit_basis
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.summarise import SummariserState, answers_of, summarise
from daews.windows.summaries.summary import Summary

_FEWEST_REAL_WINDOWS = 16
_DRAWN_WINDOWS = 48
_MOST_VALUES = 16_000_000  # bin counts of all reference windows together
_RUN = 24


def learn(model: Model, reference: Reference | None) -> tuple[Baseline, SummariserState, DeviceState]:
    rows = reference.batch if reference else complete(pl.DataFrame(schema={TIME: pl.Int64}), model)
    rows = _unpaused(model, rows) if reference and reference.timed else rows
    basis = fit_basis(model, rows if rows[TIME].is_sorted() else rows.sort(TIME, maintain_order=True))
    summariser = SummariserState(CohortIndex(), _no_streams(basis))
    fleet = DeviceState.empty(max(len(model.cohorts), 1), len(basis.numeric))
    if not reference:
        note = "The model has no reference, so only its data quality is checked."
        limits, budget = no_limits(Checklist(basis.names)), model.budget_windows(model.window.micros)
        return (
            Baseline(
                basis=basis,
                calendar=Calendar(model.timezone),
                volume=None,
                limits=limits,
                drift=None,
                calibration="no_reference",
                windows=0,
                budget=budget,
                notes=(note,),
            ),
            summariser,
            fleet,
        )

    summariser.cohort_index.most_releases = 0  # the reference's inputs stand for every release
    summariser.cohort_index.admit_largest(rows, model)
    timed = _real_windows(model, rows) if reference.timed else None
    rows, windows = timed or _drawn_windows(model, rows, len(summariser.cohort_index))
    rows, windows = _affordable(
        rows, windows, len(summariser.cohort_index) * (len(basis.names) + 3) * basis.width
    )
    closed = summarise(model, basis.leaving_one_out(), summariser, len(windows), [rows])
    releases = (
        _releases(model, basis, summariser.cohort_index, rows, closed.summary) if model.per_release else None
    )
    counts: Floats = np.zeros((2, *closed.summary.rows.shape))
    if timed:
        watch = count_devices(
            model, fleet, closed.device_observations, windows, summariser, every_window=False
        )
        counts = np.array([watch.silent_regular, watch.regular])
    baseline = fit(
        model,
        basis,
        summariser.cohort_index,
        ReferenceWindows(windows, closed.summary, counts[0], counts[1]),
        real=bool(timed),
    )
    summariser.cohort_index.most_releases = MOST_RELEASES
    baseline = replace(baseline, releases=releases) if releases else baseline
    if not timed:
        note = f"The reference {'covers too few windows' if reference.timed else 'has no clock'}, so " + (
            "calibration is provisional: only a PSI above 0.25 passes level 1 until live windows have shown "
            "their variation."
            if baseline.calibration == "provisional"
            else "its shuffled rows stand for windows."
        )
        baseline = replace(baseline, notes=(note, *baseline.notes))
    fleet.end_reference()
    return baseline, SummariserState(summariser.cohort_index, _no_streams(basis), summariser.devices), fleet


def _releases(
    model: Model, basis: Basis, cohort_index: CohortIndex, rows: pl.DataFrame, summary: Summary
) -> ReleaseReferences:
    names, answers = (
        rows[cohort_column(str(model.version))],
        answers_of(rows, cohort_index.place(rows, model), model),
    )
    return from_file(names, answers, basis, basis.positions(model.per_release), summary, cohort_index)


def _pauses(model: Model) -> list[PauseSpan]:
    return [
        each for each in spans_of(model.pauses, model.timezone) if not each.cohorts or ALL in each.cohorts
    ]


def _unpaused(model: Model, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the rows of pauses that cover the whole model, unless nothing else is left."""
    spans = _pauses(model)
    kept = (
        rows.filter(*(~pl.col(TIME).is_between(each.start, each.until, "left") for each in spans))
        if spans
        else rows
    )
    return rows if kept.is_empty() else kept


def _no_streams(basis: Basis) -> PreviousRows:
    return PreviousRows(np.empty((len(basis.numeric), 0)))


def _real_windows(model: Model, rows: pl.DataFrame) -> tuple[pl.DataFrame, Windows] | None:
    length = model.window.micros
    # Nights and weekends are part of the cycle; a longer gap only says that the reference is in pieces.
    longest_gap = max(4 * DAY // length, 4) if length >= MINUTE else 100
    rows, windows = cut(without_strays(rows, model)[0], model.window, Grid.of(model), longest_gap)
    if spans := _pauses(model):
        rows, windows = _only(
            rows,
            windows,
            np.flatnonzero(~np.any([each.covers(windows.starts, windows.ends) for each in spans], axis=0)),
        )
    enough = min(rows[WINDOW].n_unique(), rows.height // model.min_rows) >= _FEWEST_REAL_WINDOWS
    return (rows, windows) if enough and rows.height >= len(windows) / 10 else None


def _drawn_windows(model: Model, rows: pl.DataFrame, cohorts: int) -> tuple[pl.DataFrame, Windows]:
    """A training set may be sorted by anything, so its order is not taken for time."""
    size = max(rows.height // _DRAWN_WINDOWS, min(model.min_rows * cohorts, rows.height // 12), 1)
    rows, windows = cut(rows, WindowSize(rows=size), Grid.of(model), 0)
    # The rows stay in place, so that a value still follows the one that it followed in the file.
    return rows.with_columns(rows[WINDOW].gather(np.random.default_rng(0).permutation(rows.height))), windows


def _affordable(rows: pl.DataFrame, windows: Windows, values_per_window: int) -> tuple[pl.DataFrame, Windows]:
    """Of a very long reference, runs of windows from all over it."""
    runs = -(-len(windows) // _RUN)
    most = max(_MOST_VALUES // values_per_window // _RUN, 8)
    if runs <= most:
        return rows, windows
    # Steps of the golden ratio spread evenly over every cycle.
    chosen = np.unique((np.arange(most) * (5**0.5 - 1) / 2 % 1 * runs).astype(int))
    return _only(rows, windows, np.flatnonzero(np.isin(np.arange(len(windows)) // _RUN, chosen)))


def _only(rows: pl.DataFrame, windows: Windows, kept: Ints) -> tuple[pl.DataFrame, Windows]:
    rows = rows.filter(pl.col(WINDOW).is_in(pl.Series(kept).implode()))
    return rows.with_columns(pl.Series(WINDOW, np.searchsorted(kept, rows[WINDOW].to_numpy()))), windows[kept]
