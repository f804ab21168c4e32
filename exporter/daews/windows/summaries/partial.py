"""Summaries that another process makes of some rows, and how they merge with those that are made here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.schema import Model
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.device_observations import DeviceObservations
from daews.windows.summaries.row_order import DuplicateFilter, PreviousRows, series_columns
from daews.windows.summaries.summarise import ClosedWindows, SummariserState, summarise
from daews.windows.summaries.summary import MERGING, Summary, ValueCount

_OF_STEPS = [ValueCount.STEPS, ValueCount.FLAT, ValueCount.STEEP, ValueCount.RESTING, ValueCount.JUMPS]


@dataclass(frozen=True)
class PartialSummary:
    """The summary of a run of rows in time order, from some windows or from a part of one.

    It is made without the monitor's state. So it has positions of its own for cohorts and devices, and it
    lacks the step into each series' first row, which is taken when it is merged.
    """

    closed: ClosedWindows
    cohort_index: CohortIndex
    devices: pl.Series  # their names, by position
    cohort_overflow: int
    device_overflow: int
    first_rows: pl.DataFrame  # of each series
    last_rows: pl.DataFrame
    offset: int = 0  # the position of its first window among those that it is merged into

    @property
    def windows(self) -> slice:
        return slice(self.offset, self.offset + len(self.closed.summary.rows))

    def cohorts_in(self, cohort_index: CohortIndex, model: Model) -> Ints:
        """Returns its cohorts' positions in another index, and adds the new ones. One left out gets 0."""
        return cohort_index.place_cohorts(self.cohort_index, self.closed.summary.rows.sum(axis=0), model)


RowsOrSummary = pl.DataFrame | PartialSummary


def with_room(model: Model, known_cohorts: int) -> Model:
    """Raises the limits, since a process without the monitor's state cannot know who has a position."""
    room = {"max_cohorts": model.max_cohorts + known_cohorts, "max_devices": 2 * model.max_devices}
    return model.model_copy(update=room)


class PartialSummariser:
    """Makes one `PartialSummary` of rows, or of smaller partial summaries. Both come in time order."""

    def __init__(self, model: Model, basis: Basis, known: CohortIndex) -> None:
        self.model = with_room(model, len(known))
        cohort_index = CohortIndex(list(known.names), list(known.splits))
        self.state = SummariserState(cohort_index, PreviousRows(np.empty((len(basis.numeric), 0))))
        self._duplicates = DuplicateFilter(model)
        self._first_rows = self._last_rows = pl.DataFrame()

    @classmethod
    def summarise(
        cls, model: Model, basis: Basis, known: CohortIndex, count: int, rows: pl.DataFrame
    ) -> PartialSummary:
        summariser = cls(model, basis, known)
        summariser.note_ends(rows)
        return summariser.result(summarise(summariser.model, basis, summariser.state, count, [rows]))

    def note_ends(self, chunk: RowsOrSummary) -> None:
        """Keeps the first and the last row of each series."""
        if isinstance(chunk, PartialSummary):
            first, last = chunk.first_rows, chunk.last_rows
        else:
            repeated = self._duplicates.find(chunk)
            first = last = chunk.filter(~repeated) if repeated.any() else chunk
        model, columns = self.model, series_columns(self.model)
        most = min(
            model.max_devices, model.max_devices if model.device else model.max_cohorts ** len(columns)
        )
        first, last = pl.concat([self._first_rows, first]), pl.concat([self._last_rows, last])
        if columns:
            first = first.filter(pl.struct(columns).hash().is_first_distinct())
            last = last.filter(pl.struct(columns).hash().is_last_distinct())
        self._first_rows = first.head(most)
        self._last_rows = last.tail(most)

    def result(self, closed: ClosedWindows) -> PartialSummary:
        state = self.state
        overflows = state.cohort_overflow, state.device_overflow
        return PartialSummary(
            closed, state.cohort_index, state.devices.names, *overflows, self._first_rows, self._last_rows
        )


def summarise_chunks(
    model: Model, basis: Basis, summariser: SummariserState, count: int, chunks: Iterable[RowsOrSummary]
) -> ClosedWindows:
    """Does what `summarise` does, for chunks that may be partial summaries in place of rows."""
    merged: ClosedWindows | None = None

    def rows() -> Iterator[pl.DataFrame]:
        nonlocal merged
        for chunk in chunks:
            if isinstance(chunk, PartialSummary):
                merged = merged or summarise(model, basis, summariser, count, [])
                _merge_part(merged, chunk, model, summariser)
                _add_first_steps(merged, chunk, model, basis, summariser)
            else:
                yield chunk

    closed = summarise(model, basis, summariser, count, rows())
    if merged:
        cohorts = np.arange(merged.summary.rows.shape[1])
        closed.summary = closed.summary.widened(len(summariser.cohort_index))
        _merge(closed, merged, 0, cohorts, merged.device_observations)
    return closed


def _merge_part(into: ClosedWindows, part: PartialSummary, model: Model, summariser: SummariserState) -> None:
    cohorts = part.cohorts_in(summariser.cohort_index, model)
    left_out = part.closed.summary.rows.sum(axis=0) * (cohorts == 0)
    # A row may be left out of several splits, and the summary does not say which rows are.
    by_split = np.bincount(np.array(part.cohort_index.splits[1:], int), left_out[1:])
    summariser.cohort_overflow += part.cohort_overflow + int(by_split.max(initial=0))

    seen = part.closed.device_observations
    devices = summariser.devices.place(part.devices, model.max_devices)[seen.devices]
    rows_of_devices = seen.sizes.max(axis=0, initial=1)
    summariser.device_overflow += part.device_overflow + int(rows_of_devices[devices < 0].sum())
    seen = replace(seen, windows=seen.windows + part.offset, devices=devices, cohorts=cohorts[seen.cohorts])
    into.summary = into.summary.widened(len(summariser.cohort_index))
    _merge(into, part.closed, part.offset, cohorts, seen[np.flatnonzero(devices >= 0)])


def _merge(
    into: ClosedWindows, other: ClosedWindows, offset: int, cohorts: Ints, seen: DeviceObservations
) -> None:
    """`cohorts` are the positions that the other's cohorts have in `into`."""
    kept = np.append(0, np.flatnonzero(cohorts))
    windows = offset + np.arange(len(other.summary.rows))
    fields = {name: getattr(other.summary, name)[:, kept] for name in MERGING}
    into.summary.merge_in(windows[:, None], cohorts[kept], fields)
    into.device_observations = DeviceObservations.merged([into.device_observations, seen])
    for (window, column), value in other.unseen.items():
        into.unseen.setdefault((window + offset, column), value)


def _add_first_steps(
    into: ClosedWindows, part: PartialSummary, model: Model, basis: Basis, summariser: SummariserState
) -> None:
    """Counts the steps from each series' previous row to its first in the part, and goes on to its last."""
    if part.first_rows.is_empty():
        return
    only_steps = SummariserState(summariser.cohort_index, summariser.streams)
    count = len(part.closed.summary.rows)
    no_new_cohorts = model.model_copy(update={"max_cohorts": 0})
    of_first_rows: Summary = summarise(no_new_cohorts, basis, only_steps, count, [part.first_rows]).summary
    summary = into.summary = into.summary.widened(len(summariser.cohort_index))
    summary.value_tallies[part.windows, ..., _OF_STEPS] += of_first_rows.value_tallies[..., _OF_STEPS]
    summary.jumps[part.windows] += of_first_rows.jumps
    last = part.last_rows
    summariser.streams.add_rows(last, basis.values(last, basis.embed(last)), model)
