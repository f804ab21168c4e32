"""Extends a proposal from live traffic by earlier approved versions, if they show a yearly cycle."""

from dataclasses import replace
from itertools import takewhile

import polars as pl

from daews.config.durations import WEEK
from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference
from daews.isolation import isolated
from daews.monitor.fitting.from_reference import learn_baseline
from daews.monitor.monitor import Monitor
from daews.references import storage
from daews.references.proposals import Candidate, bounded
from daews.references.versions import ReferenceVersion
from daews.store.database import Store

_KEPT_SPAN = 53 * WEEK


def with_approved_history(
    store: Store, monitor: Monitor, active: ReferenceVersion, candidate: Candidate
) -> Candidate:
    """Returns the candidate itself, unless the rows of the last year's versions give it a yearly cycle."""
    is_ready = all(check.passed for check in candidate.checks)
    if not (candidate.reference and candidate.reference.timed and is_ready):
        return candidate
    # What drifts from a reference that knows the seasons is a new regime, of which the past says nothing.
    is_drifting = any(episode.kind == "drift" and episode.firing for episode in monitor.open_episodes())
    if monitor.baseline.calendar.yearly and is_drifting:
        return candidate

    parts = [candidate.reference.batch]
    numbers: list[str] = []
    earliest = int(parts[0][TIME].to_numpy().max()) - _KEPT_SPAN
    for version in _history(store, active):
        stored = storage.read_rows(store, version)
        if not stored:
            break
        earlier = stored.batch.filter(pl.col(TIME).is_between(earliest, parts[0][TIME].min(), "left"))
        if not earlier.is_empty():
            parts.insert(0, earlier)
            numbers.insert(0, str(version.version))
    if not numbers:
        return candidate
    note = (
        f"It includes earlier rows of the approved versions {', '.join(numbers)}, since together they show a "
        "yearly cycle. Propose with --windows for the live rows alone."
    )
    rows = pl.concat(parts, how="diagonal_relaxed")
    extended = bounded(Reference(rows, True, [*candidate.reference.notes, note]))
    if not isolated(monitor.model.name, _has_yearly_cycle, monitor.model, extended):
        return candidate
    return replace(candidate, reference=extended)


def _has_yearly_cycle(model: Model, reference: Reference) -> bool:
    return learn_baseline(model, reference).baseline.calendar.yearly


def _history(store: Store, active: ReferenceVersion) -> list[ReferenceVersion]:
    """Returns the versions that hold real rows with their times, newest first, back to a change of regime."""
    with store.reading() as connection:
        versions = storage.read_versions(connection, active.model, ["active", "retired"])
    of_the_model = (version for version in versions if version.layer is None)
    same_regime = takewhile(lambda version: version.source not in ("accept", "rollback"), of_the_model)
    return [
        version
        for version in same_regime
        if version.timed and version.reading == active.reading and version.source != "recalibration"
    ]
