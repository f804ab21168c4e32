"""Makes the rows and checks of a proposed reference, from the sample of recent windows or from a file."""

from dataclasses import dataclass, field
from datetime import datetime
from math import ceil

import numpy as np
import polars as pl

from daews.config.durations import DAY, MINUTE, WEEK
from daews.config.schema import Model
from daews.drift.signals import SignalKind
from daews.episodes.episode import Episode, instant
from daews.episodes.tracker import OpenEpisode
from daews.errors import InputError
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference
from daews.isolation import isolated
from daews.monitor.fitting.approved_reference import Move
from daews.monitor.fitting.from_reference import learn_baseline
from daews.monitor.monitor import Monitor
from daews.references import tuning, validation
from daews.references.regime_shift import RegimeShifter
from daews.references.versions import ReferenceCheck
from daews.windows.cohorts import ALL
from daews.windows.grid import WINDOW
from daews.windows.sampling import EXTRA, THINNED
from daews.windows.seasonality import Calendar

_MOST_STORED_BYTES = 64_000_000
FAILED = ReferenceCheck(
    name="quality", passed=False, detail="It could not be made; the sidecar's log has the cause."
)


@dataclass(frozen=True)
class Candidate:
    """The rows of a proposed reference, with the results of its checks."""

    reference: Reference | None  # None while there are too few windows.
    checks: list[ReferenceCheck]
    windows: int | None = None
    wanted: int | None = None
    moves: list[Move] = field(default_factory=list)
    newest: datetime | None = None  # The time of the newest live row behind it.


def windows_to_learn(model: Model) -> int:
    """A candidate should have seen every hour of the day."""
    length = model.window.micros
    if length < MINUTE:
        return tuning.MIN_WINDOWS_TO_LEARN
    return max(ceil(DAY / length), tuning.MIN_WINDOWS_TO_LEARN)


def bounded(reference: Reference) -> Reference:
    """Cuts a reference down to the size that the store keeps. Its windows keep their size."""
    rows = reference.batch
    most = int(rows.height * _MOST_STORED_BYTES / max(rows.estimated_size(), 1))
    if rows.height <= most:
        return reference
    if reference.timed:
        stored = rows.sort(TIME, maintain_order=True).tail(most)
        note = f"Of {rows.height:,} rows, the newest {most:,} are stored."
    else:
        stored = rows.sample(most, seed=0)
        note = f"Of {rows.height:,} rows, {most:,} are stored."
    return Reference(stored, reference.timed, [*reference.notes, note])


def from_file(model: Model, reference: Reference, current: pl.DataFrame | None) -> Candidate:
    reference = bounded(reference)
    try:
        stability, notes = isolated(model.name, _try_fit, model, reference)
    except InputError as error:  # the version in force must go on scoring
        stability, notes = ReferenceCheck(name="stability", passed=False, detail=f"No fit of {error}."), ()
    checks = [
        stability,
        validation.quality(model, reference.batch, current, model.columns),
        validation.safety(model, reference.batch),
    ]
    return Candidate(Reference(reference.batch, reference.timed, [*reference.notes, *notes]), checks)


def _try_fit(model: Model, reference: Reference) -> tuple[ReferenceCheck, tuple[str, ...]]:
    """Returns whether the reference gives a baseline that can score, and that baseline's notes."""
    baseline = learn_baseline(model, reference).baseline
    scorable = bool(baseline.drift and baseline.drift.standardisers[0].usable.any())
    ending = "." if scorable else ", too thin to score any column."
    detail = f"It gives {baseline.windows:,} windows{ending}"
    return ReferenceCheck(name="stability", passed=scorable, detail=detail), baseline.notes


def lacking(model: Model, sample: pl.DataFrame, wanted: int) -> Candidate | None:
    """Gives a candidate that says what it still waits for, or None if the sample is large enough."""
    count = _window_count(sample)
    if count >= tuning.MIN_WINDOWS_TO_LEARN:
        # Under low traffic most windows are empty, and they count all the same.
        spanned = int(np.ptp(sample[WINDOW].to_numpy())) + 1
        count = max(count, min(spanned, wanted))
    if count < wanted:
        return _waiting(count, wanted)
    needed = tuning.MIN_ROWS_TO_LEARN * model.min_rows
    if wanted >= tuning.MIN_WINDOWS_TO_LEARN and sample.height < needed:
        detail = f"{sample.height:,} of the {needed:,} rows that it needs have come."
        return Candidate(None, [ReferenceCheck(name="stability", passed=False, detail=detail)], count, wanted)
    return None


def from_live(monitor: Monitor, sample: pl.DataFrame, current: pl.DataFrame | None, wanted: int) -> Candidate:
    """Makes a candidate from the sampled rows of recent windows. `current` holds the rows in force."""
    model, count = monitor.model, _window_count(sample)
    if lack := lacking(model, sample, wanted):
        return lack
    rows = sample.filter(~pl.col(EXTRA))
    length, times = model.window.micros, rows[TIME].to_numpy()
    # Variation is only learned from whole windows, and only once a daily cycle can be told from it.
    has_daily_cycle = MINUTE <= length < WEEK
    spans_enough_days = int(times.max() - times.min()) >= tuning.MIN_DAYS_FOR_CYCLE * DAY
    timed = not rows[THINNED].any() and (spans_enough_days or not has_daily_cycle)
    calibrated = timed and count >= tuning.MIN_WINDOWS_TO_CALIBRATE
    note = (
        "It gives the distribution only, so calibration is provisional until live windows show the variation."
    )
    notes = validation.gross_break_notes(monitor.open_episodes())
    checks = [
        validation.stability(model, rows, [(ALL, name) for name in model.columns], None, Calendar()),
        validation.quality(model, rows, current, model.columns),
        validation.safety(model, rows),
    ]
    return Candidate(
        Reference(rows.drop(WINDOW, EXTRA, THINNED), timed, notes if calibrated else [*notes, note]),
        validation.with_failures(checks, validation.blocking_episodes(monitor.open_episodes(), ())),
        count,
        wanted,
        newest=instant(times.max()),
    )


def from_accepted_episode(
    monitor: Monitor, episode: Episode, sample: pl.DataFrame, current: Reference
) -> Candidate:
    """Makes the candidate of an `accept` review.

    The new regime is the windows since the change began or, if it took time to settle, the latest of them.
    """
    if not sample.is_empty():
        sample = sample.filter(pl.col(TIME) >= int(episode.since.timestamp() * 1e6))
    # The first window holds rows of both regimes.
    numbers = [] if sample.is_empty() else sample[WINDOW].unique().sort().to_list()[1:]
    if len(numbers) < tuning.MIN_WINDOWS_TO_ACCEPT:
        return _waiting(len(numbers), tuning.MIN_WINDOWS_TO_ACCEPT)
    model, cohorts = monitor.model, _cohorts_to_move(monitor, episode)
    cells = [
        (name, feature) for feature, names in cohorts.items() for name in names[: tuning.MAX_COHORTS_CHECKED]
    ]
    watched = cells or [(ALL, name) for name in model.columns]
    count = len(numbers)
    while True:
        live = sample.filter(pl.col(WINDOW) >= numbers[-count])
        steady = validation.stability(model, live, watched, current.batch, monitor.baseline.calendar)
        if steady.passed or count == tuning.MIN_WINDOWS_TO_ACCEPT:
            break
        count = max(count * 2 // 3, tuning.MIN_WINDOWS_TO_ACCEPT)
    if not cohorts:
        return from_live(monitor, live, current.batch, tuning.MIN_WINDOWS_TO_ACCEPT)
    shifter = RegimeShifter(model, monitor.baseline, monitor.cohort_index, current.batch, live)
    rows, moves = shifter.moved(cohorts)
    checks = [steady, validation.quality(model, live, current.batch, cohorts), validation.safety(model, rows)]
    return Candidate(
        Reference(rows, current.timed, validation.gross_break_notes(monitor.open_episodes())),
        validation.with_failures(
            checks, validation.blocking_episodes(monitor.open_episodes(), list(cohorts))
        ),
        count,
        tuning.MIN_WINDOWS_TO_ACCEPT,
        moves,
        instant(live[TIME].to_numpy().max()),
    )


def _cohorts_to_move(monitor: Monitor, episode: Episode) -> dict[str, list[str]]:
    """Gives the cohorts to move, by feature, or nothing unless the change is in values of known cohorts."""
    if opened := monitor.open_drift(episode.id):
        return _drifting_cohorts(monitor, opened)
    if episode.segment or not monitor.baseline.drift:
        return {}
    # A break names all its features and cohorts.
    if episode.cohorts[0] == ALL:
        return {feature: [ALL] for feature in episode.features}
    cohort_index = monitor.cohort_index
    pooled = monitor.baseline.drift.anchor.pooled(len(cohort_index))
    if any(pooled[cohort_index.names.index(name)] for name in episode.cohorts):
        return {}
    return dict.fromkeys(episode.features, episode.cohorts)


def _drifting_cohorts(monitor: Monitor, opened: OpenEpisode) -> dict[str, list[str]]:
    drift, cohort_index = monitor.baseline.drift, monitor.cohort_index
    if not drift:
        return {}
    signals, pooled = drift.anchor.signals, drift.anchor.pooled(len(cohort_index))
    cells = [cell for cell in dict.fromkeys([*opened.named, *opened.members]) if cell[1] < len(signals)]
    # Weak signals that joined the episode are not accepted with it: most of them pass by themselves.
    cells = [
        cell
        for cell in cells
        if monitor.level(cell) >= 2 or (cell in opened.named and cell[1] == cells[0][1])
    ]
    # Nor is a column that only another warning names, which has a review of its own.
    named_here = {signal for _, signal in opened.named}
    others = [monitor.open_drift(each.id) for each in monitor.open_episodes() if each.level >= 2]
    named_elsewhere = {signal for other in others if other for _, signal in other.named} - named_here
    cells = [cell for cell in cells if cell[1] not in named_elsewhere]
    if not cells or pooled[opened.lead] or signals.sorts[cells[0][1]] != SignalKind.COLUMN:
        return {}
    found: dict[str, list[str]] = {}
    for signal in dict.fromkeys(signal for _, signal in cells):
        if signals.sorts[signal] != SignalKind.COLUMN:
            continue
        # The reference's predictions belong to the release that made them, which a rollback returns to.
        if (
            signals.each[signal].layer != "observable"
            or signals.each[signal].name in monitor.model.per_release
        ):
            return {}
        changed = [cohort for cohort, other in cells if other == signal and not pooled[cohort]]
        reported = cohort_index.names_to_report(changed or [0])
        found[signals.each[signal].name] = [ALL] if reported[0] == ALL else reported
    return found


def latest(sample: pl.DataFrame, windows: int) -> pl.DataFrame:
    """Gives the rows of the sample's last so many windows."""
    if sample.is_empty():
        return sample
    return sample.filter(pl.col(WINDOW).rank("dense", descending=True) <= windows)


def _window_count(sample: pl.DataFrame) -> int:
    return 0 if sample.is_empty() else sample[WINDOW].n_unique()


def _waiting(count: int, wanted: int) -> Candidate:
    detail = f"{count} of the {wanted} windows that it needs have closed."
    return Candidate(None, [ReferenceCheck(name="stability", passed=False, detail=detail)], count, wanted)
