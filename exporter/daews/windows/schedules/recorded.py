"""The windows of recorded rows, such as a file that is replayed. They are all due at once.

The rules for gaps, strays and missed runs are those of `windows.grid`, which the live schedules follow too.
The rows may be many and in any order. They wait in a spool, and the windows are cut from the counts and the
first and last times of small groups of them, none of which can lie in two windows.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Ints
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

_GROUP, _POSITION = "daews:group", "daews:position"
_GROUPS_IN_A_PERIOD = 8  # more than the thirds of any period of batches


@dataclass(frozen=True)
class ReplayWindows:
    windows: Windows
    spool: Spool
    groups: Ints  # in ascending order
    group_windows: Ints  # the position of each group's window
    group_bytes: Ints
    strays: int = 0  # rows that were left out, because they are dated far from all the others
    cut_short: bool = False  # the rows may end inside the last window, so its volume means nothing
    # For a layer: what is done to the rows of whole windows before they are given out.
    derive: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    @classmethod
    def of(cls, batch: pl.DataFrame, model: Model) -> Self:
        return cls.of_stream([batch], model)

    @classmethod
    def of_stream(cls, batches: Iterable[pl.DataFrame], model: Model) -> Self:
        """Reads the batches to their end. They must hold at least one row."""
        spool, groups = _spooled(batches, model)
        early = future = 0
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
        numbers, sizes = groups[_GROUP].to_numpy(), groups["bytes"].to_numpy()
        return cls(windows, spool, numbers, positions, sizes, early + future, cut_short)

    def occupied(self, derive: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows) -> Self:
        """Only the windows that have rows, which are those that a layer is handed."""
        kept, positions = np.unique(self.group_windows, return_inverse=True)
        windows = Windows.between(self.windows.starts[kept], self.windows.ends[kept])
        return replace(
            self,
            windows=windows,
            group_windows=positions,
            strays=0,
            cut_short=False,
            derive=lambda rows: derive(occupied(windows, rows)[1]),
        )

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
        """`max_windows` is asked before each run, since a monitor takes fewer as it meets more cohorts."""
        sizes = np.bincount(self.group_windows, self.group_bytes, len(self.windows))
        bytes_before = np.append(0, np.cumsum(sizes))
        first = 0
        while first < len(self.windows):
            fitting = int(bytes_before.searchsorted(bytes_before[first] + READ_BYTES, "right")) - 1
            end = max(min(first + max_windows(), fitting), first + 1)
            yield first, end
            first = end

    def _rows(self, first: int, end: int) -> pl.DataFrame:
        chunks = list(self._chunks(first, end))
        rows = pl.concat(chunks, rechunk=len(chunks) > 1)
        rows = rows if rows[WINDOW].is_sorted() else rows.sort(WINDOW, maintain_order=True)
        return self.derive(rows) if self.derive else rows

    def _chunks(self, first: int, end: int) -> Iterator[pl.DataFrame]:
        """Yields the windows' rows, numbered from the first window. Empty windows give one empty chunk."""
        start, stop = self.group_windows.searchsorted([first, end]).tolist()
        lowest, highest = self.groups[[start, stop - 1]].tolist() if stop > start else (0, -1)
        for rows in self.spool.read(lowest, highest):
            positions = self.group_windows[self.groups.searchsorted(rows[_GROUP].to_numpy())]
            rows = rows.with_columns(pl.Series(WINDOW, positions - first))
            # A batch has several groups, and its rows go back into the order in which they came.
            if not rows[_POSITION].is_sorted():
                rows = rows.sort(WINDOW, _POSITION)
            yield rows.drop(_GROUP, _POSITION)


def _spooled(batches: Iterable[pl.DataFrame], model: Model) -> tuple[Spool, pl.DataFrame]:
    """Puts the rows into a spool, and returns each group's size and its first and last time."""
    spool, rows_before = Spool(_GROUP), 0
    first, last = (pl.first, pl.last) if model.window.rows else (pl.min, pl.max)
    totals = pl.sum("rows"), pl.sum("bytes"), first("first"), last("last")
    groups: list[pl.DataFrame] = []
    for batch in batches:
        positions = np.arange(rows_before, rows_before + batch.height)
        rows_before += batch.height
        numbers = pl.Series(_GROUP, _group_numbers(batch[TIME].to_numpy(), positions, model))
        spool.add(batch.with_columns(numbers, pl.Series(_POSITION, positions)))
        each_row = batch.select(
            numbers,
            rows=pl.lit(1, pl.Int64),
            bytes=pl.lit(int(batch.estimated_size()) // batch.height, pl.Int64),
            first=TIME,
            last=TIME,
        )
        groups = [pl.concat([*groups, each_row]).group_by(_GROUP).agg(totals)]
    return spool, groups[0].sort(_GROUP)


def _group_numbers(times: Ints, positions: Ints, model: Model) -> Ints:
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
