"""Finds the quantities that have crossed a boundary of the config, which gives level 4."""

from dataclasses import dataclass, field

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick
from daews.checkpoint.record import Storable
from daews.config.nearest import suggest
from daews.config.schema import Boundary, Model
from daews.levels import tuning
from daews.levels.persistence import Thresholds
from daews.levels.records import ReadingRecord
from daews.windows.cohorts import CohortIndex

LEVEL_FACTOR = 2  # persistence gives a crossed boundary level 2, which is shown as level 4


@dataclass(frozen=True)
class Reading(Storable, record=ReadingRecord):
    """The values of one gauge in each window, as [window, cohort, series]."""

    values: Floats
    known: Bools
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each label's value for each series
    units: Floats | None = None  # each series' standard deviation, if it is in a column's units
    shown: Bools | None = None  # where it is exported, if not wherever it is known


@dataclass(frozen=True)
class Crossings:
    """How the quantities stand against their boundaries. Arrays are [window, cohort, boundary]."""

    known: Bools
    crossed: Bools
    near: Bools
    values: Floats  # of the series that is furthest out
    series: Ints  # that series' position in its reading


def quantity(boundary: Boundary) -> str:
    """Returns the name of the gauge that the boundary limits."""
    return "daews_" + boundary.quantity.removeprefix("daews_")


def unknown_cohorts(model: Model, cohort_index: CohortIndex) -> list[str]:
    """Returns a note on each unknown cohort that a boundary or a pause names.

    Such a name is often a typing error. It is not refused, because the cohort may yet appear.
    """
    named = [("boundary", boundary.cohort) for boundary in (*model.boundaries, *model.outcome_boundaries)]
    named += [("pause", cohort) for pause in model.pauses for cohort in pause.cohorts]
    return [
        f"A {what} names the cohort {cohort!r}, which has had no rows; {suggest(cohort, cohort_index.names)}"
        for what, cohort in dict.fromkeys(named)
        if cohort is not None and cohort_index.find(cohort) is None
    ]


def thresholds(stabilisation: int) -> Thresholds:
    """A crossing raises the level at once. The level ends after a stabilisation interval inside the range."""
    return Thresholds(q=1, k=1, stabilisation=stabilisation, breach=(0.5, 0.5), on=(0.5, 0.5), off=0.5)


def cross(
    boundaries: tuple[Boundary, ...], readings: dict[str, Reading], cohort_index: CohortIndex, windows: int
) -> Crossings:
    """Compares each boundary with the reading of its gauge, in every window and cohort."""
    shape = (windows, len(cohort_index), len(boundaries))
    crossings = Crossings(
        known=np.zeros(shape, bool),
        crossed=np.zeros(shape, bool),
        near=np.zeros(shape, bool),
        values=np.zeros(shape),
        series=np.zeros(shape, int),
    )
    for position, boundary in enumerate(boundaries):
        reading = readings.get(quantity(boundary))
        if reading is None:
            continue
        known = _covered_values(boundary, reading, cohort_index)
        excess, near = _excess_over_limits(boundary, reading, known)
        furthest = excess.argmax(axis=-1)
        crossings.known[..., position] = known.any(axis=-1)
        crossings.crossed[..., position] = pick(excess, furthest) > 0
        crossings.near[..., position] = near.any(axis=-1)
        crossings.values[..., position] = pick(reading.values, furthest)
        crossings.series[..., position] = furthest
    return crossings


def _covered_values(boundary: Boundary, reading: Reading, cohort_index: CohortIndex) -> Bools:
    """Returns the known values that belong to the boundary's feature, check and cohort."""
    covered = np.broadcast_to(reading.known, reading.values.shape).copy()
    for label, wanted in (("feature", boundary.feature), ("check", boundary.check)):
        if wanted is not None:
            covered &= np.array(reading.labels[label]) == wanted
    if boundary.cohort is not None:
        covered &= (np.arange(len(cohort_index)) == cohort_index.find(boundary.cohort))[:, None]
    return covered


def _excess_over_limits(boundary: Boundary, reading: Reading, known: Bools) -> tuple[Floats, Bools]:
    """Returns how far each value is outside the range, which is negative inside, and whether it is near."""
    excess = np.full(known.shape, -np.inf)
    near = np.zeros(known.shape, bool)
    for sign, limit in ((1, boundary.above), (-1, boundary.below)):
        if limit is None:
            continue
        over_limit = np.where(known, sign * (reading.values - limit), -np.inf)
        excess = np.maximum(excess, over_limit)
        tolerance = tuning.NEAR_BOUNDARY * abs(limit) if reading.units is None else reading.units
        near |= over_limit > -tolerance
    return excess, near
