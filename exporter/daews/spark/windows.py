"""The windows of a Spark DataFrame, and their division into parts that one task works on.

A part is a run of small windows, or a span of time within a large one. The division depends only on how many
rows each window has, so neither the frame's partitions nor its order can change a result.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from daews.arrays import Ints, find_sorted, run_starts
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import ID, TIME
from daews.ingest.input_table import RejectionReason
from daews.ingest.sources.validated import ValidationCounts
from daews.ingest.standard_order import in_standard_order
from daews.ingest.validation import validate_rows
from daews.spark import jobs
from daews.spark.source import COUNTS, SparkSource
from daews.windows.grid import WINDOW
from daews.windows.schedules.recorded import (
    GROUP,
    DistributedWindows,
    group_numbers,
    in_runs,
    windows_of_groups,
)

T = TypeVar("T")
PART_VALUES = 8_000_000  # about so many values of the watched columns make a part
_VALUES_OF_A_LIST = 200  # an embedding's or a text's
_PART, _HASH = "daews:part", "daews:hash"


@dataclass(frozen=True)
class SparkWindows(DistributedWindows):
    source: SparkSource
    model: Model
    undated: int  # the time of all rows, if the model has no timestamp
    resolution: int  # of the times
    dated_rows: int  # strays included
    counts: ValidationCounts  # of the frame's rows; the first `reduce` fills it in

    @classmethod
    def of(cls, source: SparkSource, model: Model, counts: ValidationCounts, undated: int = 0) -> Self:
        times = source.count_times(model, undated)
        if times.groups.is_empty():
            first = validate_rows(source.first_rows.first, model, None)
            example = first.examples[0].partition(": ")[2]
            raise InputError(f"{source.name}: no row has a usable time; the first: {example}")
        recorded, rows = windows_of_groups(times.groups, model), int(times.groups["rows"].sum())
        resolution = max(times.resolution, 1)
        return cls(
            **vars(recorded),
            source=source,
            model=model,
            undated=undated,
            resolution=resolution,
            dated_rows=rows,
            counts=counts,
        )

    def reduce(
        self,
        work: Callable[[int, int, pl.DataFrame], T],
        max_windows: int,
        derive: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
    ) -> Iterator[tuple[int, int, Iterable[T]]]:
        plan = _Plan.of(self, max_windows, may_split=derive is None)
        meets_by_id = bool(self.model.id) and bool((plan.parts > 1).any())

        def divide(batch: pl.DataFrame) -> jobs.Numbered:
            rows = plan.with_windows(batch)
            if rows.is_empty():
                return ()
            hashes = rows.drop(WINDOW).hash_rows().alias(_HASH)
            rows = (derive(rows) if derive else rows).with_columns(hashes)
            rows = rows.with_columns(plan.parts_of(rows))
            return _by_number(rows, plan.parts_by_id(rows)) if meets_by_id else _by_part(rows)

        def join_duplicates(number: int, found: list[Any]) -> jobs.Numbered:
            """A duplicate may have another time than its original, but is only found in the same part."""
            earliest = pl.when(pl.col(ID).is_not_null()).then(pl.min(_PART).over(WINDOW, ID))
            return _by_part(pl.concat(found).with_columns(earliest.fill_null(pl.col(_PART))))

        def work_on_part(part: int, found: list[Any]) -> jobs.Numbered:
            first, end = plan.run_of(part)
            rows = pl.concat(found, rechunk=True)
            rows = in_standard_order(rows.drop(_HASH), rows[_HASH])
            return [(part, work(first, end - first, rows.with_columns(pl.col(WINDOW) - first)))]

        blocks = self.source.map_batches(self.model, self.undated, divide)
        for stage in (join_duplicates, work_on_part) if meets_by_id else (work_on_part,):
            blocks = jobs.reduce_by_number(blocks, plan.part_count, _passing_counts(stage))
        results = jobs.results(blocks)
        self._take_counts(next(results)[1])
        return _by_run(plan, results)

    def _take_counts(self, counts: ValidationCounts) -> None:
        lost = self.dated_rows - counts.rows
        if not 0 <= lost <= counts.rejected[RejectionReason.TOO_LONG]:
            raise InputError(
                f"{self.source.name} had {self.dated_rows:,} usable rows, and {counts.rows:,} when it was "
                "read again; read a fixed version of it, or cache it"
            )
        if not self.counts.rows:
            self.counts.add(counts)


@dataclass(frozen=True)
class _Plan:
    """Tells an executor each row's window and part."""

    model: Model
    groups: Ints
    group_windows: Ints
    runs: Ints  # the first window of each run, and then the number of windows
    # By window:
    first_part: Ints
    parts: Ints  # how many it has rows in
    earliest: Ints
    latest: Ints
    resolution: int

    @classmethod
    def of(cls, recorded: SparkWindows, max_windows: int, *, may_split: bool) -> Self:
        model, groups, positions = recorded.model, recorded.groups, recorded.group_windows
        count, firsts = len(recorded.windows), run_starts(positions)
        earliest, latest = np.zeros((2, count), np.int64)
        earliest[positions[firsts]] = np.minimum.reduceat(groups["first"].to_numpy(), firsts)
        latest[positions[firsts]] = np.maximum.reduceat(groups["last"].to_numpy(), firsts)
        values = (
            2
            + len(model.cohorts)
            + sum(_VALUES_OF_A_LIST if each.is_list else 1 for each in model.ingested.values())
        )
        sizes = np.bincount(positions, groups["rows"].to_numpy(), count) * values
        runs = np.array([0, *(end for _, end in in_runs(sizes, PART_VALUES, lambda: max_windows))])
        parts = np.ceil(sizes / PART_VALUES).clip(1, None if may_split else 1).astype(np.int64)
        of_runs = parts[runs[:-1]]
        first_part = np.repeat(np.cumsum(of_runs) - of_runs, np.diff(runs))
        numbers = groups[GROUP].to_numpy()
        return cls(model, numbers, positions, runs, first_part, parts, earliest, latest, recorded.resolution)

    @property
    def part_count(self) -> int:
        return int(self.first_part[-1] + self.parts[-1])

    def run_of(self, part: int) -> tuple[int, int]:
        run = int(self.first_part[self.runs[:-1]].searchsorted(part, "right")) - 1
        return int(self.runs[run]), int(self.runs[run + 1])

    def with_windows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Leaves out the rows that are in no window."""
        times = batch[TIME].to_numpy()
        groups, known = find_sorted(self.groups, group_numbers(times, times, self.model))
        rows = batch if known.all() else batch.filter(known)
        return rows.with_columns(pl.Series(WINDOW, self.group_windows[groups[known]], pl.Int64))

    def parts_of(self, rows: pl.DataFrame) -> pl.Series:
        """A large window is cut into equal spans of time. Rows of one instant are spread by their hashes."""
        windows = rows[WINDOW].to_numpy()
        parts, count = self.first_part[windows], self.parts[windows]
        if (count > 1).any():
            within_instant = rows[_HASH].to_numpy() / 2.0**64 * self.resolution
            since = rows[TIME].to_numpy() - self.earliest[windows] + within_instant
            shares = since / (self.latest - self.earliest + self.resolution)[windows]
            parts += (shares * count).astype(np.int64).clip(0, count - 1)
        return pl.Series(_PART, parts)

    def parts_by_id(self, rows: pl.DataFrame) -> pl.Series:
        """Divides each window into as many parts, but so that rows with the same id are in the same one."""
        windows, hashes = rows[WINDOW].to_numpy(), (rows[ID].hash() // 2).cast(pl.Int64).to_numpy()
        by_id = self.first_part[windows] + hashes % self.parts[windows]
        return pl.Series(np.where(rows[ID].is_null(), rows[_PART], by_id))


def _by_part(rows: pl.DataFrame) -> jobs.Numbered:
    return _by_number(rows.drop(_PART), rows[_PART])


def _by_number(rows: pl.DataFrame, numbers: pl.Series) -> jobs.Numbered:
    key = "daews:number"
    found = rows.with_columns(numbers.alias(key)).partition_by(key, as_dict=True, include_key=False)
    return ((number, each) for (number,), each in found.items())


def _passing_counts(
    stage: Callable[[int, list[Any]], jobs.Numbered],
) -> Callable[[int, list[Any]], jobs.Numbered]:
    def work(number: int, found: list[Any]) -> jobs.Numbered:
        if number != COUNTS:
            return stage(number, found)
        total = ValidationCounts()
        for counts in sorted(found, key=lambda counts: counts.examples):
            total.add(counts)
        return [(COUNTS, total)]

    return work


def _by_run(plan: _Plan, results: Iterator[tuple[int, T]]) -> Iterator[tuple[int, int, Iterable[T]]]:
    """A run without rows has no results. Those of a run must be read before the next run is asked for."""
    found = groupby(results, lambda result: plan.run_of(result[0]))
    waiting = next(found, None)
    for first, end in pairwise(plan.runs.tolist()):
        if waiting and waiting[0] == (first, end):
            yield first, end, (value for _, value in waiting[1])
            waiting = next(found, None)
        else:
            yield first, end, ()
