"""Learns a baseline from the summaries of reference windows."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats, widen
from daews.checkpoint.record import Storable
from daews.config.durations import format_duration, job_period
from daews.config.schema import Derived, Model
from daews.drift.anchor import Anchor
from daews.drift.fit import PreviousAnchor, ReferenceTiming, fit_drift
from daews.drift.signals import signals_of
from daews.drift.tuning import MIN_REFERENCE_WINDOWS
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.records import ReferenceWindowsRecord
from daews.quality.checks import Checklist
from daews.quality.fit import fit_quality
from daews.windows.baseline import Calibration
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Grid, Windows
from daews.windows.seasonality import Calendar, folds
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary

_SHORT = 0.4  # of a budget period
_PROVISIONAL_BUDGET = 1000
_CAUTION = 2  # a reference that is shorter than its budget aims at up to this many times the budget


@dataclass(frozen=True)
class ReferenceWindows(Storable, record=ReferenceWindowsRecord):
    """Windows to learn from."""

    windows: Windows
    summary: Summary
    silent: Floats  # [window, cohort]: devices
    regular: Floats

    def widened(self, cohorts: int) -> "ReferenceWindows":
        return ReferenceWindows(
            self.windows,
            self.summary.widened(cohorts),
            widen(self.silent, cohorts, 1),
            widen(self.regular, cohorts, 1),
        )


def fit(
    model: Model,
    basis: Basis,
    cohort_index: CohortIndex,
    past: ReferenceWindows,
    *,
    real: bool,
    older: PreviousAnchor | None = None,
) -> Baseline:
    """Windows that are not `real` were drawn at random from a reference without a clock.

    With an `older` anchor, the windows give the cycles and the variation, and the distribution stays its.
    """
    windows, summary = past.windows, past.summary
    if (
        cohort_index.releases.any()
    ):  # a release is judged by the cohorts that it serves, and never by its own past
        summary = summary.without(cohort_index.releases)
    calendar = Calendar.of(windows, Grid.of(model).length * real, model.timezone)
    blocks = calendar.blocks(windows)
    timing = ReferenceTiming(calendar.slots(windows), blocks, folds(blocks, len(windows)))
    quality = fit_quality(
        model,
        Checklist(basis.names),
        cohort_index,
        windows,
        summary,
        silent_devices=past.silent,
        regular_devices=past.regular,
        slots=timing.slots,
        folds=timing.folds,
        real=real,
    )

    length = float(model.window.micros)
    if model.window.batch and model.false_alert_every:
        length = float(job_period(model.expect_every))
    if model.window.rows and real and model.false_alert_every:
        length = float(np.mean(np.abs(windows.ends - windows.starts)))
    budget = model.budget_windows(length)
    provisional = not (real or (isinstance(model, Derived) and model.independent))
    short = not provisional and len(windows) < _SHORT * budget
    # While calibration is provisional, the rule of a large PSI keeps the budget.
    caution = min(max(budget / len(windows), 1), _CAUTION) if real else 1
    aim = model.streams * (min(budget, _PROVISIONAL_BUDGET) if provisional else budget * caution)
    splits = () if isinstance(model, Derived) else model.cohorts
    signals = (
        older.anchor.signals if older else signals_of(basis, cohort_index, splits, summary.rows.sum(axis=0))
    )
    drift = fit_drift(
        model, basis, cohort_index, summary, signals, signals.sound(~quality.faulty), timing, aim, older
    )
    state: Calibration = "provisional" if provisional else "short" if short else "calibrated"
    notes = (*_shortness(model, len(windows), budget, short and real), *_gaps(model, basis, drift.anchor))
    return Baseline(
        basis=basis,
        calendar=calendar,
        volume=quality.volume,
        limits=quality.limits,
        drift=drift,
        calibration=state,
        windows=len(windows),
        budget=budget,
        notes=notes,
    )


def _shortness(model: Model, windows: int, budget: float, short: bool) -> list[str]:
    if not short:
        return []
    wanted = int(_SHORT * budget)
    span = f" ({format_duration(wanted * model.window.micros)})" if model.window.micros else ""
    return [
        f"The reference gives {windows:,} windows, which is short for one false alert in {budget:,.0f}. "
        "Thresholds are extrapolated and set on the quiet side; "
        f"at least {wanted:,} windows{span} would find smaller changes."
    ]


def _gaps(model: Model, basis: Basis, anchor: Anchor) -> list[str]:
    notes = [
        f"The reference has too few values of {name!r} to score its drift."
        for name, windows in zip(basis.names, anchor.windows[0], strict=False)
        if 0 < windows < MIN_REFERENCE_WINDOWS
    ]
    if basis.joint:
        numeric = [basis.names[column] for column in basis.numeric]
        used = [numeric[column] for column in basis.joint.columns]
        used += [basis.names[space.column] for space in basis.spaces]
        if left_out := [name for name in numeric if name not in (*used, *model.per_release)]:
            notes.append(f"Multivariate checks leave out {', '.join(left_out)}: constant, or often missing.")
        if gappy := [numeric[column] for column in basis.joint.columns[basis.joint.gappy]]:
            notes.append(
                f"Values of {', '.join(gappy)} are sometimes missing. The dependence check imputes the mean, "
                "and the reconstruction check drops those rows."
            )
    return notes
