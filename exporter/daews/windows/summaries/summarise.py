"""Turns rows into summaries, a chunk at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, run_starts
from daews.checkpoint.component import Component
from daews.config.schema import Model
from daews.ingest.batch import DEVICE, NO_COHORT, TIME, Flaw, cohort_column, flaw_column, value_column
from daews.ingest.validation import add_missing_columns
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.records import SummariserStateRecord
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import CategoryBins
from daews.windows.summaries.device_observations import DeviceIndex, DeviceObservations
from daews.windows.summaries.embedding import EmbeddedRows, EmbeddingSpace
from daews.windows.summaries.joint import JointFeatures
from daews.windows.summaries.row_order import DuplicateFilter, PreviousRows, ValueSteps, reordered
from daews.windows.summaries.runs import Runs
from daews.windows.summaries.summary import MERGING, RowCount, Summary, ValueCount

PLACES = "places"  # the column that holds a row's cohort in each split
BUCKET, BUCKETS = "bucket", 128  # devices are hashed into buckets: the column's name, and their number
_CHUNK_CELLS = 300_000  # values that are in memory at once
_TERMS_AT_ONCE = 200_000  # a row has hundreds of terms, and this many stay in the processor's cache
_FLAWS = {
    ValueCount.MISSING: Flaw.MISSING,
    ValueCount.TYPE: Flaw.TYPE,
    ValueCount.RANGE: Flaw.RANGE,
    ValueCount.ABSENT: Flaw.ABSENT,
}


@dataclass
class SummariserState(Component, record=SummariserStateRecord):
    """What summarising remembers from one window to the next."""

    cohort_index: CohortIndex
    streams: PreviousRows  # the last row of each device or cohort
    devices: DeviceIndex = field(default_factory=DeviceIndex)
    cohort_overflow: int = 0  # rows whose cohort was past the limit
    device_overflow: int = 0  # rows whose device was past the limit


@dataclass
class ClosedWindows:
    """All that is kept of the rows of some closed windows."""

    summary: Summary
    device_observations: DeviceObservations
    unseen: dict[tuple[int, int], str]  # a frequent unseen value, by window and column
    # With `version`, what `answers_of` keeps of each chunk, so that predictions can be split by release.
    answers: list[pl.DataFrame] = field(default_factory=list)

    def answered(self, model: Model) -> pl.DataFrame:
        """Returns `answers` as one table, which has its columns even if there are no rows."""
        if not self.answers:
            no_rows = add_missing_columns(pl.DataFrame(schema=dict.fromkeys((WINDOW, TIME), pl.Int64)), model)
            self.answers = [answers_of(no_rows, np.zeros((len(model.cohorts), 0)), model)]
        elif len(self.answers) > 1:
            self.answers = [pl.concat(self.answers)]
        return self.answers[0]

    def __getitem__(self, windows: slice) -> "ClosedWindows":
        first, end = np.searchsorted(self.device_observations.windows, [windows.start, windows.stop])
        observations = self.device_observations[first:end]
        observations = replace(observations, windows=observations.windows - windows.start)
        unseen = {
            (window - windows.start, column): value
            for (window, column), value in self.unseen.items()
            if windows.start <= window < windows.stop
        }
        inside = pl.col(WINDOW).is_between(windows.start, windows.stop, "left")
        answers = [part.filter(inside).with_columns(pl.col(WINDOW) - windows.start) for part in self.answers]
        return ClosedWindows(self.summary[windows], observations, unseen, answers)


@dataclass(frozen=True)
class _Rows:
    """A chunk as numbers, without its duplicates. Rows run along the last axis."""

    times: Ints
    values: Floats  # [numeric column, row]
    placed: Ints  # [histogram, row]: the bin in each histogram of `Summary.counts`
    scores: Floats  # [numeric column, row]: normal scores
    jumps: Floats | None  # [numeric column, row]
    embedded: dict[int, EmbeddedRows]
    reordered: Bools
    marks: dict[ValueCount, tuple[Ints, Bools]]  # the columns that have such values, and which rows do


def summarise(
    model: Model, basis: Basis, summariser: SummariserState, count: int, chunks: Iterable[pl.DataFrame]
) -> ClosedWindows:
    """Summarises `count` windows. `chunks` hold their rows in order of arrival, each with its window."""
    device_observations = DeviceObservations.empty(max(len(model.cohorts), 1), len(basis.numeric))
    closed = ClosedWindows(Summary.empty(count, len(summariser.cohort_index), basis), device_observations, {})
    duplicates = DuplicateFilter(model)
    observations = [device_observations]
    cells_per_row = len(basis.names) + 100 * len(basis.spaces) + 4  # an embedding costs as 100 columns do
    size = max(_CHUNK_CELLS // cells_per_row, 500)
    for chunk in chunks:
        if chunk.is_empty():
            continue
        rows = add_missing_columns(chunk, model)
        repeated = duplicates.find(rows)
        for first in range(0, rows.height, size):
            part = slice(first, first + size)
            _add_rows(closed, observations, rows[part], repeated[part], model, basis, summariser)
    closed.device_observations = DeviceObservations.merged(observations)
    return closed


def _add_rows(
    closed: ClosedWindows,
    observations: list[DeviceObservations],
    frame: pl.DataFrame,
    repeated: Bools,
    model: Model,
    basis: Basis,
    summariser: SummariserState,
) -> None:
    """Adds some rows to `closed`, and what they show of their devices to `observations`."""
    windows = frame[WINDOW].to_numpy()
    cohorts = summariser.cohort_index.place(frame, model)
    summary = closed.summary = closed.summary.widened(len(summariser.cohort_index))
    if repeated.any():
        duplicates = summary.row_tallies[..., RowCount.DUPLICATE]
        np.add.at(duplicates[:, 0], windows[repeated], 1)
        for split in cohorts[:, repeated]:
            np.add.at(duplicates, (windows[repeated], split), split > 0)
        frame, windows, cohorts = frame.filter(~repeated), windows[~repeated], cohorts[:, ~repeated]
        if frame.is_empty():
            return
    if model.cohorts and not cohorts.all():
        has_value = frame.select(pl.col(list(map(cohort_column, model.cohorts))) != NO_COHORT).to_numpy().T
        summariser.cohort_overflow += int(((cohorts == 0) & has_value).any(axis=0).sum())
    if model.version:
        closed.answers.append(answers_of(frame, cohorts, model))
    rows = _to_numbers(frame, model, basis, summariser.streams)
    _add_to_summary(summary, rows, windows, cohorts, basis)
    for column, marks in zip(*rows.marks[ValueCount.UNSEEN], strict=True):
        unseen = frame.select(WINDOW, value=value_column(basis.names[column])).filter(marks)
        for window, value in unseen.group_by(WINDOW).agg(pl.col("value").mode().min()).iter_rows():
            closed.unseen.setdefault((window, int(column)), value)
    if model.device:
        devices = summariser.devices.place(frame[DEVICE], model.max_devices)
        summariser.device_overflow += int((devices < 0).sum()) - frame[DEVICE].null_count()
        known = ~np.isnan(rows.scores)
        # A device whose predictions move with a new release has not drifted.
        known[np.isin(basis.numeric, basis.positions(model.per_release))] = False
        scores = np.where(known, rows.scores, np.float32(0))
        by_row = DeviceObservations(windows, devices, rows.times, cohorts, scores, known.astype(np.float32))
        observations.append(by_row if devices.min() >= 0 else by_row[np.flatnonzero(devices >= 0)])
        # Merging only when the entries have tripled keeps the total time in proportion to the rows.
        if sum(map(len, observations)) > 3 * len(observations[0]):
            observations[:] = [DeviceObservations.merged(observations)]


def _add_to_summary(summary: Summary, rows: _Rows, windows: Ints, cohorts: Ints, basis: Basis) -> None:
    """Adds each row to its cohort in every split, and once to `all`. `cohorts` is [split, row]."""
    for split, members in enumerate(cohorts):
        runs = Runs.of(windows * summary.rows.shape[1] + members)
        parts = _reduce(rows, runs, basis)
        window, cohort = windows[runs.first_rows], members[runs.first_rows]
        named = cohort > 0
        summary.merge_in(window[named], cohort[named], {name: part[named] for name, part in parts.items()})
        if split == 0:
            firsts = run_starts(window)
            whole = {name: MERGING[name][0].reduceat(part, firsts) for name, part in parts.items()}
            summary.merge_in(window[firsts], 0, whole)


def answers_of(frame: pl.DataFrame, cohorts: Ints | Floats, model: Model) -> pl.DataFrame:
    """Keeps each row's window, its cohorts, its device's bucket and the columns that a release affects."""
    places = pl.Series(PLACES, np.ascontiguousarray(cohorts.T, np.int16))
    values = map(value_column, model.per_release)
    return frame.select(pl.col(WINDOW).cast(pl.Int64), places, *buckets_of(frame), *values)


def buckets_of(rows: pl.DataFrame) -> list[pl.Series]:
    """Returns the column of the devices' buckets, if there are devices. A row with none is hashed by time."""
    if BUCKET in rows:
        return [rows[BUCKET].fill_null(0)]
    if DEVICE not in rows:
        return []
    hashes = pl.when(pl.col(DEVICE).is_null()).then(pl.col(TIME).hash()).otherwise(pl.col(DEVICE).hash())
    return rows.select((hashes % BUCKETS).cast(pl.UInt8).alias(BUCKET)).get_columns()


def _to_numbers(frame: pl.DataFrame, model: Model, basis: Basis, previous_rows: PreviousRows) -> _Rows:
    embedded = basis.embed(frame)
    times, values = frame[TIME].to_numpy(), basis.values(frame, embedded)
    placed = basis.place(frame, values)
    scores = basis.scores(placed)
    error_bin = np.full(frame.height, basis.width, np.uint8)
    if basis.joint:
        errors = basis.joint.errors(scores, times)
        error_bin[:] = np.where(np.isnan(errors), basis.width, basis.joint.error_bins.place(errors))
    steps = previous_rows.add_rows(frame, values, model)
    marks = _mark_values(frame, basis, steps, embedded, placed)
    regions = [space.place(embedded[space.column], basis.width).astype(np.uint8) for space in basis.spaces]
    return _Rows(
        times,
        values,
        np.vstack([placed, *regions, error_bin]),
        scores,
        basis.jump_limits.jumps(steps) if basis.jump_limits else None,
        embedded,
        reordered(frame, model),
        marks,
    )


def _mark_values(
    frame: pl.DataFrame, basis: Basis, steps: ValueSteps, embedded: dict[int, EmbeddedRows], placed: Ints
) -> dict[ValueCount, tuple[Ints, Bools]]:
    """Finds the values that each `ValueCount` counts, in the form of `_Rows.marks`."""

    def marked_columns(columns: Ints, marks: Bools) -> tuple[Ints, Bools]:
        marked = marks.any(axis=1)
        return columns[marked], marks[marked]

    columns = np.arange(len(basis.names))
    flaws = np.array([frame.get_column(flaw_column(name)).to_numpy() for name in basis.names])
    for column, vectors in embedded.items():
        flaws[column, vectors.misshapen] = Flaw.TYPE
    flawed, flaws = marked_columns(columns, flaws)
    resting = np.zeros_like(steps.flat)
    if basis.resting is not None and basis.resting.any():
        resting = steps.flat & np.take_along_axis(basis.resting, placed[basis.numeric], axis=1)
    unseen = np.zeros((len(columns), frame.height), bool)
    for column, (name, bins) in enumerate(zip(basis.names, basis.bins, strict=True)):
        if isinstance(bins, CategoryBins) and bins.known:
            unseen[column] = (~frame[value_column(name)].is_in(bins.known)).fill_null(False).to_numpy()
    return {tally: marked_columns(flawed, flaws == flaw) for tally, flaw in _FLAWS.items()} | {
        ValueCount.UNSEEN: marked_columns(columns, unseen),
        ValueCount.STEPS: marked_columns(basis.numeric, steps.taken),
        ValueCount.FLAT: marked_columns(basis.numeric, steps.flat & ~resting),
        ValueCount.RESTING: marked_columns(basis.numeric, resting),
        ValueCount.STEEP: marked_columns(basis.numeric, steps.steep),
    }


def _reduce(rows: _Rows, runs: Runs, basis: Basis) -> dict[str, Floats]:
    """Returns the fields of a `Summary` for each run of rows."""
    count, columns, slots = len(runs), len(basis.names), basis.width + 1
    first_slot = runs.numbers * slots
    counts = np.empty((count, len(rows.placed), basis.width), np.float32)
    for histogram, placed in enumerate(rows.placed):
        counted = np.bincount(first_slot + placed, minlength=count * slots)
        counts[:, histogram] = counted.reshape(count, slots)[:, :-1]
    reordered_rows = runs.count(rows.reordered[None])[:, 0]
    parts: dict[str, Floats] = {
        "row_tallies": np.stack([runs.sizes, np.zeros(count), reordered_rows], axis=1),
        "value_tallies": np.zeros((count, columns, len(ValueCount)), np.float32),
        "counts": counts,
        "newest": np.maximum.reduceat(runs.ordered(rows.times), runs.starts).astype(np.float64),
    }
    for tally, (marked, marks) in rows.marks.items():
        if len(marked):
            parts["value_tallies"][:, marked, tally] = runs.count(marks)
    values = runs.ordered(rows.values)
    for name in ("low", "high", "totals"):
        if name == "totals":
            np.copyto(values, 0, where=np.isnan(values))
        merge, nothing = MERGING[name]
        parts[name] = np.full((count, columns), nothing, np.float64)
        parts[name][:, basis.numeric] = merge.reduceat(values, runs.starts, axis=1).T
    if rows.jumps is not None:
        parts["value_tallies"][:, basis.numeric, ValueCount.JUMPS] = runs.count(rows.jumps != 0)
        parts["jumps"] = np.zeros((count, columns))
        parts["jumps"][:, basis.numeric] = np.add.reduceat(runs.ordered(rows.jumps), runs.starts, axis=1).T
    if sum(basis.terms):
        parts["waves"] = np.zeros((count, sum(basis.terms)), np.float32)
        joint, spaces = basis.split_terms(parts["waves"])
        if basis.joint:
            _add_joint_sums(joint, basis.joint, rows.scores, runs)
        for sums, space in zip(spaces, basis.spaces, strict=True):
            _add_embedding_sums(sums, space, rows.embedded[space.column], runs)
    return parts


def _add_joint_sums(sums: Floats, joint: JointFeatures, scores: Floats, runs: Runs) -> None:
    blocks = runs.blocks()
    # The row that pads blocks has no values, so it adds nothing.
    scores = np.pad(scores, [(0, 0), (0, 1)], constant_values=np.nan)
    step = max(_TERMS_AT_ONCE // (2 * len(scores) * blocks.rows.shape[1] + joint.values_per_block), 1)
    for first in range(0, len(blocks.runs), step):
        part = slice(first, first + step)
        _add_to_runs(sums, blocks.runs[part], joint.sums(scores.take(blocks.rows[part], axis=1, mode="wrap")))


def _add_embedding_sums(sums: Floats, space: EmbeddingSpace, embedded: EmbeddedRows, runs: Runs) -> None:
    step = _TERMS_AT_ONCE // sums.shape[1]
    for first in range(0, len(runs.order), step):
        chosen = runs.order[first : first + step]
        _add_to_runs(sums, runs.numbers[chosen], space.terms(embedded, chosen).T)


def _add_to_runs(sums: Floats, runs: Ints, terms: Floats) -> None:
    """Adds each row of `terms` to the sums of its run. The runs are in order."""
    firsts = run_starts(runs)
    sums[runs[firsts]] += terms if len(firsts) == len(runs) else np.add.reduceat(terms, firsts)
