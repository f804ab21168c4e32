"""Decides which columns differ between two summaries, in which cohorts, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from daews.arrays import Floats, ratio, shares
from daews.comparison import two_sample
from daews.comparison.summaries import CURRENT, REFERENCE, TwoSummaries
from daews.config.schema import Model
from daews.drift.comparison import Comparison
from daews.drift.detectors.distances import population_stability
from daews.drift.signals import DriftSignal, SignalKind
from daews.quality.checks import ROW_CHECKS, VALUE_CHECKS, QualityCheck
from daews.windows.summaries.bins import CategoryBins
from daews.windows.summaries.summary import RowCount, ValueCount

# Of all comparisons of two random samples of the same rows, at most this share finds any difference.
FALSE_ALARM_RATE = 0.01
# The shares of that rate that drift and the checks of data quality get. The rest is a margin, because in
# simulations with about five rows in a bin, small p-values came up to 1.6 times as often as they should.
_DRIFT_SHARE, _FAULT_SHARE = 0.55, 0.05
_CHECKS = {check.name: check for check in (*ROW_CHECKS, *VALUE_CHECKS)}
# The other checks of a monitor need the rows' order or their times. A new category shows as drift.
_COUNTED_BY_CHECK = {
    "schema": ValueCount.ABSENT,
    "type": ValueCount.TYPE,
    "range": ValueCount.RANGE,
    "missing": ValueCount.MISSING,
}

DifferenceState = Literal["fault", "drift", "fine", "unjudged"]
STATES: tuple[DifferenceState, ...] = ("fault", "drift", "fine", "unjudged")  # the worst first


@dataclass(frozen=True)
class FailedCheck:
    check: QualityCheck
    shares: Floats  # of the rows that fail it, in the reference and now
    effect: float
    p_value: float


@dataclass(frozen=True)
class ColumnDifference:
    """How one signal differs in one cohort. Arrays hold the reference first, and then the current rows."""

    signal: DriftSignal
    cohort: str
    state: DifferenceState
    effect: float  # in standard deviations; a pure shift of a normal column has its own size
    p_value: float  # adjusted for the number of tests, so it is compared with FALSE_ALARM_RATE as it is
    psi: float
    counts: Floats  # [side, bin]
    means: Floats  # NaN unless the signal is a numeric column
    fault: FailedCheck | None = None
    sensitive: bool = False  # Nothing may show its values.
    is_text: bool = False

    @property
    def differs(self) -> bool:
        return self.state in ("fault", "drift")


def find_differences(model: Model, both: TwoSummaries) -> list[ColumnDifference]:
    """Returns every signal in every cohort: first those that differ, and the most changed of them first."""
    summary, signals = both.summary, both.signals
    no_discrepancies = [np.zeros((*summary.rows.shape, 2), np.float32)] * int(signals.is_discrepancy.sum())
    counts = signals.histograms(summary, no_discrepancies).astype(np.float64)
    past, now = counts[REFERENCE], counts[CURRENT]
    values = counts.sum(axis=-1)
    judged = values.min(axis=0) >= model.min_rows

    tests = max(int(judged.sum()), 1) / _DRIFT_SHARE
    p_values = np.minimum(two_sample.p_values(past, now, signals.ordered) * tests, 1)
    expected = shares(past) * values[CURRENT, ..., None]
    psi = population_stability(Comparison(now[None], expected[None], signals))[0]
    effects = two_sample.effect_sizes(past, now, signals.ordered)
    drifted = judged & (p_values < FALSE_ALARM_RATE) & (effects >= model.min_effect)
    faults = dict(_value_faults(both))

    found = []
    for cohort, position in np.ndindex(judged.shape):
        signal, cell = signals.each[position], (cohort, position)
        # The mix of cohorts belongs to `all`, and says nothing new if its column is a feature too.
        is_needless_mix = signal.sort == SignalKind.MIX and (cohort or signal.column in model.columns)
        if signals.is_discrepancy[position] or is_needless_mix:
            continue
        means = np.full(2, np.nan)
        is_sensitive = signal.column in model.hidden
        is_text = signal.column in model.texts  # No word is new to a vocabulary of both sides.
        if signal.sort == SignalKind.COLUMN and signals.ordered[position] and not (is_sensitive or is_text):
            means = ratio(summary.totals[:, cohort, position], values[:, cohort, position], np.nan)
        effect, p_value, index = (
            float(each[cell]) if judged[cell] else np.nan for each in (effects, p_values, psi)
        )
        difference = ColumnDifference(
            replace(signal, column=model.descriptors.get(signal.name, signal.column)),  # as the user names it
            both.cohorts[cohort],
            "drift" if drifted[cell] else "fine" if judged[cell] else "unjudged",
            effect,
            p_value,
            index,
            counts[:, cohort, position, : len(signal.bins.shares)],
            means,
            sensitive=is_sensitive,
            is_text=is_text,
        )
        found.append(_with_fault(difference, faults[cell]) if cell in faults else difference)
    found += _duplicates(model, both)
    # A column that moves takes the reconstruction error with it, which then says nothing more.
    if any(each.differs and each.signal.sort != SignalKind.RECONSTRUCTION for each in found):
        found = [each for each in found if each.signal.sort != SignalKind.RECONSTRUCTION]
    found = [each for each in found if each.signal.column or each.state != "unjudged"]
    return sorted(found, key=lambda each: (not each.differs, -np.nan_to_num(each.effect, nan=-1)))


def _with_fault(difference: ColumnDifference, fault: FailedCheck) -> ColumnDifference:
    effect, p_value = np.fmax(difference.effect, fault.effect), np.fmin(difference.p_value, fault.p_value)
    return replace(difference, state="fault", effect=float(effect), p_value=float(p_value), fault=fault)


def _value_faults(both: TwoSummaries) -> Iterator[tuple[tuple[int, ...], FailedCheck]]:
    """Yields each cell's failed checks. The last explains the others."""
    tallies, rows = both.summary.value_tallies, both.summary.rows[..., None]
    for name, counted in reversed(_COUNTED_BY_CHECK.items()):
        yield from _failures(_CHECKS[name], tallies[..., counted], rows, both)


def _duplicates(model: Model, both: TwoSummaries) -> Iterator[ColumnDifference]:
    repeated = both.summary.row_tallies[:, 0, [RowCount.DUPLICATE]]
    rows = both.summary.rows[:, :1] + repeated
    for _, fault in _failures(_CHECKS["duplicates"], repeated, rows, both):
        signal = DriftSignal(str(model.id), SignalKind.COLUMN, CategoryBins((), np.ones(1)), model.id)
        unknown = ColumnDifference(
            signal, both.cohorts[0], "fault", np.nan, np.nan, np.nan, rows, np.full(2, np.nan)
        )
        yield _with_fault(unknown, fault)


def _failures(
    check: QualityCheck, failed: Floats, rows: Floats, both: TwoSummaries
) -> Iterator[tuple[tuple[int, ...], FailedCheck]]:
    """Finds the cells whose share of failures rose by the check's floor, and by more than chance gives."""
    counts = np.stack([failed, rows - failed], axis=-1).astype(np.float64)
    tests = (both.summary.totals[0].size * len(_COUNTED_BY_CHECK) + 1) / _FAULT_SHARE
    p_values = two_sample.g_test(counts[REFERENCE], counts[CURRENT]) * tests
    effects = two_sample.effect_sizes(counts[REFERENCE], counts[CURRENT], np.array(False))
    failing = ratio(failed, rows)
    rose = failing[CURRENT] - failing[REFERENCE] >= check.floor
    for cell in map(tuple, np.argwhere(rose & (p_values < FALSE_ALARM_RATE)).tolist()):
        yield (
            cell,
            FailedCheck(
                check, np.moveaxis(failing, 0, -1)[cell], float(effects[cell]), float(p_values[cell])
            ),
        )
