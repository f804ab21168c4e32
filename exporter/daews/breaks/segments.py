"""Finds a step that is confined to a segment: one value or range of a feature that is no cohort.

Each window gives the gap between a segment's rows and the other rows, once the hour of the week, the cohort
and the other features are allowed for. A season moves both alike, so a step in the gap is the segment's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, concatenated, ratio, run_starts
from daews.breaks import tuning
from daews.breaks.records import SegmentDetectorRecord, SegmentRecord
from daews.breaks.steps import StepTest
from daews.checkpoint.record import Storable
from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.ingest.batch import TIME, value_column
from daews.windows.summaries.bins import LARGEST
from daews.windows.summaries.blocks import blocks
from daews.windows.summaries.runs import Runs
from daews.windows.time_zones import wall_clock

_MOST_FITTED_VALUES = 4_500_000
_COPIES_IN_FIT = 4  # about so many of a block's values are held at once
_BLOCK_ROWS = 4000  # so that the arrays of a block stay in the cache
_HOURS_OF_A_WEEK = 168
PLAIN, ADJUSTED = range(2)  # a gap without and with the other features allowed for


@dataclass(frozen=True)
class Segment(Storable, record=SegmentRecord):
    """The rows in which a feature has a value, or lies below or above a limit."""

    feature: str
    relation: str  # "=", "<" or ">"
    value: str

    def __str__(self) -> str:
        return f"{self.feature}{self.relation}{self.value}"

    def holds(self) -> pl.Expr:
        column = pl.col(value_column(self.feature))
        if self.relation == "=":
            return (column == self.value).fill_null(False)
        limit = float(self.value)
        return (column < limit if self.relation == "<" else column > limit).fill_null(False)


class SegmentStep(NamedTuple):
    segment: int
    column: int
    size: float  # signed, in standard deviations of rows
    before: float  # the gap's level before the step
    score: float
    conclusive: bool  # it may raise an episode by itself


class SegmentSums(NamedTuple):
    """Sums over a window's rows. The first group is all rows, and then come the segments."""

    counts: Floats  # [..., group, column]
    sums: Floats  # [..., group, column, plain or adjusted]
    cohort_rows: Floats  # [..., cohort, group]
    cohort_counts: Floats  # [..., cohort, column]
    cohort_sums: Floats  # [..., cohort, column, plain or adjusted]
    totals: Floats  # [..., group, column]: of the values as they came


@dataclass
class SegmentDetector(Storable, record=SegmentDetectorRecord):
    """What the reference says of the features, and each segment's recent gaps."""

    columns: tuple[str, ...]  # the numeric features
    segments: tuple[Segment, ...]
    season: Floats  # [hour of the week, column]: the usual value
    deviations: Floats  # [column]
    adjustment: Floats  # [column, column]: takes from each column what the others explain
    waiting_rows: Floats  # [segment, column]: of thin windows, merged forward
    waiting_gaps: Floats  # [segment, column, plain or adjusted]: their sum
    steps: StepTest

    @classmethod
    def fit(cls, model: Model, columns: Sequence[str], reference: pl.DataFrame) -> Self | None:
        most_rows = min(tuning.SEGMENT_FIT_ROWS, _MOST_FITTED_VALUES // max(len(columns), 1))
        if reference.height > most_rows:
            reference = reference.sample(most_rows, seed=0)
        segments = _segments_of(model, columns, reference)
        if not (segments and columns):
            return None
        hours = _hours(reference, model)
        parts = [
            _without_season(_values(reference, columns[block]), hours, timed=bool(model.timestamp))
            for block in blocks(len(columns), _COPIES_IN_FIT * reference.height)
        ]
        season, deviations, scaled = concatenated(parts, axis=-1)
        precision = np.linalg.inv(scaled.T @ scaled / len(scaled) + tuning.RIDGE * np.eye(len(columns)))
        shape = len(segments), len(columns)
        return cls(
            columns=tuple(columns),
            segments=tuple(segments),
            season=season,
            deviations=deviations,
            adjustment=precision / np.diag(precision),
            waiting_rows=np.zeros(shape),
            waiting_gaps=np.zeros((*shape, 2)),
            steps=StepTest.empty(*shape, 2),
        )

    def sums(
        self, model: Model, rows: pl.DataFrame, windows: Ints, cohorts: Ints, shape: tuple[int, int]
    ) -> SegmentSums:
        """By window. `shape` counts the windows and the cohorts of the first split."""
        keys, hours, count = windows * shape[1] + cohorts, _hours(rows, model), len(self.columns)
        columns = [rows[value_column(name)].to_numpy() for name in self.columns]
        holds = [each.holds().alias(str(at)) for at, each in enumerate(self._categories)]
        categories = rows.select(holds).to_numpy().T if holds else np.zeros((0, rows.height), bool)

        groups = 1 + len(self.segments)
        by_group = np.zeros((shape[0], groups, 4 * count))
        by_cohort = np.zeros((shape[0] * shape[1], groups + 3 * count))
        for first in range(0, rows.height, _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            runs = Runs.of(keys[block])
            values = runs.ordered(np.array([column[block] for column in columns]))
            # Rows come last in this array, where NumPy is fastest.
            table = np.empty((groups + 4 * count, len(runs.order)), np.float32)
            members, terms = table[:groups], table[groups:]
            self._fill_members(members, values, runs.ordered(categories[:, block]))
            self._fill_terms(terms, values, runs.ordered(hours[block]))
            by_cohort[keys[block][runs.first_rows]] += np.add.reduceat(table[:-count], runs.starts, axis=1).T
            block_windows = runs.ordered(windows[block])
            for start, end in pairwise([*run_starts(block_windows).tolist(), len(block_windows)]):
                by_group[block_windows[start]] += members[:, start:end] @ terms[:, start:end].T
        counts, residuals, centred = np.split(by_group, [count, 3 * count], -1)
        cohort_rows, cohort_counts, cohort_sums = np.split(
            by_cohort.reshape(*shape, -1), [groups, groups + count], -1
        )
        return SegmentSums(
            counts,
            residuals.reshape(shape[0], -1, count, 2),
            cohort_rows,
            cohort_counts,
            cohort_sums.reshape(*shape, count, 2),
            centred + counts * self.season.mean(axis=0),
        )

    @property
    def _categories(self) -> list[Segment]:
        """The segments that are one value of a feature. They come before the ranges."""
        return [each for each in self.segments if each.relation == "="]

    @cached_property
    def _ranges(self) -> list[tuple[int, np.ufunc, float]]:
        """Each range's column, comparison and limit."""
        return [
            (
                self.columns.index(each.feature),
                np.less if each.relation == "<" else np.greater,
                float(each.value),
            )
            for each in self.segments[len(self._categories) :]
        ]

    def _fill_members(self, members: Floats, values: Floats, categories: Bools) -> None:
        """Sets [group, row] to 1 where the row is in the group, and else to 0."""
        members[0] = 1
        members[1 : 1 + len(categories)] = categories
        for out, (column, compare, limit) in zip(members[1 + len(categories) :], self._ranges, strict=True):
            out[:] = compare(values[column], limit)

    def _fill_terms(self, terms: Floats, values: Floats, hours: Ints) -> None:
        """Takes [column, row]. Sets whether each value is known, its two residuals, and the value centred."""
        count, limit = len(self.columns), tuning.LARGEST_RESIDUAL
        known, residuals, centred = terms[:count], terms[count:-count], terms[-count:]
        # Single precision is enough for a value once its column's level is taken off.
        levels = self.season.mean(axis=0)
        centred[:] = (values - levels[:, None]).clip(-LARGEST, LARGEST)
        missing = np.isnan(centred)
        known[:] = ~missing
        season = (self.season - levels).T.astype(np.float32).take(hours, axis=1)
        deviations = np.where(self.deviations > 0, self.deviations, np.inf).astype(np.float32)[:, None]
        with np.errstate(over="ignore"):
            plain = ((centred - season) / deviations.clip(1 / LARGEST)).clip(-10, 10)
        plain[missing] = centred[missing] = 0
        plain.clip(-limit, limit, out=residuals[::2])
        adjusted = (self.adjustment.T.astype(np.float32) @ plain).clip(-limit, limit)
        np.multiply(adjusted, known, out=residuals[1::2])

    def update(self, window: SegmentSums, sound: Bools) -> list[SegmentStep]:
        """Takes in one window, in which the columns that are not `sound` have a fault."""
        counts, cohort_means = (
            window.counts[..., None],
            ratio(window.cohort_sums, window.cohort_counts[..., None]),
        )
        mix = ratio(window.cohort_rows, window.cohort_rows.sum(axis=0))
        inside = ratio(window.sums, counts) - np.einsum("cg,cjk->gjk", mix, cohort_means)
        # That is the gap from a mean which includes the segment, so it is too small by the segment's share.
        others = 1 - ratio(counts[1:], counts[0])
        weights = window.counts[1:] * sound * (others[..., 0] > tuning.SMALLEST_REST)
        self.waiting_rows = self.waiting_rows + weights
        self.waiting_gaps = self.waiting_gaps + ratio(inside[1:], others) * weights[..., None]
        ready = self.waiting_rows >= tuning.SEGMENT_ROWS
        gaps = np.where(ready[..., None], ratio(self.waiting_gaps, self.waiting_rows[..., None]), np.nan)
        self.waiting_rows[ready] = self.waiting_gaps[ready] = 0
        (steps,) = self.steps.update(gaps, (tuning.LASTING_STEP_WINDOWS,))

        # A step in one column also moves what it explains of the others, but not their plain gaps.
        large = (np.abs(steps.sizes) >= tuning.SEGMENT_EFFECT).all(axis=-1) & (steps.sizes.prod(axis=-1) > 0)
        own_range = np.equal.outer([each.feature for each in self.segments], self.columns)
        scores = steps.scores.max(axis=-1) * large * ~own_range
        # The thresholds rise with the number of tests, as Bonferroni's would.
        correction = 2 * np.log(scores.size)
        is_category = np.array([each.relation == "=" for each in self.segments])
        # A season changes who falls into a range, so a step in one is too weak a sign to raise anything.
        conclusive = (scores**2 >= tuning.SEGMENT_SCORE**2 + correction) & is_category[:, None]
        found = []
        for column in np.flatnonzero(scores.max(axis=0) ** 2 >= tuning.NAMING_SCORE**2 + correction).tolist():
            best = int(np.lexsort([scores[:, column], conclusive[:, column]])[-1])
            cell = best, column
            size, before = steps.sizes[*cell, PLAIN], steps.levels[*cell, PLAIN]
            found.append(
                SegmentStep(*cell, float(size), float(before), float(scores[cell]), bool(conclusive[cell]))
            )
        return sorted(found, key=lambda each: -each.score)


def _segments_of(model: Model, columns: Sequence[str], reference: pl.DataFrame) -> list[Segment]:
    """The frequent categories first, and then each numeric feature's lowest and highest quarter."""
    categories, ranges = [], []
    for name, feature in model.features.items():
        if name in (*model.cohorts, *model.hidden) or not len(
            values := reference[value_column(name)].drop_nulls()
        ):
            continue
        if feature.type == "categorical":
            counted = values.rename("value").value_counts().sort("count", "value", descending=[True, False])
            common = counted.filter(
                pl.col("count") >= max(model.min_rows, tuning.SMALLEST_SEGMENT * len(values))
            )
            categories += [Segment(name, "=", value) for value in common["value"].head(tuning.MOST_SEGMENTS)]
        elif feature.type == "numeric" and len(columns) > 1:
            low, high = np.quantile(values.to_numpy(), [0.25, 0.75])
            ranges += [Segment(name, "<", f"{low:.3g}"), Segment(name, ">", f"{high:.3g}")]
    return [*categories, *ranges][: tuning.MOST_SEGMENT_SERIES // max(len(columns), 1)]


def _values(rows: pl.DataFrame, columns: Sequence[str]) -> Floats:
    values: Floats = rows.select(map(value_column, columns)).to_numpy().clip(-LARGEST, LARGEST)
    return values


def _hours(rows: pl.DataFrame, model: Model) -> Ints:
    return wall_clock(rows[TIME].to_numpy(), model.timezone) // HOUR % _HOURS_OF_A_WEEK


def _without_season(values: Floats, hours: Ints, *, timed: bool) -> tuple[Floats, Floats, Floats]:
    """Returns each column's mean by hour of the week, its deviation, and its scaled residuals."""
    known = ~np.isnan(values)
    means = ratio(np.nansum(values, axis=0), known.sum(axis=0))
    centred = np.where(known, values - means, 0)
    deviations = np.sqrt(ratio((centred**2).sum(axis=0), known.sum(axis=0)))
    season = np.zeros((_HOURS_OF_A_WEEK, len(means)))
    for cycle in (24, _HOURS_OF_A_WEEK) if timed else ():
        slots, rest = np.arange(_HOURS_OF_A_WEEK) % cycle, (centred - season[hours]) * known
        season += _means_by(hours % cycle, rest, known, cycle)[slots]
    return season + means, deviations, ratio(centred - season[hours], deviations).clip(-3, 3) * known


def _means_by(slots: Ints, values: Floats, known: Bools, count: int) -> Floats:
    """Each slot's mean, shrunk towards 0 by as much as the slots' differences are noise."""
    sums, rows = (
        np.array([np.bincount(slots, column, count) for column in each.T]).T for each in (values, known)
    )
    means = ratio(sums, rows)
    noise = ratio(
        ((values - means[slots]) ** 2 * known).sum(axis=0), known.sum(axis=0) - (rows > 0).sum(axis=0)
    )
    signal = np.maximum((means**2).mean(axis=0) - ratio(noise, rows.mean(axis=0)), 0)
    return means * ratio(signal * rows, signal * rows + noise)
