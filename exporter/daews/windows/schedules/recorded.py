"""The windows of recorded rows, such as a file that is replayed. They are all due at once.

The rules for gaps, strays and missed runs are those of `windows.grid`, which the live schedules follow too.
The rows may be many and in any order. They wait in a spool, and the windows are cut from the counts and the
first and last times of small groups of them, none of which can lie in two windows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.ingest.spool import READ_BYTES, Spool
from daews.windows.grid import (
    LONGEST_GAP,
    WINDOW,
    Grid,
    Windows,
    WindowSlice,
    count_missed_runs,
    cut,
    occupied,
    sound_span,
)
from daews.windows.schedules.tuning import FINISHED_BATCH_SPAN

GROUP, _POSITION = "daews:group", "daews:position"
_GROUPS_IN_A_PERIOD = 8  # more than the thirds of any period of batches

T = TypeVar("T")


@dataclass(frozen=True)
class WindowLayout:
    """The windows, wherever their rows are."""

    windows: Windows
    groups: pl.DataFrame  # in ascending order, as `count_groups` gives them, and without strays
    group_windows: Ints  # the position of each group's window
    strays: int  # rows that were left out, because they are dated far from all the others
    cut_short: bool  # the rows may end inside the last window, so its volume means nothing

    def occupied(self) -> Self:
        """Only the windows that have rows, which are those that a layer is handed."""
        kept, positions = np.unique(self.group_windows, return_inverse=True)
        windows = Windows.between(self.windows.starts[kept], self.windows.ends[kept])
        return replace(self, windows=windows, group_windows=positions, strays=0, cut_short=False)


def windows_of_groups(groups: pl.DataFrame, model: Model) -> WindowLayout:
    groups, early, future = groups.sort(GROUP), 0, 0
    if model.window.rows:
        windows = Windows.between(groups["first"].to_numpy(), groups["last"].to_numpy())
        positions: Ints = np.arange(len(windows))
    else:
        first, last = sound_span(groups["first"].to_numpy(), model, groups["rows"].to_numpy())
        early = int(groups.filter(pl.col("first") < first)["rows"].sum())
        future = int(groups.filter(pl.col("first") > last)["rows"].sum())
        groups = groups.filter(pl.col("first").is_between(first, last))
        edges = pl.DataFrame({TIME: groups.select("first", "last").to_numpy().ravel()})
        edges, windows = cut(edges, model.window, Grid.of(model), LONGEST_GAP)
        positions = edges[WINDOW].to_numpy()[::2]
    cut_short = _may_be_unfinished(windows, model)
    if model.window.batch and model.expect_every:
        moved, windows = _with_missed_runs(windows, model.expect_every, model.longest_silence)
        positions = moved[positions]
    windows.late[0], windows.future[-1] = early, future
    return WindowLayout(windows, groups, positions, early + future, cut_short)


@dataclass(frozen=True)
class ReplayWindows(WindowLayout):
    """Windows whose rows are in this process."""

    spool: Spool
    # For a layer: what is done to the rows of whole windows before they are given out.
    derive: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    @classmethod
    def of(cls, batch: pl.DataFrame, model: Model) -> Self:
        return cls.of_stream([batch], model)

    @classmethod
    def of_stream(cls, batches: Iterable[pl.DataFrame], model: Model) -> Self:
        """Reads the batches to their end. They must hold at least one row."""
        spool, groups = _spooled(batches, model)
        return cls(**vars(windows_of_groups(groups, model)), spool=spool)

    def occupied(self, derive: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows) -> Self:
        with_rows = super().occupied()
        return replace(with_rows, derive=lambda rows: derive(occupied(with_rows.windows, rows)[1]))

    @property
    def rows(self) -> pl.DataFrame:
        """All rows at once, in the order of their windows."""
        return self._rows(0, len(self.windows))

    def slices(self, max_windows: Callable[[], int]) -> Iterator[WindowSlice]:
        """Yields runs of windows with their rows. A run has a bounded size, unless it is a single window."""
        for first, end in self._runs(max_windows):
            yield WindowSlice(self.windows[first:end], self._rows(first, end), end)

    def chunked_slices(
        self, max_windows: Callable[[], int]
    ) -> Iterator[tuple[Windows, Iterable[pl.DataFrame], int]]:
        """Yields the same runs, but the rows of a large window in chunks."""
        for first, end in self._runs(max_windows):
            in_chunks = end == first + 1 and not self.derive
            chunks = self._chunks(first, end) if in_chunks else [self._rows(first, end)]
            yield self.windows[first:end], chunks, end

    def _runs(self, max_windows: Callable[[], int]) -> Iterator[tuple[int, int]]:
        sizes = np.bincount(self.group_windows, self.groups["bytes"].to_numpy(), len(self.windows))
        return in_runs(sizes, READ_BYTES, max_windows)

    def _rows(self, first: int, end: int) -> pl.DataFrame:
        chunks = list(self._chunks(first, end))
        rows = pl.concat(chunks, rechunk=len(chunks) > 1)
        rows = rows if rows[WINDOW].is_sorted() else rows.sort(WINDOW, maintain_order=True)
        return self.derive(rows) if self.derive else rows

    def _chunks(self, first: int, end: int) -> Iterator[pl.DataFrame]:
        """Yields the windows' rows, numbered from the first window. Empty windows give one empty chunk."""
        start, stop = self.group_windows.searchsorted([first, end]).tolist()
        groups = self.groups[GROUP].to_numpy()
        lowest, highest = groups[[start, stop - 1]].tolist() if stop > start else (0, -1)
        for rows in self.spool.read(lowest, highest):
            positions = self.group_windows[groups.searchsorted(rows[GROUP].to_numpy())]
            rows = rows.with_columns(pl.Series(WINDOW, positions - first))
            # A batch has several groups, and its rows go back into the order in which they came.
            if not rows[_POSITION].is_sorted():
                rows = rows.sort(WINDOW, _POSITION)
            yield rows.drop(GROUP, _POSITION)


@dataclass(frozen=True)
class DistributedWindows(WindowLayout, ABC):
    """Windows whose rows are spread over other processes, which do the work on them."""

    @abstractmethod
    def reduce(
        self,
        work: Callable[[int, int, pl.DataFrame], T],
        max_windows: int,
        derive: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
    ) -> Iterator[tuple[int, int, Iterable[T]]]:
        """Yields each run of windows as its first position and its end, with the results of `work`.

        `work` is given that position, the run's length, and rows in time order whose windows count from
        there. A large window is worked on in several parts. But with `derive`, which narrows the rows as
        they are read, `work` is given whole windows.
        """


AnyWindows = ReplayWindows | DistributedWindows


def in_runs(sizes: Floats | Ints, most: int, max_windows: Callable[[], int]) -> Iterator[tuple[int, int]]:
    """Yields the first and the end of runs of windows whose sizes add up to `most`. A larger one goes alone.

    `max_windows` is asked before each run, since a monitor takes fewer as it meets more cohorts.
    """
    before, first = np.append(0, np.cumsum(sizes)), 0
    while first < len(sizes):
        fitting = int(before.searchsorted(before[first] + most, "right")) - 1
        end = max(min(first + max_windows(), fitting), first + 1)
        yield first, end
        first = end


def _spooled(batches: Iterable[pl.DataFrame], model: Model) -> tuple[Spool, pl.DataFrame]:
    """Puts the rows into a spool, and returns each group's size and its first and last time."""
    spool, rows_before = Spool(GROUP), 0
    groups: list[pl.DataFrame] = []
    for batch in batches:
        positions = np.arange(rows_before, rows_before + batch.height)
        rows_before += batch.height
        numbers = group_numbers(batch[TIME].to_numpy(), positions, model)
        spool.add(batch.with_columns(pl.Series(GROUP, numbers), pl.Series(_POSITION, positions)))
        groups = [merge_groups([*groups, count_groups(batch, numbers, model)], model)]
    return spool, groups[0]


def count_groups(batch: pl.DataFrame, numbers: Ints, model: Model) -> pl.DataFrame:
    """Returns the rows, the bytes and the first and last time of each group. `numbers` are the rows'."""
    each_row = batch.select(
        pl.Series(GROUP, numbers),
        rows=pl.lit(1, pl.Int64),
        bytes=pl.lit(int(batch.estimated_size()) // batch.height, pl.Int64),
        first=TIME,
        last=TIME,
    )
    return merge_groups([each_row], model)


def merge_groups(counts: Iterable[pl.DataFrame], model: Model) -> pl.DataFrame:
    first, last = (pl.first, pl.last) if model.window.rows else (pl.min, pl.max)
    return (
        pl.concat(counts).group_by(GROUP).agg(pl.sum("rows"), pl.sum("bytes"), first("first"), last("last"))
    )


def group_numbers(times: Ints, positions: Ints, model: Model) -> Ints:
    """A group is a window or, for batches, a third of a period, which is too short to hold a pause."""
    if model.window.rows:
        return positions // model.window.rows
    grid = Grid.of(model)
    if not grid.length:
        return np.zeros_like(times)
    numbers = grid.number(times)
    if not model.window.batch:
        return numbers
    return numbers * _GROUPS_IN_A_PERIOD + (times - grid.start(numbers)) // (grid.length // 3)


def _may_be_unfinished(windows: Windows, model: Model) -> bool:
    spans = windows.ends - windows.starts
    return not model.window.batch or bool(spans[-1] < FINISHED_BATCH_SPAN * np.median(spans))


def _with_missed_runs(batches: Windows, period: int, longest_silence: int) -> tuple[Ints, Windows]:
    """Adds an empty window wherever the sidecar would have waited in vain. Also gives the batches' places."""
    silences = np.diff(batches.ends, append=batches.ends[-1])
    missed = np.minimum(count_missed_runs(silences, period, longest_silence), LONGEST_GAP)
    batch_positions = np.cumsum(missed + 1) - missed - 1
    # Every window is dated as a missed run after its batch, and the batches then get their own dates back.
    last_batch = np.repeat(np.arange(len(batches)), missed + 1)
    runs_missed_before = np.arange(len(last_batch)) - batch_positions[last_batch] - 1
    starts = batches.ends[last_batch] + runs_missed_before * period
    windows = Windows.between(starts, starts + longest_silence)
    windows.starts[batch_positions], windows.ends[batch_positions] = batches.starts, batches.ends
    return batch_positions, windows
