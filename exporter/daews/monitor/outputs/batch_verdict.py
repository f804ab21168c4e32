"""The verdict on one batch. It rests on that batch's rows, so a good run passes straight after a bad one."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel

from daews.arrays import Bools, Floats, Ints, ratio
from daews.drift.baseline import ANCHOR, DriftBaseline
from daews.drift.calibration.scale import Scale
from daews.drift.detectors.distances import psi_sampling_noise
from daews.drift.signals import SignalKind
from daews.drift.step import DriftStep, Unscored
from daews.drift.tuning import LARGE_PSI, SMALL_PSI
from daews.episodes.episode import Instant, instant
from daews.episodes.tracker import ALERTING_LEVEL
from daews.monitor.outputs import tuning
from daews.monitor.pipeline import PipelineResult
from daews.monitor.state import MonitorState
from daews.quality.checks import FRESHNESS
from daews.windows.summaries.summary import RowCount

_MOST_REASONS = 8
_UNJUDGED = {
    Unscored.NO_ROWS: "no rows have come since the last flush",
    Unscored.THIN: "it has fewer rows than `min_rows`; they will be scored with the next batch",
    Unscored.FAULT: "a fault has spoilt its values",
    Unscored.NO_VALUES: "it has no usable values",
    Unscored.THIN_REFERENCE: "the reference has too few rows",
    Unscored.EMPTY_REFERENCE: "the reference has no usable values",
    Unscored.NO_REFERENCE: "the model has no reference, so only data quality was checked",
}


class BatchVerdict(BaseModel):
    state: Literal["fine", "drift", "fault", "unjudged"]
    rows: int = 0
    end: Instant | None = None  # the time of the newest row
    reasons: list[str] = []


EMPTY_BATCH_VERDICT = BatchVerdict(state="unjudged", reasons=[_UNJUDGED[Unscored.NO_ROWS]])


def judge_batch(result: PipelineResult, state: MonitorState, paused: Bools) -> BatchVerdict:
    """`result` is that of one window, and `paused` marks the cohorts in which only a boundary counts."""
    tallies = result.evaluated.summary.row_tallies[0, 0]
    rows = int(tallies[RowCount.ROWS] + tallies[RowCount.DUPLICATE])
    verdict = BatchVerdict(state="fine", rows=rows, end=instant(state.end))
    unscored = Unscored(result.reasons[0, 0].min())
    crossings = _crossed_boundaries(state)
    faults = list(_faults(result, state, paused))
    shifts = list(_shifts(result, state, paused))
    if crossings or faults or shifts:
        verdict.state = "fault" if faults and not crossings else "drift"
        verdict.reasons = [*crossings, *faults, *shifts][:_MOST_REASONS]
    elif paused.all():
        verdict.reasons = ["the model is paused, so only its boundaries were checked"]
    elif unscored != Unscored.SCORED:
        verdict.state = "unjudged"
        verdict.reasons = [_UNJUDGED.get(unscored, unscored.name.lower())]
    elif paused.any():
        verdict.reasons = ["some cohorts are paused, so only their boundaries were checked"]
    return verdict


def _crossed_boundaries(state: MonitorState) -> list[str]:
    """Returns the summaries of the episodes at level 4, if this batch itself crosses a boundary."""
    if not (state.boundaries.scores[0] > 0).any():
        return []
    return [opened.episode.summary for opened in state.drift_episodes.open if opened.episode.level == 4]


def _faults(result: PipelineResult, state: MonitorState, paused: Bools) -> Iterator[str]:
    checklist, checked = result.evaluated.quality.checklist, result.evaluated.quality.results
    names = state.summariser.cohort_index.names
    for cohort, check in _cells_to_report(checked.breached[0] & ~paused[:, None]):
        text = checklist.checks[check].wording
        if check != FRESHNESS:
            text = (
                f"{checked.share[0, cohort, check]:.0%} {text}, usually {checked.usual[0, cohort, check]:.0%}"
            )
        yield ": ".join(filter(None, [names[cohort], checklist.feature(check), text]))


def _shifts(result: PipelineResult, state: MonitorState, paused: Bools) -> Iterator[str]:
    """Describes what is gross in this batch alone, and the drift of earlier batches that it still shows."""
    baseline, step = result.evaluated.baseline, result.evaluated.drift
    if not (step and baseline.drift and state.drift):
        return
    drift, names = baseline.drift, state.summariser.cohort_index.names
    signals, comparison = drift.anchor.signals, step.by_reference[ANCHOR].comparison

    psi_position = drift.detectors.position("psi")
    scale = drift.standardisers[ANCHOR].distance_scale(psi_position)[drift.anchor.sources(len(names))]
    root_psi = step.by_reference[ANCHOR].distances[0, ..., psi_position]
    bins = np.count_nonzero(comparison.expected[0], axis=-1)
    psi = np.maximum(
        root_psi**2 - psi_sampling_noise(bins, comparison.rows[0], scale.rows * baseline.windows), 0
    )
    unusual = scale.standardise(root_psi, comparison.rows[0]) > tuning.UNUSUAL_PSI_DEVIATIONS

    if baseline.calibration == "provisional":  # the variation between batches is unknown
        gross = psi > LARGE_PSI
    else:
        gross = (unusual & (psi > SMALL_PSI)) | (psi > LARGE_PSI + _psi_between_batches(scale, bins))
    gross &= ~signals.is_discrepancy
    lasting = (state.drift.level_state.level >= ALERTING_LEVEL) & (unusual | _follows_the_trend(step))

    shifts = _mean_shifts(step, drift)
    for cohort, position in _cells_to_report((gross | lasting) & step.scored[0] & ~paused[:, None]):
        signal, shift = signals.each[position], shifts[cohort, position]
        text = "differs from the reference"
        if signal.sort == SignalKind.COLUMN and abs(shift) >= tuning.MIN_REPORTED_SHIFT:
            text = f"{'up' if shift > 0 else 'down'} by {abs(shift):.1f} standard deviations"
        detail = f"PSI {psi[cohort, position]:.2f}" if gross[cohort, position] else "as in the batches before"
        yield f"{names[cohort]}: {signal.name}: {text} ({detail})"


def _psi_between_batches(scale: Scale, bins: Ints) -> Floats:
    """Returns the part of an unusual PSI among the reference's batches that sampling does not explain.

    Where those were much smaller than this batch, most of their variation is sampling.
    """
    unusual_psi = (scale.centre + tuning.UNUSUAL_PSI_DEVIATIONS * scale.unit) ** 2
    # The root of a chi-square variable has a mean of about sqrt(bins), and a deviation of 1 / sqrt(2).
    from_sampling = (np.sqrt(bins) + tuning.UNUSUAL_PSI_DEVIATIONS / np.sqrt(2)) ** 2 / scale.rows
    beyond_sampling: Floats = np.maximum(unusual_psi - from_sampling, 0)
    return beyond_sampling


def _follows_the_trend(step: DriftStep) -> Bools:
    """Returns the cells in which this batch and the trend both lie far in one direction, by any reference."""
    follows = np.zeros(step.scores.shape[1:], bool)
    for found in step.by_reference:
        smaller = np.minimum(found.scores * np.sign(found.trend), np.abs(found.trend))
        follows |= np.take_along_axis(smaller, found.leader, -1)[0] > tuning.LASTING_DRIFT_DEVIATIONS
    return follows


def _mean_shifts(step: DriftStep, drift: DriftBaseline) -> Floats:
    """Returns how far each mean of the batch lies from the anchor's, in standard deviations."""
    signals, comparison = drift.anchor.signals, step.by_reference[ANCHOR].comparison
    gap = ratio(step.totals - signals.implied_totals(comparison.expected), comparison.rows)[0]
    return ratio(gap - drift.mean_bias[drift.anchor.sources(len(gap))], signals.deviations)


def _cells_to_report(marked: Bools) -> list[tuple[int, int]]:
    """Lists marked cells, [cohort, column], by column. A marked `all` is reported in place of its cohorts.

    The exception is a column with exactly one marked cohort, which is reported in place of `all`.
    """
    reported = marked.copy()
    reported[0] &= marked[1:].sum(axis=0) != 1
    reported[1:] &= ~reported[0]
    return [(cohort, column) for column, cohort in np.argwhere(reported.T).tolist()]
