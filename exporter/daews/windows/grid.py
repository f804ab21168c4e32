"""Where windows begin and end, and the rules for gaps, strays and missed runs, for `serve` and `replay`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from daews.arrays import Ints, run_starts
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, WindowSize, job_period
from daews.config.schema import Model
from daews.ingest.batch import ID, TIME
from daews.windows.records import WindowsRecord
from daews.windows.time_zones import first_showing, wall_clock

WINDOW = "window"  # a column added to a batch: each row's position in a `Windows`
LONGEST_GAP = 500  # empty windows that are closed in a row: enough to show a silence
FIRST_MONDAY = 4 * DAY
_ABSURD = 5 * 365 * DAY


@dataclass(frozen=True)
class Windows(Storable, record=WindowsRecord):
    """Consecutive windows that close together, and the rows that missed them."""

    starts: Ints
    ends: Ints
    late: Ints  # rows that arrived during each window and were too late to be scored
    future: Ints  # rows that arrived during each window, dated beyond the clock

    @classmethod
    def between(cls, starts: Ints, ends: Ints) -> Self:
        return cls(starts, ends, np.zeros_like(starts), np.zeros_like(starts))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice | Ints) -> Self:
        return type(self)(self.starts[part], self.ends[part], self.late[part], self.future[part])


@dataclass(frozen=True)
class Grid:
    """Numbers windows of event time. Whole days start at local midnight, and weeks on Monday.

    The grid of batches has the job's period, or no length if their rows have no clock.
    """

    length: int
    zone: str

    @classmethod
    def of(cls, model: Model) -> Self:
        length = (
            job_period(model.expect_every) if model.window.batch and model.timestamp else model.window.micros
        )
        return cls(length, model.timezone if length % DAY == 0 else "UTC")

    def number(self, times: Ints) -> Ints:
        return (wall_clock(times, self.zone) - FIRST_MONDAY) // self.length

    def start(self, numbers: Ints) -> Ints:
        return first_showing(numbers * self.length + FIRST_MONDAY, self.zone)

    def windows(self, first: int, count: int) -> Windows:
        edges = self.start(np.arange(first, first + count + 1))
        return Windows.between(edges[:-1], edges[1:])


def cut(rows: pl.DataFrame, size: WindowSize, grid: Grid, longest_gap: int) -> tuple[pl.DataFrame, Windows]:
    """Windows for recorded rows, and the rows ordered by window but otherwise as they were.

    At most `longest_gap` empty windows follow each other; the rest of a gap is skipped.
    """
    times = rows[TIME].to_numpy()
    if size.rows:
        firsts = np.arange(0, rows.height, size.rows)
        lasts = np.minimum(firsts + size.rows, rows.height) - 1
        numbered = rows.with_columns((pl.int_range(pl.len()) // size.rows).alias(WINDOW))
        return numbered, Windows.between(times[firsts], times[lasts])
    if size.batch:
        positions, windows = _batches(times, grid)
        return _ordered(rows, positions), windows
    numbers = grid.number(times)
    filled = np.unique(numbers)
    spans = gap_ends(filled, longest_gap) - filled
    kept = np.repeat(filled - (np.cumsum(spans) - spans), spans) + np.arange(spans.sum())
    windows = Windows.between(grid.start(kept), grid.start(kept + 1))
    return _ordered(rows, np.searchsorted(kept, numbers)), windows


def gap_ends(filled: Ints, longest_gap: int = LONGEST_GAP) -> Ints:
    """For each window with rows, the number of the window at which the empty ones after it stop closing.

    That is the next window with rows, unless the gap is longer than `longest_gap`.
    """
    following = np.append(filled[1:], filled[-1:] + 1)
    ends: Ints = np.minimum(following, filled + longest_gap + 1)
    return ends


def count_missed_runs(silences: Ints, period: int, longest_silence: int) -> Ints:
    """How many runs a job has missed in each silence: one after `longest_silence`, then one each period."""
    missed: Ints = np.maximum((silences - longest_silence - 1) // period + 1, 0)
    return missed


def _ordered(rows: pl.DataFrame, positions: Ints) -> pl.DataFrame:
    numbered = rows.with_columns(pl.Series(WINDOW, positions))
    return numbered if numbered[WINDOW].is_sorted() else numbered.sort(WINDOW, maintain_order=True)


def _batches(times: Ints, grid: Grid) -> tuple[Ints, Windows]:
    """A run ends with a pause of a third of the period. Rows without such pauses are cut on the grid."""
    dates = np.unique(times)
    firsts: Ints = np.zeros(1, np.int64)
    if grid.length:
        firsts = np.append(0, np.flatnonzero(np.diff(dates) > grid.length // 3) + 1)
        if (np.maximum.reduceat(dates, firsts) - dates[firsts]).max() >= grid.length:
            firsts = run_starts(grid.number(dates))
    starts = dates[firsts]
    return starts.searchsorted(times, "right") - 1, Windows.between(
        starts, np.maximum.reduceat(dates, firsts)
    )


def rows_of(rows: pl.DataFrame, first: int, end: int) -> pl.DataFrame:
    """The rows from `cut` in a range of windows, numbered from its start."""
    start, stop = np.searchsorted(rows[WINDOW].to_numpy(), [first, end]).tolist()
    return rows.slice(start, stop - start).with_columns(pl.col(WINDOW) - first)


class WindowSlice(NamedTuple):
    windows: Windows
    rows: pl.DataFrame  # numbered from the slice's first window
    end: int  # how many windows this slice and those before it hold


def in_slices(windows: Windows, rows: pl.DataFrame, max_windows: Callable[[], int]) -> Iterator[WindowSlice]:
    """Divides windows and their ordered rows into slices that a monitor can take at once.

    `max_windows` is asked before each slice, since a monitor takes fewer as it meets more cohorts.
    """
    first = 0
    while first < len(windows):
        end = min(first + max_windows(), len(windows))
        yield WindowSlice(windows[first:end], rows_of(rows, first, end), end)
        first = end


def once_by_id(rows: pl.DataFrame) -> pl.DataFrame:
    """Keeps the first of a window's rows with the same id."""
    return (
        rows.filter(pl.col(ID).is_null() | pl.struct(WINDOW, ID).is_first_distinct()) if ID in rows else rows
    )


def occupied(windows: Windows, rows: pl.DataFrame) -> tuple[Windows, pl.DataFrame]:
    """The windows that have rows, and their rows in order. An id that repeats in a window is kept once."""
    rows = once_by_id(rows)
    kept, positions = np.unique(rows[WINDOW].to_numpy(), return_inverse=True)
    rows = rows.with_columns(pl.Series(WINDOW, positions)).sort(WINDOW, maintain_order=True)
    return Windows.between(windows.starts[kept], windows.ends[kept]), rows


def leading_strays(numbers: Ints, counts: Ints, grid: Grid, min_rows: int) -> int:
    """How many of the first occupied windows a wrong clock has dated. `counts` are their rows.

    Strays lie further from the other rows than those span. The more they are, the further they must lie.
    """
    rows = np.cumsum(counts)
    # The last few may be strays too.
    last = numbers[rows.searchsorted(rows[-1] - max(rows[-1] // 100, min(min_rows - 1, rows[-1] // 5)))]
    before, gaps, span_after = rows[:-1], np.diff(numbers), last - numbers[1:]
    few, minority = before < min_rows, before * 5 < rows[-1]
    far = few | (before * 100 <= rows[-1]) | (minority & (gaps > _ABSURD // grid.length))
    stray = (gaps > span_after) & (((gaps > 10) & few & minority) | ((gaps > 100) & far))
    return int(np.flatnonzero(stray).max(initial=-1)) + 1


def sound_span(times: Ints, model: Model, rows: Ints | None = None) -> tuple[int, int]:
    """The first and the last time that is no stray. `rows` says how many rows each time stands for."""
    grid = Grid.of(model)
    if grid.length:
        numbers = grid.number(times)
        filled, positions = np.unique(numbers, return_inverse=True)
        counts = np.bincount(positions, rows).astype(np.int64)
        first = leading_strays(filled, counts, grid, model.min_rows)
        last = -1 - leading_strays(-filled[first:][::-1], counts[first:][::-1], grid, model.min_rows)
        times = times[(numbers >= filled[first]) & (numbers <= filled[last])]
    return int(times.min()), int(times.max())


def without_strays(rows: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, int, int]:
    """Recorded rows, less those that a wrong clock dated far before or after; and how many of each."""
    if model.window.rows or rows.is_empty():
        return rows, 0, 0
    times = rows[TIME].to_numpy()
    first, last = sound_span(times, model)
    early, future = int((times < first).sum()), int((times > last).sum())
    return rows.filter(pl.col(TIME).is_between(first, last)) if early or future else rows, early, future
