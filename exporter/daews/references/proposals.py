"""Proposed references, made from the sample of recent windows or from a file."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from daews.config.durations import DAY, MINUTE, WEEK
from daews.config.schema import Model
from daews.drift.signals import SignalKind
from daews.episodes.episode import instant
from daews.episodes.tracker import OpenEpisode
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference
from daews.monitor.fitting.approved_reference import Move
from daews.monitor.fitting.reference_windows import learn
from daews.monitor.monitor import Monitor
from daews.references import validation
from daews.references.regime_shift import RegimeShifter
from daews.references.versions import ReferenceCheck
from daews.windows.cohorts import ALL
from daews.windows.grid import WINDOW
from daews.windows.sampling import EXTRA, THINNED
from daews.windows.seasonality import Calendar

FEWEST_TO_ACCEPT = 10
_FEWEST_TO_LEARN = 24
_FEWEST_SCORED = 20  # times `min_rows`; fewer rows give a reference that can score nothing
_MOST_STORED_BYTES = 64_000_000
FAILED = ReferenceCheck(
    name="quality", passed=False, detail="It could not be made; the sidecar's log has the cause."
)


@dataclass(frozen=True)
class Candidate:
    reference: Reference | None  # none while there are too few windows
    checks: list[ReferenceCheck]
    windows: int | None = None
    wanted: int | None = None
    moves: list[Move] = field(default_factory=list)
    newest: datetime | None = None  # of the live rows behind it


def windows_to_learn(model: Model) -> int:
    """A candidate should have seen every hour of the day."""
    length = model.window.micros
    return max(-(-DAY // length), _FEWEST_TO_LEARN) if length >= MINUTE else _FEWEST_TO_LEARN


def bounded(reference: Reference) -> Reference:
    """As much of a reference as is worth storing. Its windows keep their size."""
    rows = reference.batch
    most = int(rows.height * _MOST_STORED_BYTES / max(rows.estimated_size(), 1))
    if rows.height <= most:
        return reference
    kept = rows.sort(TIME, maintain_order=True).tail(most) if reference.timed else rows.sample(most, seed=0)
    note = f"Of {rows.height:,} rows, {'the newest ' * reference.timed}{most:,} are stored."
    return Reference(kept, reference.timed, [*reference.notes, note])


def from_file(model: Model, reference: Reference, current: pl.DataFrame | None) -> Candidate:
    reference = bounded(reference)
    baseline = learn(model, reference)[0]
    scorable = bool(baseline.drift and baseline.drift.standardisers[0].usable.any())
    detail = f"It gives {baseline.windows:,} windows" + (
        "." if scorable else ", too thin to score any column."
    )
    checks = [
        ReferenceCheck(name="stability", passed=scorable, detail=detail),
        validation.quality(model, reference.batch, current, model.columns),
        validation.safety(model, reference.batch),
    ]
    return Candidate(Reference(reference.batch, reference.timed, [*reference.notes, *baseline.notes]), checks)


def lacking(model: Model, kept: pl.DataFrame, wanted: int) -> Candidate | None:
    """What a candidate still waits for. Under low traffic most windows are empty, and count all the same."""
    count = _count(kept)
    if count >= _FEWEST_TO_LEARN:
        count = max(count, min(int(np.ptp(kept[WINDOW].to_numpy())) + 1, wanted))
    if count < wanted:
        return _waiting(count, wanted)
    if wanted >= _FEWEST_TO_LEARN and kept.height < (needed := _FEWEST_SCORED * model.min_rows):
        detail = f"{kept.height:,} of the {needed:,} rows that it needs have come."
        return Candidate(None, [ReferenceCheck(name="stability", passed=False, detail=detail)], count, wanted)
    return None


def from_live(monitor: Monitor, kept: pl.DataFrame, current: pl.DataFrame | None, wanted: int) -> Candidate:
    """`kept` is the sample of recent windows."""
    model, count = monitor.model, _count(kept)
    if lack := lacking(model, kept, wanted):
        return lack
    rows = kept.filter(~pl.col(EXTRA))
    length, times = model.window.micros, rows[TIME].to_numpy()
    # Variation is only learned from whole windows, and only once a daily cycle can be told from it.
    timed = not rows[THINNED].any() and (
        length < MINUTE or length >= WEEK or times.max() - times.min() >= 2.9 * DAY
    )
    note = (
        "It gives the distribution only, so calibration is provisional until live windows show the variation."
    )
    checks = [
        validation.stability(model, rows, [(ALL, name) for name in model.columns], None, Calendar()),
        validation.quality(model, rows, current, model.columns),
        validation.safety(model, rows),
    ]
    return Candidate(
        Reference(rows.drop(WINDOW, EXTRA, THINNED), timed, [] if timed and count >= 16 else [note]),
        validation.overruled(checks, validation.hindrances(monitor.open_episodes(), ())),
        count,
        wanted,
        newest=instant(times.max()),
    )


def accepting(monitor: Monitor, opened: OpenEpisode, kept: pl.DataFrame, current: Reference) -> Candidate:
    """The new regime is the windows since the change began or, if it took time to settle, the latest."""
    if not kept.is_empty():
        kept = kept.filter(pl.col(TIME) >= int(opened.episode.since.timestamp() * 1e6))
    numbers = [] if kept.is_empty() else kept[WINDOW].unique().sort().to_list()[1:]  # the first is mixed
    if len(numbers) < FEWEST_TO_ACCEPT:
        return _waiting(len(numbers), FEWEST_TO_ACCEPT)
    model, cohorts = monitor.model, _movable(monitor, opened)
    cells = [(name, feature) for feature, names in cohorts.items() for name in names[:20]]
    count = len(numbers)
    while True:
        live = kept.filter(pl.col(WINDOW) >= numbers[-count])
        watched = cells or [(ALL, name) for name in model.columns]
        steady = validation.stability(model, live, watched, current.batch, monitor.baseline.calendar)
        if steady.passed or count == FEWEST_TO_ACCEPT:
            break
        count = max(count * 2 // 3, FEWEST_TO_ACCEPT)
    if not cohorts:
        return from_live(monitor, live, current.batch, FEWEST_TO_ACCEPT)
    rows, moves = RegimeShifter(model, monitor.baseline, monitor.cohort_index, current.batch, live).moved(
        cohorts
    )
    checks = [steady, validation.quality(model, live, current.batch, cohorts), validation.safety(model, rows)]
    return Candidate(
        Reference(rows, current.timed, []),
        validation.overruled(checks, validation.hindrances(monitor.open_episodes(), list(cohorts))),
        count,
        FEWEST_TO_ACCEPT,
        moves,
        instant(live[TIME].to_numpy().max()),
    )


def _movable(monitor: Monitor, opened: OpenEpisode) -> dict[str, list[str]]:
    """The cohorts to move, by feature. Empty if the change is not of the values of known cohorts."""
    drift, cohort_index = monitor.baseline.drift, monitor.cohort_index
    if not drift:
        return {}
    signals, pooled = drift.anchor.signals, drift.anchor.pooled(len(cohort_index))
    cells = [cell for cell in dict.fromkeys([*opened.named, *opened.members]) if cell[1] < len(signals)]
    # Weak signals that joined the warning are not accepted with it: most of them pass by themselves.
    cells = [
        cell
        for cell in cells
        if monitor.level(cell) >= 2 or (cell in opened.named and cell[1] == cells[0][1])
    ]
    if not cells or pooled[opened.lead] or signals.sorts[cells[0][1]] != SignalKind.COLUMN:
        return {}
    found: dict[str, list[str]] = {}
    for signal in dict.fromkeys(at for _, at in cells if signals.sorts[at] == SignalKind.COLUMN):
        # The reference's predictions belong to the release that made them, which a rollback returns to.
        if (
            signals.each[signal].layer != "observable"
            or signals.each[signal].name in monitor.model.per_release
        ):
            return {}
        blamed = cohort_index.blamed(
            [cohort for cohort, at in cells if at == signal and not pooled[cohort]] or [0]
        )
        found[signals.each[signal].name] = [ALL] if blamed[0] == ALL else blamed
    return found


def latest(kept: pl.DataFrame, windows: int) -> pl.DataFrame:
    return kept if kept.is_empty() else kept.filter(pl.col(WINDOW).rank("dense", descending=True) <= windows)


def _count(kept: pl.DataFrame) -> int:
    return 0 if kept.is_empty() else kept[WINDOW].n_unique()


def _waiting(count: int, wanted: int) -> Candidate:
    detail = f"{count} of the {wanted} windows that it needs have closed."
    return Candidate(None, [ReferenceCheck(name="stability", passed=False, detail=detail)], count, wanted)
