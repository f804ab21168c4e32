"""The verdict on one batch. It rests on that batch's rows, so a good run passes straight after a bad one."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel

from daews.arrays import Bools, ratio
from daews.drift.baseline import ANCHOR
from daews.drift.signals import SignalKind
from daews.drift.stage import Unscored
from daews.drift.tuning import LARGE_PSI, SMALL_PSI
from daews.episodes.episode import Instant, instant
from daews.monitor.pipeline import PipelineResult
from daews.monitor.state import MonitorState
from daews.quality.checks import FRESHNESS
from daews.windows.summaries.summary import RowCount

_GROSS = 6.0  # a distance, in units of its variation between the reference's batches
_STILL_THERE = 2.0  # likewise along a drift that has been raised: of this batch, and of the recent ones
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


EMPTY = BatchVerdict(state="unjudged", reasons=[_UNJUDGED[Unscored.NO_ROWS]])


def judge_batch(result: PipelineResult, state: MonitorState, paused: Bools) -> BatchVerdict:
    """`result` is of one window, and `paused` marks the cohorts in which only a boundary counts."""
    tallies = result.evaluated.summary.row_tallies[0, 0]
    rows = int(tallies[RowCount.ROWS] + tallies[RowCount.DUPLICATE])
    verdict = BatchVerdict(state="fine", rows=rows, end=instant(state.end))
    why = Unscored(result.reasons[0, 0].min())
    crossed = (state.boundaries.scores[0] > 0).any()
    critical = [
        each.episode.summary for each in state.drift_episodes.open if each.episode.level == 4 and crossed
    ]
    faults, shifts = list(_faults(result, state, paused)), list(_shifts(result, state, paused))
    if reasons := critical + faults + shifts:
        verdict.state, verdict.reasons = (
            "fault" if faults and not critical else "drift",
            reasons[:_MOST_REASONS],
        )
    elif paused.all():
        verdict.reasons = ["the model is paused, so only its boundaries were checked"]
    elif why != Unscored.SCORED:
        verdict.state, verdict.reasons = "unjudged", [_UNJUDGED.get(why, why.name.lower())]
    elif paused.any():
        verdict.reasons = ["some cohorts are paused, so only their boundaries were checked"]
    return verdict


def _faults(result: PipelineResult, state: MonitorState, paused: Bools) -> Iterator[str]:
    step = result.evaluated.quality
    found, names = step.verdict, state.summariser.cohort_index.names
    for cohort, at in _widest(found.breached[0] & ~paused[:, None]):
        text = step.checklist.checks[at].wording
        if at != FRESHNESS:
            text = f"{found.share[0, cohort, at]:.0%} {text}, usually {found.usual[0, cohort, at]:.0%}"
        yield ": ".join(filter(None, [names[cohort], step.checklist.feature(at), text]))


def _shifts(result: PipelineResult, state: MonitorState, paused: Bools) -> Iterator[str]:
    """What is gross in this batch alone, and what has been raised over several and is in this one too."""
    baseline, step, names = (
        result.evaluated.baseline,
        result.evaluated.drift,
        state.summariser.cohort_index.names,
    )
    if not (step and baseline.drift and state.drift):
        return
    anchor, view = baseline.drift.anchor, step.views[ANCHOR]
    scale, own = baseline.drift.standardisers[ANCHOR].distances[anchor.sources(len(names))], view.comparison
    bins = np.count_nonzero(own.expected[0], axis=-1)
    typical, psi_at = scale.rows[..., 0], baseline.drift.detectors.position("psi")
    sampling = (bins + 3 * np.sqrt(2 * bins)) * (ratio(1, own.rows[0]) + 1 / (typical * baseline.windows))
    psi = np.maximum(view.distances[0, ..., psi_at] ** 2 - sampling, 0)
    unusual = scale.standardise(view.distances[0], own.rows[0, ..., None])[..., psi_at] > _GROSS
    # Where the reference's windows are much smaller than the batch, most of their variation is sampling.
    reach = (scale.centre + _GROSS * scale.unit)[..., psi_at] ** 2
    between = np.maximum(reach - (np.sqrt(bins) + _GROSS / np.sqrt(2)) ** 2 / typical, 0)
    known = baseline.calibration != "provisional"
    gross = (
        (unusual & known & (psi > SMALL_PSI)) | (psi > LARGE_PSI + between * known)
    ) & ~anchor.signals.is_discrepancy
    along = [
        np.take_along_axis(
            np.minimum(each.scores * np.sign(each.trend), np.abs(each.trend)), each.leader, -1
        )[0]
        for each in step.views
    ]
    lasting = (state.drift.level_state.level >= 2) & (unusual | (np.max(along, axis=0) > _STILL_THERE))
    gap = ratio(step.totals[0] - (own.expected[0] * anchor.signals.centres).sum(axis=-1), own.rows[0])
    moved = ratio(gap - baseline.drift.mean_bias[anchor.sources(len(names))], anchor.signals.deviations)
    for cohort, at in _widest((gross | lasting) & step.scored[0] & ~paused[:, None]):
        signal, move = anchor.signals.each[at], moved[cohort, at]
        text = "differs from the reference"
        if signal.sort == SignalKind.COLUMN and abs(move) >= 0.1:
            text = f"{'up' if move > 0 else 'down'} by {abs(move):.1f} standard deviations"
        detail = f"PSI {psi[cohort, at]:.2f}" if gross[cohort, at] else "as in the batches before"
        yield f"{names[cohort]}: {signal.name}: {text} ({detail})"


def _widest(cells: Bools) -> list[list[int]]:
    """The marked cells of [cohort, column], with `all` alone for what several cohorts and the whole show."""
    cells, parts = cells.copy(), cells[1:].sum(axis=0)
    cells[0] &= parts != 1
    cells[1:] &= ~cells[0]
    return [[cohort, column] for column, cohort in np.argwhere(cells.T).tolist()]
