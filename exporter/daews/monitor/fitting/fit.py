"""Learns a baseline from the summaries of reference windows."""

from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Floats, widen
from daews.checkpoint.record import Storable
from daews.config.durations import format_duration, job_period
from daews.config.schema import Derived, Model
from daews.drift.fit import PreviousAnchor, ReferenceTiming, fit_drift
from daews.drift.mean_shift_limits import fit_mean_shift_limits
from daews.drift.references.anchor import Anchor
from daews.drift.signals import signals_of
from daews.drift.tuning import MIN_REFERENCE_WINDOWS
from daews.monitor import tuning
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.cycles import with_long_cycles, yearly_cycle
from daews.monitor.records import ReferenceWindowsRecord
from daews.quality.fit import fit_quality
from daews.windows.baseline import Calibration
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Grid, Windows
from daews.windows.seasonality import Calendar, folds
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class ReferenceWindows(Storable, record=ReferenceWindowsRecord):
    """The windows that a baseline is learned from. They come from a reference or from the warm-up."""

    windows: Windows
    summary: Summary
    silent: Floats  # [window, cohort]: the regular devices that were silent
    regular: Floats  # [window, cohort]: the devices that reported at a steady cadence

    def widened(self, cohorts: int) -> "ReferenceWindows":
        """Returns the windows with empty entries for the cohorts that came later."""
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
    reference: ReferenceWindows,
    *,
    real: bool,
    older: PreviousAnchor | None = None,
    in_order: Summary | None = None,
) -> Baseline:
    """Fits the quality limits first, and then drift on the windows that have no fault.

    Windows that are not `real` were drawn at random from a reference without timestamps. With an `older`
    anchor, the windows give only the cycles and the variation, and the distributions stay that anchor's.
    `in_order` summarises runs of the same rows in order of time, if the windows were drawn and there is one.
    """
    windows, summary = reference.windows, reference.summary
    # A release is judged by the cohorts that it serves, and never by its own past.
    if cohort_index.releases.any():
        summary = summary.without(cohort_index.releases)
    length = Grid.of(model).length * real
    calendar = Calendar.of(windows, length, model.timezone)
    calendar, seasonal_columns = with_long_cycles(calendar, windows, length, basis, summary)
    blocks = calendar.blocks(windows)
    slots, held_out = calendar.slots_within_month(windows), folds(blocks, len(windows))
    quality = fit_quality(
        model,
        basis,
        cohort_index,
        windows,
        summary,
        silent_devices=reference.silent,
        regular_devices=reference.regular,
        slots=slots,
        folds=held_out,
        real=real,
    )

    budget = model.budget_windows(_window_length(model, windows, real=real))
    calibration = _calibration(model, len(windows), budget, real=real)
    aim = _calibration_aim(model, len(windows), budget, calibration, real=real)
    if older:
        signals = older.anchor.signals
    else:
        splits = () if isinstance(model, Derived) else model.cohorts
        signals = signals_of(basis, cohort_index, splits, summary.rows.sum(axis=0))
    timing = ReferenceTiming(
        slots, blocks, held_out, yearly_cycle(calendar, windows, length, signals, seasonal_columns), budget
    )
    fault_free = signals.fault_free(~quality.faulty)
    scored_as = model if real else _with_drawn_windows_scorable(model, summary)
    drift = fit_drift(scored_as, basis, cohort_index, summary, signals, fault_free, timing, aim, older)
    if _is_brief(model, windows, calibration):
        tested = [name not in model.per_release for name in basis.names]
        limits = fit_mean_shift_limits(
            in_order or summary,
            signals,
            widen(np.array(tested), len(signals)),
            provisional=calibration == "provisional",
        )
        if older:
            limits = limits.around(older.anchor, older.drifting, summary)
        drift = replace(drift, mean_shift=limits)
    else:
        basis = replace(basis, jump_limits=None)

    notes = _notes_on_missing_values(model, basis, drift.anchor)
    if calibration == "short" and real:
        notes.insert(0, _note_on_short_reference(model, len(windows), budget))
    return Baseline(
        basis=basis,
        calendar=calendar,
        volume=quality.volume,
        limits=quality.limits,
        drift=drift,
        calibration=calibration,
        windows=len(windows),
        budget=budget,
        notes=tuple(notes),
    )


def _with_drawn_windows_scorable(model: Model, summary: Summary) -> Model:
    """Lowers `min_rows` for the fit to the size of the drawn windows, so that a few dozen rows give scales.

    Those scales are wide, because a larger live window is not taken to be steadier.
    """
    drawn_rows = int(np.median(summary.rows[:, 0]))
    return model.model_copy(update={"min_rows": drawn_rows}) if drawn_rows < model.min_rows else model


def _is_brief(model: Model, windows: Windows, calibration: Calibration) -> bool:
    """Says whether the reference shows too little for the detectors to be sure of a change within minutes."""
    if isinstance(model, Derived) or calibration == "calibrated":
        return False
    duration = int((windows.ends - windows.starts).sum())
    return (
        calibration == "provisional"
        or len(windows) < tuning.BRIEF_REFERENCE_WINDOWS
        or duration < tuning.BRIEF_REFERENCE_DURATION
    )


def _window_length(model: Model, windows: Windows, *, real: bool) -> float:
    """Returns the time in microseconds that one window stands for in the budget, or 0 if it is unknown."""
    if model.false_alert_every and model.window.batch:
        return float(job_period(model.expect_every))
    if model.false_alert_every and model.window.rows and real:
        return float(np.mean(np.abs(windows.ends - windows.starts)))
    return float(model.window.micros)


def _calibration(model: Model, windows: int, budget: float, *, real: bool) -> Calibration:
    """Drawn windows vary less than live ones do, unless the rows are known to be independent."""
    independent_rows = isinstance(model, Derived) and model.independent
    if not (real or independent_rows):
        return "provisional"
    return "short" if windows < tuning.SHORT_REFERENCE_SHARE * budget else "calibrated"


def _calibration_aim(
    model: Model, windows: int, budget: float, calibration: Calibration, *, real: bool
) -> float:
    """Returns the windows for each false alert that the thresholds are set for. Layers share the budget."""
    if calibration == "provisional":  # the rule of a large PSI keeps the budget for now
        return model.monitor_count * min(budget, tuning.MAX_PROVISIONAL_BUDGET)
    caution = min(max(budget / windows, 1), tuning.MAX_BUDGET_CAUTION) if real else 1
    return model.monitor_count * (budget * caution)


def _note_on_short_reference(model: Model, windows: int, budget: float) -> str:
    wanted = int(tuning.SHORT_REFERENCE_SHARE * budget)
    span = f" ({format_duration(wanted * model.window.micros)})" if model.window.micros else ""
    return (
        f"The reference gives {windows:,} windows, which is short for one false alert in {budget:,.0f}. "
        "Thresholds are extrapolated and set on the quiet side; "
        f"at least {wanted:,} windows{span} would find smaller changes."
    )


def _notes_on_missing_values(model: Model, basis: Basis, anchor: Anchor) -> list[str]:
    notes = [
        f"The reference has too few values of {name!r} to score its drift."
        for name, windows in zip(basis.names, anchor.windows[0], strict=False)
        if 0 < windows < MIN_REFERENCE_WINDOWS
    ]
    if basis.joint:
        numeric = [basis.names[column] for column in basis.numeric]
        used = [numeric[column] for column in basis.joint.columns]
        used += [basis.names[space.column] for space in basis.spaces]
        left_out = [name for name in numeric if name not in (*used, *model.per_release)]
        if left_out:
            notes.append(f"Multivariate checks leave out {', '.join(left_out)}: constant, or often missing.")
        incomplete = [numeric[column] for column in basis.joint.columns[basis.joint.gappy]]
        if incomplete:
            notes.append(
                f"Values of {', '.join(incomplete)} are sometimes missing. "
                "The dependence check imputes the mean, and the reconstruction check drops those rows."
            )
    return notes
