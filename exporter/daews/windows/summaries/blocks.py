"""Cuts the summary of a reference into blocks, so that a fit's memory does not grow with the model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import polars as pl

from daews.config.schema import Model
from daews.ingest.array_spool import ArraySpool
from daews.ingest.spool import Spool
from daews.windows.grid import WINDOW
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.device_observations import DeviceObservations
from daews.windows.summaries.partial import PartialSummary, RowsOrSummary, summarise_chunks
from daews.windows.summaries.summarise import ClosedWindows, SummariserState, summarise
from daews.windows.summaries.summary import BY_COLUMN, MERGING, Summary

BLOCK_VALUES = 2_500_000  # in one array of a block; a fit holds about a dozen such arrays at once
MAX_WHOLE_VALUES = 16_000_000  # a summary with more bin counts is spooled
_BLOCKS_SUMMARISED_AT_ONCE = 2


def blocks(count: int, values_each: int) -> list[slice]:
    """Cuts `count` things into runs that have about BLOCK_VALUES values, and at least one thing."""
    size = _block_size(values_each)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def column_blocks(count: int, shape: tuple[int, ...]) -> list[slice]:
    """Cuts `count` columns or signals into blocks. `shape` is that of the summary's counts."""
    return blocks(count, values_per_column(shape))


def values_per_column(shape: tuple[int, ...]) -> int:
    windows, cohorts, _, width = shape
    return max(windows, width) * cohorts * width  # each cell also has a covariance matrix of its bins


def window_blocks(shape: tuple[int, ...]) -> list[slice]:
    windows, cohorts, histograms, width = shape
    return blocks(windows, cohorts * histograms * width // _BLOCKS_SUMMARISED_AT_ONCE)


def cohort_blocks(shape: tuple[int, ...]) -> list[slice]:
    """`shape` is that of the summary's waves."""
    windows, cohorts, terms = shape
    return blocks(cohorts, windows * terms)


class ReferenceSummary(NamedTuple):
    """The arrays of a large one are spooled, and read by slices."""

    summary: Summary
    observations: list[tuple[slice, DeviceObservations]]  # for runs of windows, each numbered from 0

    @classmethod
    def of(cls, closed: ClosedWindows) -> "ReferenceSummary":
        return cls(closed.summary, [(slice(None), closed.device_observations)])

    def device_observations(self) -> Iterator[tuple[slice, DeviceObservations]]:
        for run, kept in self.observations:
            yield run, DeviceObservations(*(array[:] for array in vars(kept).values()))


def summarise_in_blocks(
    model: Model,
    basis: Basis,
    summariser: SummariserState,
    count: int,
    chunks: Iterable[pl.DataFrame],
    devices: int = 0,
) -> ReferenceSummary:
    """Summarises a reference's windows, each of which has up to about this many devices."""
    values_of_devices = devices * len(basis.numeric)
    if _fits_in_memory(basis, summariser, count) and count * values_of_devices <= MAX_WHOLE_VALUES:
        return ReferenceSummary.of(summarise(model, basis, summariser, count, chunks))

    rows = Spool(WINDOW)
    for chunk in chunks:
        summariser.cohort_index.place(chunk, model)  # a sample may have lacked some cohorts
        rows.add(chunk)

    def renumbered(run: slice) -> Iterable[pl.DataFrame]:
        return (part.with_columns(pl.col(WINDOW) - run.start) for part in rows.read(run.start, run.stop - 1))

    shape = Summary.empty(0, len(summariser.cohort_index), basis).counts.shape
    slices = max(window_blocks((count, *shape[1:])), blocks(count, values_of_devices), key=len)
    runs = ((run.start, run.stop, renumbered(run)) for run in slices)
    return _spooled(model, basis, summariser, count, runs, slices[0].stop)


def merge_in_blocks(
    model: Model,
    basis: Basis,
    summariser: SummariserState,
    count: int,
    runs: Iterable[tuple[int, int, Iterable[PartialSummary]]],
) -> ReferenceSummary:
    """Does the same with summaries from elsewhere. Each run of windows has its first position and its end."""
    if _fits_in_memory(basis, summariser, count):
        parts = (replace(part, offset=first) for first, _, parts in runs for part in parts)
        return ReferenceSummary.of(summarise_chunks(model, basis, summariser, count, parts))
    # The spooled arrays cannot grow, so a cohort that was too rare for the sample only counts for `all`.
    return _spooled(model.model_copy(update={"max_cohorts": 0}), basis, summariser, count, runs)


def _fits_in_memory(basis: Basis, summariser: SummariserState, count: int) -> bool:
    return (
        count * prod(Summary.empty(0, len(summariser.cohort_index), basis).counts.shape[1:])
        <= MAX_WHOLE_VALUES
    )


def _spooled(
    model: Model,
    basis: Basis,
    summariser: SummariserState,
    count: int,
    runs: Iterable[tuple[int, int, Iterable[RowsOrSummary]]],
    run_length: int = 0,
) -> ReferenceSummary:
    like = Summary.empty(0, len(summariser.cohort_index), basis)
    shapes = {name: (count, *getattr(like, name).shape[1:]) for name in MERGING}
    run_length = run_length or window_blocks(shapes["counts"])[0].stop
    by_column = (run_length, shapes["counts"][1], _block_size(values_per_column(shapes["counts"])))
    tiles = dict.fromkeys(BY_COLUMN, by_column) | {
        "waves": (run_length, cohort_blocks(shapes["waves"])[0].stop)
    }
    spool = ArraySpool(all_in_file=True)
    whole = Summary.empty(count, shapes["counts"][1], Basis((), (), 0))
    summary = Summary(
        **{
            name: spool.empty(shapes[name], getattr(like, name).dtype, tiles[name])
            if name in tiles
            else getattr(whole, name)
            for name in MERGING
        }
    )
    observations = []
    for first, end, chunks in runs:
        closed = summarise_chunks(model, basis, summariser, end - first, chunks)
        for name in MERGING:
            getattr(summary, name)[first:end] = getattr(closed.summary, name)
        kept = DeviceObservations(*map(spool.keep, vars(closed.device_observations).values()))
        observations.append((slice(first, end), kept))
    return ReferenceSummary(summary, observations)


def _block_size(values_each: int) -> int:
    return max(BLOCK_VALUES // max(values_each, 1), 1)
