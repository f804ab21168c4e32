"""Level 4: an exported quantity has left its configured range."""

from dataclasses import dataclass, field

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick
from daews.checkpoint.record import Storable
from daews.config.nearest import suggest
from daews.config.schema import Boundary, Model
from daews.levels.persistence import Thresholds
from daews.levels.records import ReadingRecord
from daews.windows.cohorts import CohortIndex

LEVEL_FACTOR = 2  # persistence gives a crossed boundary level 2, which is shown as level 4
_NEAR = 0.1  # of the limit; for a column's own values, one standard deviation


@dataclass(frozen=True)
class Reading(Storable, record=ReadingRecord):
    """A gauge in each window, as [window, cohort, series]."""

    values: Floats
    known: Bools
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each series
    units: Floats | None = None  # of each series, if it is in a column's units
    shown: Bools | None = None  # where it is exported, if not wherever it is known


@dataclass(frozen=True)
class Crossings:
    """Shaped [window, cohort, boundary]."""

    known: Bools
    crossed: Bools
    near: Bools
    values: Floats  # of the series that is furthest out
    series: Ints


def quantity(boundary: Boundary) -> str:
    return "daews_" + boundary.quantity.removeprefix("daews_")


def unknown_cohorts(model: Model, cohort_index: CohortIndex) -> list[str]:
    """A cohort may yet appear, so a boundary or a pause on an unknown one is no error; but often a slip."""
    named = [("boundary", each.cohort) for each in (*model.boundaries, *model.outcome_boundaries)]
    named += [("pause", cohort) for pause in model.pauses for cohort in pause.cohorts]
    return [
        f"A {what} names the cohort {cohort!r}, which has had no rows; {suggest(cohort, cohort_index.names)}"
        for what, cohort in dict.fromkeys(named)
        if cohort is not None and cohort_index.find(cohort) is None
    ]


def thresholds(stabilisation: int) -> Thresholds:
    """A crossing raises at once, and ends after a stabilisation interval inside the range."""
    return Thresholds(1, 1, stabilisation, (0.5, 0.5), (0.5, 0.5), 0.5)


def cross(
    boundaries: tuple[Boundary, ...], readings: dict[str, Reading], cohort_index: CohortIndex, windows: int
) -> Crossings:
    shape = (windows, len(cohort_index), len(boundaries))
    flags = np.zeros((3, *shape), bool)
    found = Crossings(flags[0], flags[1], flags[2], np.zeros(shape), np.zeros(shape, int))
    for at, boundary in enumerate(boundaries):
        if (reading := readings.get(quantity(boundary))) is None:
            continue
        known = np.broadcast_to(reading.known, reading.values.shape).copy()
        for label, wanted in (("feature", boundary.feature), ("check", boundary.check)):
            if wanted is not None:
                known &= np.array(reading.labels[label]) == wanted
        if boundary.cohort is not None:
            known &= (np.arange(len(cohort_index)) == cohort_index.find(boundary.cohort))[:, None]
        beyond, near = np.full(known.shape, -np.inf), np.zeros(known.shape, bool)
        for sign, limit in ((1, boundary.above), (-1, boundary.below)):
            if limit is not None:
                gap = np.where(known, sign * (reading.values - limit), -np.inf)
                beyond = np.maximum(beyond, gap)
                near |= gap > -(_NEAR * abs(limit) if reading.units is None else reading.units)
        worst = beyond.argmax(axis=-1)
        found.known[..., at], found.near[..., at] = known.any(axis=-1), near.any(axis=-1)
        found.crossed[..., at] = pick(beyond, worst) > 0
        found.values[..., at], found.series[..., at] = pick(reading.values, worst), worst
    return found
